"""Holds conversations of several windows with llama.cpp's server, through pleat:

    llama_trial.py PLEAT LLAMA_SERVER MODEL.gguf [API...]

Each API is tried with and without tools, and with the window given to pleat and not. Every turn
must be answered, and the same history sent directly must overflow. docs/agents.md has the set-up.
"""

import contextlib
import itertools
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from typing import Any

WINDOW = 1024
TURNS = 14
OUTPUT_TOKENS = 6
PATHS = {"chat": "/v1/chat/completions", "messages": "/v1/messages", "responses": "/v1/responses"}
SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}}
TOOLS = {
    "chat": {"type": "function", "function": {"name": "read", "parameters": SCHEMA}},
    "messages": {"name": "read", "input_schema": SCHEMA},
    "responses": {"type": "function", "name": "read", "parameters": SCHEMA},
}

Json = dict[str, Any]


@contextlib.contextmanager
def server(command: list[str], health: str, folder: str) -> Iterator[str]:
    """Runs `command` with a free port after it, and gives its URL."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    with open(os.path.join(folder, "log"), "ab") as log:
        process = subprocess.Popen([*command, str(port)], stdout=log, stderr=log)
    try:
        while True:
            assert process.poll() is None, f"{command[0]} did not start; see {folder}/log"
            with contextlib.suppress(OSError), urllib.request.urlopen(url + health):
                break
            time.sleep(0.2)
        yield url
    finally:
        process.terminate()
        process.wait()


def post(url: str, api: str, history: list[Json], tools: bool, stream: bool) -> str:
    body: Json = {"model": "smollm2", "temperature": 0, "stream": stream}
    if api == "responses":
        body |= {"input": history, "max_output_tokens": OUTPUT_TOKENS}
    else:
        body |= {"messages": history, "max_tokens": OUTPUT_TOKENS}
    if tools:
        body["tools"] = [TOOLS[api]]
    headers = {"content-type": "application/json"}
    request = urllib.request.Request(url + PATHS[api], json.dumps(body).encode(), headers)
    with urllib.request.urlopen(request) as response:
        text = response.read().decode()
    if not stream:
        return whole_text(api, json.loads(text))
    events = [json.loads(line[5:]) for line in text.splitlines() if line.startswith("data: {")]
    assert not any("error" in event for event in events), text
    return "".join(delta_text(api, event) for event in events)


def whole_text(api: str, reply: Json) -> str:
    if api == "chat":
        return str(reply["choices"][0]["message"]["content"])
    messages = [reply] if api == "messages" else reply["output"]
    return "".join(part["text"] for message in messages for part in message["content"])


def delta_text(api: str, event: Json) -> str:
    if api == "chat":
        return "".join(choice["delta"].get("content") or "" for choice in event["choices"])
    if api == "messages":
        return str(event.get("delta", {}).get("text", ""))
    return str(event["delta"]) if event["type"] == "response.output_text.delta" else ""


def tool_step(api: str, number: int, output: str) -> list[Json]:
    """The model is too small to call tools, so the client's history supplies its calls."""
    name, arguments = f"call_{number}_{os.urandom(8).hex()}", {"path": f"log{number}"}
    function = {"name": "read", "arguments": json.dumps(arguments)}
    if api == "chat":
        call = {"id": name, "type": "function", "function": function}
        result = {"role": "tool", "tool_call_id": name, "content": output}
        return [{"role": "assistant", "content": "", "tool_calls": [call]}, result]
    if api == "messages":
        use = {"type": "tool_use", "id": name, "name": "read", "input": arguments}
        result = {"type": "tool_result", "tool_use_id": name, "content": output}
        return [{"role": "assistant", "content": [use]}, {"role": "user", "content": [result]}]
    result = {"type": "function_call_output", "call_id": name, "output": output}
    return [{"type": "function_call", "call_id": name, **function}, result]


def converse(pleat: str, llama: str, api: str, tools: bool) -> str:
    history: list[Json] = [{"role": "user", "content": "I will show you logs. Answer briefly."}]
    folds = 0
    for turn in range(TURNS):
        text = post(f"{pleat}/{llama}", api, history, tools, stream=turn % 2 == 0)
        assert text.strip(), f"turn {turn} has no text"
        folds += text.count("[pleat]")
        content = [{"type": "output_text", "text": text}] if api == "responses" else text
        kind = {"type": "message"} if api == "responses" else {}
        history.append({**kind, "role": "assistant", "content": content})
        log = " ".join(f"Job {turn}.{line} was built and its tests passed." for line in range(15))
        if tools:
            history += [{"role": "user", "content": "Read on."}, *tool_step(api, turn, log)]
        else:
            history.append({"role": "user", "content": log})
    try:
        post(llama, api, history, tools, stream=False)
    except urllib.error.HTTPError as refusal:
        tokens = json.load(refusal)["error"]["n_prompt_tokens"]
        return f"{TURNS} turns, {folds} with a fold, {tokens / WINDOW:.1f} windows"
    raise AssertionError("the history fits without pleat")


def main(pleat: str, llama_server: str, model: str, *apis: str) -> int:
    folder, failures = tempfile.mkdtemp(prefix="llama-trial-"), 0
    llama_command = [llama_server, "--model", model, "--ctx-size", str(WINDOW), "--jinja"]
    # A build without vector instructions is fastest when it can leave everything to BLAS.
    llama_command += ["--cache-type-k", "f32", "--cache-type-v", "f32", "--flash-attn", "off"]
    llama_command += ["--threads", "1", "--parallel", "1", "--port"]
    with server(llama_command, "/health", folder) as llama:
        for api, tools, is_known in itertools.product(apis or PATHS, [False, True], [False, True]):
            window = ["--context-window", str(WINDOW)] if is_known else []
            command = [pleat, "serve", "--data-dir", tempfile.mkdtemp(dir=folder), *window]
            with server([*command, "--listen"], "/_pleat/health", folder) as proxy:
                try:
                    outcome = converse(proxy, llama, api, tools)
                except urllib.error.HTTPError as error:
                    outcome = f"FAILED: {error.code} {error.read()!r}"
                except AssertionError as error:
                    outcome = f"FAILED: {error}"
            failures += outcome.startswith("FAILED")
            print(f"{api}, tools: {tools}, window given: {is_known}: {outcome}", flush=True)
    print(f"The logs are in {folder}")
    return min(failures, 1)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
