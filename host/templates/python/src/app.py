"""A pleat adapter. It starts out speaking Ollama's chat API, at a path of its own.

componentize-py finds `Adapter` here.
"""

import json
import re

from componentize_py_types import Err
from wit_world import exports
from wit_world.imports import types as wit

import history
from spans import MALFORMED, dump, items, load, string, with_member

NAME = "my-adapter"
# The adapter gets each POST whose upstream path ends in one of these.
ROUTES = ["/my-adapter/chat"]
TRIGGER = re.compile(r"<acp_(\w+)>(.*?)</acp_\1>", re.DOTALL)


class Adapter(exports.Adapter):
    def describe(self) -> wit.Description:
        routes = [wit.Route(suffix) for suffix in ROUTES]
        return wit.Description(NAME, "0.1.0", NAME, routes, headers=[], query_keys=[])

    def parse_request(self, head: wit.Head, body: bytes) -> wit.Request:
        try:
            return read_request(body)
        except MALFORMED as error:
            # The reason is logged, so it must not quote the body.
            raise Err(f"not a chat request ({type(error).__name__})") from error

    def build_entries(self, dialect: str, entries: list[wit.Entry]) -> list[list[wit.Piece]]:
        built = map(history.build, entries)
        return [[wit.Piece_Literal(messages)] if messages else [] for messages in built]

    def build_request(self, envelope: wit.Envelope) -> wit.Layout:
        body = envelope.body
        if envelope.forbid_tools:
            # Ollama has no `tool_choice`.
            body = with_member(body, "tools", b"[]")
        elif envelope.tools:
            tools = [body[span] for span in items(body, "tools")] + list(
                map(declare, envelope.tools)
            )
            body = with_member(body, "tools", b"[" + b",".join(tools) + b"]")
        hole = items(body, "messages")[-1]
        before = body[: hole.start]
        if envelope.prompt is not None:
            before += dump({"role": "system", "content": envelope.prompt}) + b","
        return wit.Layout([wit.Piece_Literal(before)], b",", [wit.Piece_Literal(body[hole.stop :])])

    def extract_text_triggers(self, text: str) -> list[wit.Trigger]:
        if TRIGGER.sub("", text).strip():
            return []
        return [wit.Trigger(name, arguments) for name, arguments in TRIGGER.findall(text)]

    def classify_error(self, status: int, body: bytes) -> wit.ErrorClass:
        if b"context length" in body or b"context size" in body:
            return wit.ErrorClass_Overflow(None)
        if status == 429 or status >= 500:
            return wit.ErrorClass_Retryable()
        return wit.ErrorClass_Fatal()


def declare(tool: wit.Tool) -> bytes:
    function = {
        "name": tool.name,
        "description": tool.description,
        "parameters": json.loads(tool.schema),
    }
    return dump({"type": "function", "function": function})


def read_request(body: bytes) -> wit.Request:
    request = load(body)
    messages: list[wit.Message] = []
    for span, message in zip(items(body, "messages"), request["messages"], strict=True):
        role = history.role_of(message)
        # System messages that open the history belong to the envelope.
        if messages or role != wit.Role.SYSTEM:
            messages.append(
                wit.Message(
                    wit.Span(span.start, span.stop),
                    role,
                    history.parts_of(message),
                    joins_previous=False,
                    pinned=False,
                    wants_only_results=False,
                    cache_markers=[],
                )
            )
    kind = wit.RequestClass.CONSTRAINED if request.get("format") else wit.RequestClass.TURN
    most_tokens = int((request.get("options") or {}).get("num_predict") or 0)
    return wit.Request(
        # With no messages, the request only loads the model.
        class_=kind if messages else wit.RequestClass.UNTOUCHED,
        model=string(request, "model"),
        streaming=request.get("stream") is not False,
        messages=messages,
        tool_names=[string(tool["function"], "name") for tool in request.get("tools") or []],
        max_output_tokens=most_tokens if 0 < most_tokens < 2**32 else None,
        label=None,
        inserted_calls=wit.InsertedCalls.ANYWHERE,
        binds_reasoning=False,
        cache_marker_room=0,
        continues=None,
        dialect=string(request, "model"),
    )
