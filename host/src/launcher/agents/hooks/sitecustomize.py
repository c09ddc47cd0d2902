"""Loaded into an agent by `pleat run`: sends the agent's model requests through pleat, each to the
URL that the agent chose. All other traffic is left alone.
"""

import contextlib
import functools
import importlib.util
import json
import os
import re
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import httpx

ENTRANCE = os.environ["PLEAT_RUN_URL"]
ROUTES = re.compile(os.environ["PLEAT_RUN_ROUTES"])
# A URL that leads through a local pleat already, up to its upstream.
WRAPPING = re.compile(
    r"^http://(127\.[\d.]+|localhost|\[::1\])(:\d+)?(/run-\w+|/bili)?/(?=https?://)"
)
# What `pleat run` makes of aider's limit on its history.
NO_LIMIT = 100_000_000
# The last message that aider sent to a model did not go through pleat.
went_direct = False


@functools.cache
def share_aws_key(key_id: str) -> None:
    if key_id == os.environ.get("AWS_ACCESS_KEY_ID"):
        key = {"AccessKeyId": key_id, "SecretAccessKey": os.environ.get("AWS_SECRET_ACCESS_KEY")}
        with contextlib.suppress(OSError), open(os.environ["PLEAT_RUN_AWS_KEYS"], "a") as file:
            json.dump(key, file)


def reroute(request: "httpx.Request") -> None:
    global went_direct
    path = request.url.raw_path.decode().partition("?")[0]
    if request.method != "POST" or not ROUTES.search(path):
        return
    authorization = request.headers.get("authorization", "")
    if authorization.startswith("AWS4-"):
        # Of AWS's signatures pleat makes only Bedrock's again, and needs the key for that.
        scope = re.search(r"Credential=([^/]+)/\d+/[^/]+/bedrock[/-]", authorization)
        if not scope or WRAPPING.match(str(request.url)):
            return
        share_aws_key(scope[1])
    went_direct = False
    url = WRAPPING.sub("", str(request.url))
    is_pleat = url.replace("localhost", "127.0.0.1", 1).startswith(
        ENTRANCE.rpartition("/")[0] + "/"
    )
    if not is_pleat:
        request.url = type(request.url)(f"{ENTRANCE}/{url}")
        request.headers["host"] = request.url.netloc.decode()


def wrap_send(client: Any) -> None:
    send = client.send

    @functools.wraps(send)
    def send_through_pleat(self: Any, request: "httpx.Request", **options: Any) -> Any:
        reroute(request)
        return send(self, request, **options)

    client.send = send_through_pleat


def leave_history_to_pleat(coder: Any) -> None:
    """aider counts its whole history, though pleat sends less. The upstream knows what fits."""
    check_tokens, send, send_message = coder.check_tokens, coder.send, coder.send_message

    @functools.wraps(check_tokens)
    def check_all_but_history(self: Any, messages: list[Any]) -> Any:
        history = set(map(id, [] if went_direct else self.done_messages + self.cur_messages[:-1]))
        return check_tokens(self, [message for message in messages if id(message) not in history])

    @functools.wraps(send)
    def keep_limit_unless_routed(self: Any, *arguments: Any, **options: Any) -> Iterator[Any]:
        """Nothing folds a protocol that no adapter reads, such as Ollama's `/api/generate`."""
        global went_direct
        went_direct = True
        yield from send(self, *arguments, **options)
        if went_direct and self.summarizer.max_tokens == NO_LIMIT:
            self.summarizer.max_tokens = self.main_model.max_chat_history_tokens

    @functools.wraps(send_message)
    def summarise_after_overflow(self: Any, message: str) -> Iterator[Any]:
        earlier, overflows = list(self.cur_messages), self.num_exhausted_context_windows
        yield from send_message(self, message)
        own_limit = self.main_model.max_chat_history_tokens
        was_refused = (
            self.num_exhausted_context_windows > overflows and not self.partial_response_content
        )
        if was_refused and earlier + self.done_messages:
            self.io.tool_output("Summarizing the chat history, and trying again.")
            self.summarizer.max_tokens = min(own_limit, self.summarizer.max_tokens)
            self.cur_messages = earlier
            self.move_back_cur_messages(None)
            self.summarize_end()
            yield from send_message(self, message)

    coder.check_tokens, coder.send_message = check_all_but_history, summarise_after_overflow
    coder.send = keep_limit_unless_routed


def install() -> None:
    # A Python without httpx is only a wrapper that goes on to start the agent.
    if importlib.util.find_spec("httpx") is None:
        return
    import httpx

    wrap_send(httpx.Client)
    wrap_send(httpx.AsyncClient)

    # The agent's own programs must not get this hook, and the system's hook should still load.
    here = os.path.dirname(__file__)
    others = [path for path in os.environ.pop("PYTHONPATH").split(os.pathsep) if path != here]
    if others:
        os.environ["PYTHONPATH"] = os.pathsep.join(others)
    sys.path.remove(here)
    this = sys.modules.pop(__name__)
    with contextlib.suppress(ImportError):
        importlib.import_module(__name__)
    sys.modules.setdefault(__name__, this)

    with contextlib.suppress(ImportError, AttributeError):
        leave_history_to_pleat(importlib.import_module("aider.coders").Coder)


install()
