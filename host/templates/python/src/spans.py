"""Finds and replaces values inside JSON text, leaving every other byte as it was."""

import json
import re
from typing import Any

Object = dict[str, Any]

# What reading JSON of an unexpected shape can raise.
MALFORMED = (ValueError, TypeError, KeyError, AttributeError, OverflowError)
# Python's JSON parser recurses, and the sandbox's stack is small.
MAX_DEPTH = 200
TOKEN = re.compile(rb'"[^"\\]*(?:\\.[^"\\]*)*"|[\[\]{}]|[^\s"\[\]{},:]+', re.DOTALL)


def children(text: bytes, start: int = 0) -> list[slice]:
    """Where the items of the array at `start` stand; for an object, keys and values in turn."""
    found: list[slice] = []
    depth, opened = 0, start
    for token in TOKEN.finditer(text, start):
        if depth == 1:
            opened = token.start()
        if token[0] in (b"[", b"{"):
            depth += 1
            if depth > MAX_DEPTH:
                raise ValueError(f"JSON nested over {MAX_DEPTH} deep")
        elif token[0] in (b"]", b"}"):
            depth -= 1
        if depth <= 0:
            break
        if depth == 1 and token[0] not in (b"[", b"{"):
            found.append(slice(opened, token.end()))
    return found


def load(text: bytes) -> Object:
    children(text)
    value = json.loads(text.decode())
    if not isinstance(value, dict):
        raise TypeError("not a JSON object")
    return value


def dump(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


def string(value: Object, key: str) -> str:
    """A member as text that can cross to the host, which takes no lone surrogate."""
    return str(value.get(key) or "").encode(errors="replace").decode()


def member(text: bytes, key: str) -> slice | None:
    spans = children(text)
    pairs = zip(spans[::2], spans[1::2], strict=True)
    return next((value for name, value in pairs if json.loads(text[name]) == key), None)


def items(text: bytes, key: str) -> list[slice]:
    array = member(text, key)
    return children(text, array.start) if array else []


def with_member(text: bytes, key: str, value: bytes) -> bytes:
    if old := member(text, key):
        return text[: old.start] + value + text[old.stop :]
    end = text.rindex(b"}")
    comma = b"," if children(text) else b""
    return text[:end] + comma + dump(key) + b":" + value + text[end:]
