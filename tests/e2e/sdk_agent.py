"""The least agent on each official SDK: sdk_agent.py API BASE_URL KEY MESSAGE

It keeps its history in the current folder, and streams every other request.
"""

import itertools
import json
import pickle
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

TEXT = {"type": "string"}
SCHEMA: Any = {"type": "object", "properties": {"command": TEXT, "description": TEXT}}
HISTORY = Path("history.pickle")


@dataclass
class Chat:
    base_url: str
    key: str
    history: list[Any]


def run(arguments: Any) -> str:
    return subprocess.check_output(["/bin/sh", "-c", arguments["command"]], text=True)


def messages(chat: Chat, streamed: bool) -> str | None:
    import anthropic

    api = anthropic.Anthropic(base_url=chat.base_url, api_key=chat.key, max_retries=0).messages
    request: Any = {
        "model": "claude-opus-5-6",
        "max_tokens": 4096,
        "thinking": {"type": "adaptive"},
        "tools": [{"name": "bash", "input_schema": SCHEMA}],
        "messages": chat.history,
    }
    if streamed:
        with api.stream(**request) as stream:
            content: Any = stream.get_final_message().content
    else:
        content = api.create(**request).content
    chat.history.append({"role": "assistant", "content": [block.to_dict() for block in content]})
    results = [
        {"type": "tool_result", "tool_use_id": block.id, "content": run(block.input)}
        for block in content
        if block.type == "tool_use"
    ]
    if not results:
        return "".join(block.text for block in content if block.type == "text")
    chat.history.append({"role": "user", "content": results})
    return None


def completions(chat: Chat, streamed: bool) -> str | None:
    import openai

    client = openai.OpenAI(base_url=f"{chat.base_url}/v1", api_key=chat.key, max_retries=0)
    request: Any = {
        "model": "gpt-5.4",
        "tools": [{"type": "function", "function": {"name": "bash", "parameters": SCHEMA}}],
        "messages": chat.history,
    }
    if streamed:
        with client.chat.completions.stream(**request) as stream:
            message: Any = stream.get_final_completion().choices[0].message
    else:
        message = client.chat.completions.create(**request).choices[0].message
    chat.history.append(message.to_dict(exclude_none=True))
    for call in message.tool_calls or []:
        output = run(json.loads(call.function.arguments))
        chat.history.append({"role": "tool", "tool_call_id": call.id, "content": output})
    return None if message.tool_calls else str(message.content)


def responses(chat: Chat, streamed: bool) -> str | None:
    import openai

    client = openai.OpenAI(base_url=f"{chat.base_url}/v1", api_key=chat.key, max_retries=0)
    request: Any = {
        "model": "gpt-5.4",
        "store": False,
        "include": ["reasoning.encrypted_content"],
        "tools": [{"type": "function", "name": "bash", "parameters": SCHEMA}],
        "input": chat.history,
    }
    if streamed:
        with client.responses.stream(**request) as stream:
            response: Any = stream.get_final_response()
    else:
        response = client.responses.create(**request)
    chat.history.extend(item.to_dict(exclude_none=True) for item in response.output)
    calls = [item for item in response.output if item.type == "function_call"]
    for call in calls:
        result = {"call_id": call.call_id, "output": run(json.loads(call.arguments))}
        chat.history.append({"type": "function_call_output", **result})
    return None if calls else str(response.output_text)


def gemini(chat: Chat, streamed: bool) -> str | None:
    from google import genai

    client = genai.Client(api_key=chat.key, http_options={"base_url": chat.base_url})
    declaration = {"name": "bash", "parameters_json_schema": SCHEMA}
    request: Any = {
        "model": "gemini-3-pro-preview",
        "config": {"tools": [{"function_declarations": [declaration]}]},
        "contents": chat.history,
    }
    if streamed:
        chunks: list[Any] = list(client.models.generate_content_stream(**request))
    else:
        chunks = [client.models.generate_content(**request)]
    parts = [part for chunk in chunks for part in chunk.parts or []]
    chat.history.append({"role": "model", "parts": parts})
    calls = [part.function_call for part in parts if part.function_call]
    if not calls:
        return "".join(part.text or "" for part in parts if not part.thought)
    results = [{"id": it.id, "name": it.name, "response": {"output": run(it.args)}} for it in calls]
    chat.history.append({"role": "user", "parts": [{"function_response": it} for it in results]})
    return None


# Each sends one request, runs the calls that come back, and gives the text if there were none.
STEPS: dict[str, Callable[[Chat, bool], str | None]] = {
    "messages": messages,
    "chat": completions,
    "responses": responses,
    "gemini": gemini,
}


def main(api: str, base_url: str, key: str, message: str) -> None:
    chat = Chat(base_url, key, pickle.loads(HISTORY.read_bytes()) if HISTORY.exists() else [])
    content = {"parts": [{"text": message}]} if api == "gemini" else {"content": message}
    chat.history.append({"role": "user", **content})
    answers = (STEPS[api](chat, streamed) for streamed in itertools.cycle([True, False]))
    print(next(answer for answer in answers if answer is not None))
    HISTORY.write_bytes(pickle.dumps(chat.history))


if __name__ == "__main__":
    main(*sys.argv[1:])
