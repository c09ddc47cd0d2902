"""The protocol's messages: what one says, and how the host's entries are written as messages."""

import json
from typing import assert_never

from wit_world.imports import types as wit

from spans import Object, dump, load, string, with_member

MARKER = "[pleat] "
ROLES = {"system": wit.Role.SYSTEM, "assistant": wit.Role.ASSISTANT, "tool": wit.Role.TOOL}


def role_of(message: Object) -> wit.Role:
    return ROLES.get(message["role"], wit.Role.USER)


def parts_of(message: Object) -> list[wit.Part]:
    text = string(message, "content")
    images = [
        wit.Image("image/png", dump(data)[1:-1].decode()) for data in message.get("images") or []
    ]
    if role_of(message) == wit.Role.TOOL:
        call_id, name = string(message, "tool_call_id"), string(message, "tool_name")
        return [wit.Part_Result(wit.ToolResult(call_id, name, text, images, is_error=False))]
    parts: list[wit.Part] = []
    if thinking := string(message, "thinking"):
        parts.append(wit.Part_Reasoning(thinking))
    if text:
        parts.append(wit.Part_Text(text))
    parts += map(wit.Part_Image, images)
    for call in message.get("tool_calls") or []:
        function = call["function"]
        arguments = dump(dict(sorted((function.get("arguments") or {}).items()))).decode()
        parts.append(
            wit.Part_Call(wit.ToolCall(string(call, "id"), string(function, "name"), arguments))
        )
    return parts


def build(entry: wit.Entry) -> bytes:
    match entry.content:
        case wit.Content_Client(client):
            messages = edit(client) + [answer(each) for each in client.answers]
        case wit.Content_Round(round_):
            messages = replay(round_)
        case wit.Content_Call(call):
            function = {"name": call.name, "arguments": json.loads(call.arguments)}
            calls = [{"id": call.id, "function": function}]
            messages = [dump({"role": "assistant", "content": "", "tool_calls": calls})]
        case wit.Content_Answers(answers):
            messages = [answer(each) for each in answers]
        case wit.Content_Text(said):
            messages = [dump({"role": said.role.name.lower(), "content": said.text})]
        case unknown:
            assert_never(unknown)
    if entry.notes and messages:
        text = "\n\n".join([string(load(messages[-1]), "content"), *entry.notes])
        messages[-1] = with_member(messages[-1], "content", dump(text))
    return b",".join(messages)


def answer(given: wit.Answer) -> bytes:
    result = given.result
    return dump(
        {
            "role": "tool",
            "content": result.text,
            "tool_name": result.name,
            "tool_call_id": result.call_id,
        }
    )


def edit(client: wit.ClientEntry) -> list[bytes]:
    raw, message = client.message, load(client.message)
    text = original = string(message, "content")
    if client.markers != wit.Markers.KEEP:
        text = without_markers(text, client.markers)
    if client.clip and role_of(message) == wit.Role.TOOL:
        text = clipped(text, client.clip)
    text = (client.tag or "") + text
    if text != original:
        if not text.strip() and not message.get("tool_calls"):
            return []
        raw = with_member(raw, "content", dump(text))
    if client.reasoning != wit.Reasoning.KEEP and message.get("thinking"):
        raw = with_member(raw, "thinking", dump(""))
    return [raw]


def without_markers(text: str, markers: wit.Markers) -> str:
    kept: list[str] = []
    for line in text.split("\n"):
        if not line.startswith(MARKER):
            kept.append(line)
        elif markers == wit.Markers.SKIP_PAST_LAST:
            kept.clear()
    return "\n".join(kept)


def clipped(text: str, clip: wit.Clip) -> str:
    data, half = text.encode(), clip.keep_bytes // 2
    if len(data) <= clip.keep_bytes:
        return text
    return (data[:half] + clip.notice.encode() + data[len(data) - half :]).decode(errors="ignore")


def replay(round_: wit.RoundEntry) -> list[bytes]:
    message: Object = json.loads(round_.message)[0]
    message["content"] = round_.lead + message["content"]
    if round_.reasoning != wit.Reasoning.KEEP:
        message.pop("thinking", None)
    calls = zip(message.pop("tool_calls", []), round_.calls, strict=True)
    if kept := [{**call, "id": id_} if id_ else call for call, id_ in calls if id_ is not None]:
        message["tool_calls"] = kept
    return [dump(message)] if kept or message["content"] else []
