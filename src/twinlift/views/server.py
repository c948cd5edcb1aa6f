"""Serve one page, and the frames of a live flight, to a browser."""

import json
import math
import os
import secrets
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address
from typing import Any, Self

from twinlift.errors import InputError
from twinlift.views.live import LiveFlight

LOOPBACK = "127.0.0.1"
_LARGEST_REQUEST = 100_000
_LONGEST_FRAME = 1.0
"""In seconds. While no page asks for frames, the flight waits."""


class Server(ThreadingHTTPServer):
    """`GET /` gives the page. `POST /frame` takes its `token`, `orders`, `trail` and `phase`.

    Another site can neither read the page, and so learn its token, nor show it in a frame.
    """

    # On Windows a port is free at once without this, and with it two servers could share one.
    allow_reuse_address = os.name != "nt"

    def __init__(self, host: str, port: int, shown: LiveFlight | str) -> None:
        """It shows a live flight, or some HTML."""
        self.token = secrets.token_urlsafe()
        self.flight = None if isinstance(shown, str) else shown
        self.html = (shown if isinstance(shown, str) else shown.page(self.token).html()).encode()
        self.turn, self._last = threading.Lock(), -math.inf
        try:
            super().__init__((host, port), _Handler)
        except (OSError, OverflowError) as error:
            cause = f"cannot listen on {host}:{port} ({error}). Choose another --host or --port"
            raise InputError(cause) from None

    def admits(self, host: str) -> bool:
        """A web site that points its own name at this machine must not reach a private view."""
        address = str(self.server_address[0])
        private = ip_address(address).is_loopback
        return not private or host.partition(":")[0].lower() in (address, "localhost")

    def frame(self, flight: LiveFlight, asked: Mapping[str, Any]) -> dict[str, Any]:
        number, length = map(int, asked.get("trail", (0, 0)))
        phase = float(asked["phase"]) if "phase" in asked else None
        with self.turn:
            before, self._last = self._last, time.monotonic()
            elapsed = min(self._last - before, _LONGEST_FRAME) if before > -math.inf else 0.0
            if not (orders := asked.get("orders", [])):
                return flight.frame(elapsed, (number, length), phase) | {"answers": []}
            # The time that has passed is flown as things stood before the orders.
            flight.frame(elapsed)
            answers = [flight.obey(order) for order in orders]
            return flight.frame(0, (number, length), phase) | {"answers": answers}


class _Handler(BaseHTTPRequestHandler):
    server: Server

    def do_GET(self) -> None:
        if self._may_answer("/"):
            self._answer("text/html; charset=utf-8", self.server.html)

    def do_POST(self) -> None:
        if not self._may_answer("/frame"):
            return
        try:
            size = int(self.headers.get("Content-Length", 0))
            if not 0 <= size <= _LARGEST_REQUEST:
                raise InputError("the request is too large")
            body = self.rfile.read(size)
            # Another site's page cannot send this type without our leave, which we never give.
            if self.headers.get_content_type() != "application/json" or not self.server.flight:
                raise InputError("expected JSON for a live flight")
            asked = json.loads(body)
            if not secrets.compare_digest(asked.get("token", ""), self.server.token):
                self.send_error(HTTPStatus.FORBIDDEN)
                return
            frame = self.server.frame(self.server.flight, asked)
        except (ValueError, TypeError, AttributeError, KeyError, OverflowError) as error:
            self.send_error(HTTPStatus.BAD_REQUEST, explain=str(error))
        else:
            self._answer("application/json", json.dumps(frame).encode())

    def _may_answer(self, path: str) -> bool:
        if not self.server.admits(self.headers.get("Host", "")):
            self.send_error(HTTPStatus.FORBIDDEN)
        elif self.path != path:
            self.send_error(HTTPStatus.NOT_FOUND)
        else:
            return True
        return False

    def _answer(self, kind: str, body: bytes) -> None:
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "no-store")
        if self.server.flight:
            self.send_header("Content-Security-Policy", "frame-ancestors 'none'")
        self.end_headers()
        with suppress(ConnectionError):  # The page was closed.
            self.wfile.write(body)

    def log_message(self, *_: Any) -> None:
        """Do not log requests, since there are sixty per second."""


class View:
    """A page that is being served, until `close` or the end of a `with` block."""

    def __init__(self, server: Server) -> None:
        self._server = server
        host, port = server.server_address[:2]
        self.url = f"http://{LOOPBACK if host == '0.0.0.0' else host!s}:{port}/"
        self.summary = {"url": self.url, "live": server.flight is not None}
        self._thread = threading.Thread(target=server.serve_forever, args=[0.1], daemon=True)
        self._thread.start()

    def wait(self) -> None:
        """Block until Ctrl-C, or until another thread closes the view."""
        while self._thread.is_alive():
            self._thread.join(0.5)  # On Windows, Ctrl-C cannot break a wait that has no limit.

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()
        with self._server.turn:  # A record that is being saved is finished first.
            pass

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: Any) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<View at {self.url}>"
