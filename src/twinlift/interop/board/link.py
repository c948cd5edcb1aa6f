"""Frames over a serial port or socket."""

import math
import socket
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from twinlift.errors import InputError, TwinliftError, optional
from twinlift.interop.board.frames import OVERHEAD, Decoder, Frame

_MAX_TIMEOUT = 3600.0
_TRIES = 10
"""A question is asked at least this often within the time-out."""


class Link:
    def __init__(self, port: Any, timeout: float) -> None:
        """`port` is pyserial's, and its reads wait only briefly. `timeout` is for an answer."""
        self._port, self.timeout = port, timeout
        self._decoder, self._frames = Decoder(), deque[Frame]()
        self.resent = self.received = 0

    @property
    def corrupt(self) -> int:
        return self._decoder.corrupt

    def send(self, frame: Frame) -> None:
        with _failing_clearly():
            self._port.write(frame.encoded())

    def receive(self, size: int, until: float) -> Frame | None:
        """The next valid frame, if it comes in time. `size` is that of the payload expected."""
        while not self._frames:
            # Ask for no more than is sure to come, so that the read returns with the last byte.
            pending = len(self._decoder.pending)
            with _failing_clearly():
                data = self._port.read(max(1, size + OVERHEAD - 1 - pending))
            self.received += len(data)
            self._frames.extend(self._decoder.feed(data))
            if not self._frames and time.perf_counter() >= until:
                return None
        return self._frames.popleft()

    def ask(
        self,
        question: Frame,
        size: int,
        answers: Callable[[Frame], bool],
        longest_wait: float = math.inf,
    ) -> Frame | None:
        """Send a frame, again if need be, until it is answered or the time-out has passed."""
        tries = max(_TRIES, math.ceil(self.timeout / longest_wait))
        for attempt in range(tries):
            self.resent += attempt > 0
            self.send(question)
            until = time.perf_counter() + self.timeout / tries
            while frame := self.receive(size, until):
                if answers(frame):
                    return frame
                if time.perf_counter() >= until:
                    break
        return None


@contextmanager
def _failing_clearly() -> Iterator[None]:
    try:
        yield
    except OSError as error:  # Which pyserial's own errors are.
        raise TwinliftError(f"the link to the board broke ({error}).") from None


@contextmanager
def opened(url: str, baud: int, timeout: float, patience: float) -> Iterator[Link]:
    """A link through a pyserial URL. A wait may overrun its end by `patience` seconds."""
    if not 0 < timeout <= _MAX_TIMEOUT:
        raise InputError(f"give a time above 0, and at most {_MAX_TIMEOUT:g} s", "--timeout")
    if baud <= 0:
        raise InputError("must be above 0", "--baud")
    serial = optional("serial", "hardware")
    try:
        port = serial.serial_for_url(url, baudrate=baud, timeout=patience, write_timeout=timeout)
    except (OSError, ValueError, NotImplementedError) as error:
        raise InputError(
            f"cannot open '{url}' ({error}). Name a device, such as COM3 or /dev/ttyACM0, "
            "or a listening socket, as in socket://127.0.0.1:5760",
            "--port",
        ) from None
    with port:
        # pyserial leaves Nagle's algorithm on, which after one lost frame delays all that follow.
        if connection := getattr(port, "_socket", None):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        yield Link(port, timeout)
