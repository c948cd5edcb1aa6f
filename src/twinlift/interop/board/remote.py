"""The controller at the far end of a link, as a function that a flight can call."""

import struct
import time
from array import array
from typing import Any

import numpy as np

from twinlift.errors import InputError, TwinliftError
from twinlift.interop.board.frames import VERSION, Frame, Kind
from twinlift.interop.board.interface import Interface
from twinlift.interop.board.link import Link
from twinlift.sim.external import External

_WELCOME = struct.Struct("<6I")
_REPLIES = (Kind.OUTPUTS, Kind.NO_HANDSHAKE, Kind.FAILED)
_GREETING_WAIT = 0.1
"""In seconds. A board that restarts as its port is opened misses the first greetings."""
_SPIN = 3e-4
"""A sleep may overrun by this many seconds, so the last of a wait is spent awake."""


class Lockstep:
    """The plant waits for every answer, so the flight does not depend on the link's speed."""

    mode = "lockstep"

    def __init__(self, link: Link, interface: Interface) -> None:
        """Perform the handshake, which resets the board's controller."""
        self.link, self.interface = link, interface
        self.precision = _handshake(link, interface)
        real = {"float32": "f", "float64": "d"}[self.precision]
        self._question = struct.Struct(f"<{interface.inputs}{real}")
        self._answer = struct.Struct(f"<I{interface.outputs}{real}")
        self._names = [*interface.commands, *(f"signal.{name}" for name in interface.signals)]
        self.ticks = self.met = self._most_board_ticks = 0
        self._latencies = array("d")
        self._before = (link.resent, link.corrupt)

    @property
    def external(self) -> External:
        interface = self.interface
        inputs = list(interface.measured), list(interface.setpoints)
        return External(self, *inputs, interface.signals, interface.complete)

    def __call__(self, measured: dict[str, float], wanted: dict[str, float]) -> dict[str, float]:
        values = [*map(measured.get, self.interface.measured), *wanted.values()]
        self.ticks += 1
        reply = self._exchange(Frame(Kind.INPUTS, self.ticks % 2**32, self._question.pack(*values)))
        if reply is None:
            return {}
        if reply.kind == Kind.NO_HANDSHAKE:
            raise TwinliftError("the board restarted. Check its power and its watchdog.")
        if reply.kind == Kind.FAILED:
            raise TwinliftError("the board's controller got or produced NaN or infinity.")
        board_ticks, *outputs = self._answer.unpack(reply.payload)
        self._most_board_ticks = max(self._most_board_ticks, board_ticks)
        return dict(zip(self._names, outputs, strict=True))

    def _exchange(self, request: Frame) -> Frame | None:
        def answers(frame: Frame) -> bool:
            return frame.kind in _REPLIES and frame.sequence == request.sequence

        sent = time.perf_counter()
        if not (reply := self.link.ask(request, self._answer.size, answers)):
            raise self._timeout_error()
        self._latencies.append(time.perf_counter() - sent)
        self.met += self._latencies[-1] <= self.interface.period
        return reply

    def _timeout_error(self) -> TwinliftError:
        return TwinliftError(f"time-out. The board gave no answer for {self.link.timeout:g} s.")

    @property
    def summary(self) -> dict[str, Any]:
        """Times are in seconds. Latency is the round trip, and jitter its standard deviation."""
        seconds = np.asarray(self._latencies)
        quantiles = {"median": 0.5, "p99": 0.99, "max": 1.0}
        return {
            "mode": self.mode,
            "precision": self.precision,
            "ticks": self.ticks,
            "missed_deadlines": self.ticks - self.met,
            "deadlines_met": self.met / max(self.ticks, 1),
            "latency": {n: float(np.quantile(seconds, q)) for n, q in quantiles.items()}
            if seconds.size
            else None,
            "jitter": float(seconds.std()) if seconds.size else None,
            "resent_frames": self.link.resent - self._before[0],
            "corrupt_frames": self.link.corrupt - self._before[1],
            "board_step_ticks": self._most_board_ticks or None,
        }

    @property
    def notices(self) -> list[dict[str, str]]:
        """How the link changed the flight, if it did."""
        return []


class Paced(Lockstep):
    """Sends one tick per period in real time. Without an answer, the last commands are held."""

    mode = "paced"

    def __init__(self, link: Link, interface: Interface) -> None:
        super().__init__(link, interface)
        self._due = self._heard = self._slip = 0.0
        self._sent: dict[int, float] = {}
        self._held = 0

    def _exchange(self, request: Frame) -> Frame | None:
        period, newest = self.interface.period, None
        if self.ticks == 1:
            self._due = self._heard = time.perf_counter()
        now = _wait_until(self._due)
        deadline = self._due = self._due + period
        if now > deadline:
            # This computer fell behind. A burst of ticks to catch up would starve the vehicle of
            # commands through no fault of the board, so the schedule moves instead.
            self._slip += now + period - deadline
            self._heard += now + period - deadline
            self._due = now + period

        self.link.send(request)
        self._sent[request.sequence] = now
        while frame := self.link.receive(self._answer.size, self._due):
            now = time.perf_counter()
            if frame.kind in _REPLIES and frame.sequence in self._sent:
                newest, self._heard = frame, now
                self._latencies.append(now - self._sent.pop(frame.sequence))
                if frame.sequence == request.sequence:
                    self.met += now <= deadline
                    break
            elif now >= self._due:
                break
        if time.perf_counter() - self._heard > self.link.timeout:
            raise self._timeout_error()
        self._held += request.sequence in self._sent
        return newest

    @property
    def summary(self) -> dict[str, Any]:
        return super().summary | {"slip": self._slip}

    @property
    def notices(self) -> list[dict[str, str]]:
        message = (
            f"at {self._held:,} of {self.ticks:,} ticks the board's answer was late or lost, "
            "and the vehicle flew on older commands"
        )
        return [{"key": "control.rate", "message": message}] if self._held else []


def _wait_until(moment: float) -> float:
    if (rest := moment - time.perf_counter() - _SPIN) > 0:
        time.sleep(rest)
    while (now := time.perf_counter()) < moment:
        pass
    return now


def _handshake(link: Link, interface: Interface) -> str:
    """The board's precision, once it has shown that it was built for this interface."""
    hello = Frame(Kind.HELLO, 0, struct.pack("<I", interface.signature))
    reply = link.ask(hello, _WELCOME.size, lambda frame: frame.kind == Kind.WELCOME, _GREETING_WAIT)
    if reply is None:
        heard = f"{link.received} bytes came, with no answer among them" if link.received else ""
        raise TwinliftError(
            f"time-out. The board did not answer within {link.timeout:g} s: "
            f"{heard or 'nothing came'}. Check the port, --baud and the firmware"
        )
    again = "Export the controller from this scenario, and flash it again"
    if not reply.payload.startswith(struct.pack("<I", VERSION)):
        raise InputError(f"the board uses another version of the link protocol. {again}", "--port")
    _, signature, size, inputs, outputs, microseconds = _WELCOME.unpack(reply.payload)
    if signature != interface.signature:
        theirs = _describe(inputs, outputs, microseconds)
        ours = _describe(interface.inputs, interface.outputs, round(1e6 * interface.period))
        how = "but their names, units or order differ" if theirs == ours else f"not {ours}"
        cause = f"the board was built for other signals: it has {theirs}, {how}. {again}"
        raise InputError(cause, "--port")
    return f"float{8 * size}"


def _describe(inputs: int, outputs: int, microseconds: int) -> str:
    return f"{inputs} inputs and {outputs} outputs every {microseconds / 1000:g} ms"
