"""Loaded into an agent by `pleat run`: sends the agent's model requests through pleat, each to the
URL that the agent chose. All other traffic is left alone.
"""

import contextlib
import functools
import importlib.util
import os
import re
import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import httpx

ENTRANCE = os.environ["PLEAT_RUN_URL"]
ROUTES = tuple(os.environ["PLEAT_RUN_ROUTES"].split())
# A URL that leads through a local pleat already, up to its upstream.
WRAPPING = re.compile(
    r"^http://(127\.[\d.]+|localhost|\[::1\])(:\d+)?(/run-[0-9a-f]{32}|/bili)?/(?=https?://)"
)


def reroute(request: "httpx.Request") -> None:
    is_signed = request.headers.get("authorization", "").startswith("AWS4-")
    if request.method != "POST" or is_signed or not request.url.path.endswith(ROUTES):
        return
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


install()
