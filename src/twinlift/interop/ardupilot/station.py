"""A small ground station: what is said to the firmware over MAVLink, and what is heard."""

import socket
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from twinlift.errors import TwinliftError, optional
from twinlift.interop.ardupilot.items import Item

Steps = Iterator[None]
"""Work that yields whenever the firmware must run on."""
_RETRY = 2.0
"""In seconds of the firmware's clock."""
_WARNING, _ATTEMPTS, _AT_ONCE = 4, 3, 8


def protocol() -> Any:
    return optional("pymavlink.dialects.v20.ardupilotmega", "ardupilot")


class Station:
    """It waits for the firmware to connect to `listener`, and never blocks.

    It sends no heartbeat, which would hide the loss of the user's own ground station.
    """

    def __init__(self, listener: socket.socket, clock: Callable[[], float]) -> None:
        self._listener, self._clock, self._mav = listener, clock, protocol()
        listener.setblocking(False)
        self._link: socket.socket | None = None
        self._unsent = b""
        self._codec = self._mav.MAVLink(self, srcSystem=255, srcComponent=190)
        self._codec.robust_parsing = True
        self._target = (0, 0)
        self.heard = self.ready = self.armed = self._has_position = False
        self.mode = self.item = 0
        self.parameters: dict[str, float] = {}
        self.messages: list[tuple[float, bool, str]] = []
        """The time of each on the firmware's clock, whether it is a warning, and its text."""
        self._on_mission: Callable[[Any], None] = lambda _: None

    def write(self, data: bytes) -> None:
        self._unsent += data

    def close(self) -> None:
        if self._link:
            self._link.close()
        self._link, self._unsent = None, b""

    def poll(self) -> None:
        if not self._link:
            try:
                self._link = self._listener.accept()[0]
            except OSError:
                return
            self._link.setblocking(False)
            self._link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        try:
            if self._unsent:
                self._unsent = self._unsent[self._link.send(self._unsent) :]
            if not (data := self._link.recv(1 << 16)):
                raise ConnectionResetError
            if sys.platform == "linux":  # The firmware stalls until it has the acknowledgement.
                self._link.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
        except BlockingIOError:
            return
        except OSError:
            self.close()
            return
        for message in self._codec.parse_buffer(data) or ():
            self._take(message)

    def _take(self, message: Any) -> None:
        mav, kind = self._mav, message.get_type()
        if kind == "HEARTBEAT" and message.autopilot == mav.MAV_AUTOPILOT_ARDUPILOTMEGA:
            self._target = message.get_srcSystem(), message.get_srcComponent()
            if not self.ready and message.system_status >= mav.MAV_STATE_STANDBY:
                self._command(mav.MAV_CMD_DO_SEND_BANNER)
                self.ready = True
            self.heard = True
            self.armed = bool(message.base_mode & mav.MAV_MODE_FLAG_SAFETY_ARMED)
            self.mode = message.custom_mode
        elif kind == "STATUSTEXT":
            text = "".join(filter(str.isprintable, message.text))
            if message.chunk_seq and self.messages:
                text = self.messages.pop()[2] + text
            self.messages.append((self._clock(), message.severity <= _WARNING, text))
        elif kind == "PARAM_VALUE":
            self.parameters[message.param_id] = message.param_value
        elif kind == "EKF_STATUS_REPORT":
            self._has_position = bool(message.flags & mav.EKF_POS_HORIZ_ABS)
        elif kind == "MISSION_CURRENT":
            self.item = message.seq
        elif kind == "COMMAND_ACK" and message.command == mav.MAV_CMD_COMPONENT_ARM_DISARM:
            self.armed |= message.result == mav.MAV_RESULT_ACCEPTED
        elif kind in ("MISSION_REQUEST", "MISSION_REQUEST_INT", "MISSION_ACK"):
            self._on_mission(message)

    def _until(
        self, done: Callable[[], object], ask: Callable[[], None], progress: Callable[[], int] = int
    ) -> Steps:
        """Ask again whenever there has been no progress for a while."""
        due, seen = 0.0, progress()
        while not done():
            if seen != (seen := progress()):
                due = self._clock() + _RETRY
            if self._clock() >= due:
                ask()
                due = self._clock() + _RETRY
            yield

    def _command(self, number: int, *values: float) -> None:
        self._codec.command_long_send(*self._target, number, 0, *(*values, *[0] * 7)[:7])

    def set(self, name: str, value: float) -> None:
        self._codec.param_set_send(*self._target, name.encode(), value, 9)

    def read(self, names: Sequence[str]) -> Steps:
        """Read those of these parameters that the firmware has. Of the others it says nothing."""
        yield from self._until(lambda: self.ready, lambda: None)
        # Telemetry that nobody reads would take as long to parse as the flight takes to compute.
        self._codec.request_data_stream_send(*self._target, self._mav.MAV_DATA_STREAM_ALL, 0, 0)
        for _ in range(_ATTEMPTS):
            for count, name in enumerate([n for n in names if n not in self.parameters]):
                self._codec.param_request_read_send(*self._target, name.encode(), -1)
                if count % _AT_ONCE == 0:
                    yield
            end = self._clock() + _RETRY
            while self._clock() < end:
                yield

    def upload(self, items: Sequence[Item]) -> Steps:
        results, sent = list[int](), set[int]()

        def answer(message: Any) -> None:
            if message.get_type() == "MISSION_ACK":
                results.append(message.type)
            elif message.seq < len(items):
                sent.add(message.seq)
                item = items[message.seq]
                latitude, longitude = (round(1e7 * angle) for angle in item.geodetic[:2])
                fields = item.frame, item.command, 0, 1, *item.parameters, latitude, longitude
                self._codec.mission_item_int_send(
                    *self._target, message.seq, *fields, item.geodetic[2]
                )

        self._on_mission = answer
        yield from self._until(
            lambda: results,
            lambda: self._codec.mission_count_send(*self._target, len(items)),
            lambda: len(sent),
        )
        if results[0]:
            reason = self._mav.enums["MAV_MISSION_RESULT"].get(results[0])
            where = f"item {max(sent)} of the mission" if sent else f"{len(items)} mission items"
            raise TwinliftError(f"the firmware refused {where}: {reason.name if reason else ''}.")

    def arm_in(self, mode: int) -> Steps:
        """Arm once the firmware knows its position, whether or not its checks ask for that."""
        mav = self._mav
        self._command(mav.MAV_CMD_SET_MESSAGE_INTERVAL, mav.MAVLINK_MSG_ID_MISSION_CURRENT, 1e6)

        def ask() -> None:
            if self.mode != mode:
                self._command(mav.MAV_CMD_DO_SET_MODE, mav.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED, mode)
            elif self._has_position:
                self._command(mav.MAV_CMD_COMPONENT_ARM_DISARM, 1)
            else:
                self._command(mav.MAV_CMD_REQUEST_MESSAGE, mav.MAVLINK_MSG_ID_EKF_STATUS_REPORT)

        yield from self._until(lambda: self.armed, ask)
