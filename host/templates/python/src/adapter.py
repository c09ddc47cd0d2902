"""The response, one JSON object a line. componentize-py finds `Reply` here."""

from componentize_py_types import Err
from wit_world.exports import adapter
from wit_world.imports import types as wit

from history import parts_of
from spans import MALFORMED, Object, dump, load, string, with_member


def empty_message() -> Object:
    return {"role": "assistant", "content": ""}


def extend(message: Object, key: str, more: str | list[Object]) -> None:
    message[key] = message[key] + more if key in message else more


class Reply(adapter.Reply):
    def __init__(self, dialect: str, streaming: bool, own_tools: list[str]) -> None:
        self.origin = {"model": dialect}
        self.streaming = streaming
        self.shown = empty_message()
        self.last_line = b"{}"
        self.begin_round("")

    def begin_round(self, content_type: str) -> str:
        self.unfinished_line = b""
        self.heard = empty_message()
        return "application/x-ndjson" if self.streaming else "application/json"

    def parse_stream(self, bytes: bytes, end: bool, may_pass: bool) -> wit.Parsed:
        *lines, self.unfinished_line = (self.unfinished_line + bytes).split(b"\n")
        try:
            # A response that is not streamed has no newline at its end; nor has one that was cut.
            if end and self.unfinished_line.endswith(b"}"):
                lines.append(self.unfinished_line)
            events = [event for line in lines if line.strip() for event in self.read(line)]
            return wit.Parsed(None, events)
        except MALFORMED as error:
            raise Err(f"not a chat response ({type(error).__name__})") from error

    def read(self, line: bytes) -> list[wit.Event]:
        chunk = load(line)
        if "error" in chunk:
            return [wit.Event_Error(wit.Failure(500, string(chunk, "error"), line))]
        self.origin = {key: chunk[key] for key in ("model", "created_at") if key in chunk}
        message = chunk.get("message") or {}
        thinking, text = string(message, "thinking"), string(message, "content")
        calls = message.get("tool_calls") or []
        # A line that carries one thing is passed on as it came. Any other is written anew.
        alone = not chunk.get("done") and bool(thinking) + bool(text) + len(calls) == 1
        frame = line if alone else b""
        events: list[wit.Event] = []
        if thinking:
            extend(self.heard, "thinking", thinking)
            events.append(wit.Event_Reasoning(wit.Delta(thinking, frame)))
        if text:
            extend(self.heard, "content", text)
            events.append(wit.Event_Text(wit.Delta(text, frame)))
        for call in calls:
            extend(self.heard, "tool_calls", [call])
            call_line = frame or self.line_with("tool_calls", [call])
            events.append(
                wit.Event_ToolCall(wit.CallDelta(string(call["function"], "name"), call_line))
            )
        if chunk.get("done"):
            self.last_line = line
            read, written = (
                int(chunk.get(key, 0)) % 2**32 for key in ("prompt_eval_count", "eval_count")
            )
            stop = wit.Stop.CUT_SHORT if chunk.get("done_reason") == "length" else wit.Stop.FINISHED
            events.append(wit.Event_Usage(wit.Usage(read, 0, 0, written)))
            events.append(
                wit.Event_Done(
                    wit.Round("", dump([self.heard]).decode(), parts_of(self.heard), stop)
                )
            )
        return events

    def line_with(self, key: str, value: str | list[Object]) -> bytes:
        message = {**empty_message(), key: value}
        return dump({**self.origin, "message": message, "done": False})

    def show(self, key: str, value: str | list[Object], frame: bytes) -> bytes:
        extend(self.shown, key, value)
        if not self.streaming:
            return b""
        unchanged = frame and load(frame)["message"].get(key) == value
        return (frame if unchanged else self.line_with(key, value)) + b"\n"

    def emit_text(self, delta: wit.Delta) -> bytes:
        return self.show("content", delta.text, delta.frame)

    def emit_reasoning(self, delta: wit.Delta) -> bytes:
        return self.show("thinking", delta.text, delta.frame)

    def emit_tool_call(self, delta: wit.CallDelta) -> bytes:
        return self.show("tool_calls", load(delta.frame)["message"]["tool_calls"], delta.frame)

    def emit_opaque(self, frame: bytes) -> bytes:
        return frame

    def emit_marker(self, line: str) -> bytes:
        mid_line = self.shown["content"] and not self.shown["content"].endswith("\n")
        return self.show("content", ("\n" if mid_line else "") + line + "\n", b"")

    def emit_keepalive(self) -> bytes:
        return self.show("content", "", b"")

    def emit_completion(self, completion: wit.Completion) -> bytes:
        line, last = self.last_line, load(self.last_line)
        message = empty_message() if self.streaming else self.shown
        if last.get("message") != message:
            line = with_member(line, "message", dump(message))
        if completion.earlier_output_tokens:
            total = last.get("eval_count", 0) + completion.earlier_output_tokens
            line = with_member(line, "eval_count", dump(total))
        return line + b"\n" if self.streaming else line

    def emit_error(self, failure: wit.Failure, in_stream: bool) -> bytes:
        return dump({"error": failure.message}) + (b"\n" if in_stream else b"")
