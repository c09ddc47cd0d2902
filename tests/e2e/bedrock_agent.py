"""The least agent on boto3's Converse: bedrock_agent.py AUTH BASE_URL KEY MESSAGE

AUTH is `sigv4`, which signs with the keys in the environment, or `bearer`. It keeps its history in
the current folder, and streams every other request.
"""

import itertools
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import boto3
from botocore.config import Config

TEXT = {"type": "string"}
SCHEMA = {"type": "object", "properties": {"command": TEXT, "description": TEXT}}
HISTORY = Path("history.json")


def assemble(events: Any) -> list[Any]:
    blocks: list[Any] = []
    for event in events:
        if start := event.get("contentBlockStart"):
            blocks.append({"toolUse": {**start["start"]["toolUse"], "input": ""}})
        elif piece := event.get("contentBlockDelta"):
            index, delta = piece["contentBlockIndex"], piece["delta"]
            if "toolUse" in delta:
                blocks[index]["toolUse"]["input"] += delta["toolUse"]["input"]
            elif "reasoningContent" in delta:
                if index == len(blocks):
                    blocks.append({"reasoningContent": {"reasoningText": {}}})
                thought = blocks[index]["reasoningContent"]["reasoningText"]
                for key, text in delta["reasoningContent"].items():
                    thought[key] = thought.get(key, "") + text
            elif index == len(blocks):
                blocks.append({"text": delta["text"]})
            else:
                blocks[index]["text"] += delta["text"]
    for block in blocks:
        if "toolUse" in block:
            block["toolUse"]["input"] = json.loads(block["toolUse"]["input"])
    return blocks


def answer(call: Any) -> Any:
    output = subprocess.check_output(["/bin/sh", "-c", call["input"]["command"]], text=True)
    content = [{"text": output or "(no output)"}]
    return {"toolResult": {"toolUseId": call["toolUseId"], "content": content}}


def main(auth: str, base_url: str, key: str, message: str) -> None:
    if auth == "bearer":
        os.environ["AWS_BEARER_TOKEN_BEDROCK"] = key
    once = Config(retries={"total_max_attempts": 1})
    api = boto3.client("bedrock-runtime", "us-east-1", endpoint_url=base_url, config=once)
    history = json.loads(HISTORY.read_text()) if HISTORY.exists() else []
    history.append({"role": "user", "content": [{"text": message}]})
    request = {
        "modelId": "us.anthropic.claude-sonnet-5-5-v1:0",
        "messages": history,
        "toolConfig": {"tools": [{"toolSpec": {"name": "bash", "inputSchema": {"json": SCHEMA}}}]},
    }
    for streamed in itertools.cycle([True, False]):
        if streamed:
            content = assemble(api.converse_stream(**request)["stream"])
        else:
            content = api.converse(**request)["output"]["message"]["content"]
        history.append({"role": "assistant", "content": content})
        results = [answer(block["toolUse"]) for block in content if "toolUse" in block]
        if not results:
            HISTORY.write_text(json.dumps(history))
            print("".join(block.get("text", "") for block in content))
            return
        history.append({"role": "user", "content": results})


if __name__ == "__main__":
    main(*sys.argv[1:])
