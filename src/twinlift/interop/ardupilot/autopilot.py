"""The firmware as a flight's controller: from its start, through arming, to its last message."""

import math
import socket
import struct
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from operator import gt, itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from twinlift import files
from twinlift.control import Law
from twinlift.errors import TwinliftError, first_few
from twinlift.interop.ardupilot import bench, law
from twinlift.interop.ardupilot.frames import MILLIONTHS, PULSES, Frames, Restarted, written
from twinlift.interop.ardupilot.preparation import LOGS, MESSAGES, Preparation
from twinlift.interop.ardupilot.process import Process
from twinlift.interop.ardupilot.station import Station
from twinlift.interop.ardupilot.summary import add_messages, add_mission
from twinlift.interop.ardupilot.verdict import MissionProgress
from twinlift.plant.vehicle import Vehicle
from twinlift.sim.external import External, callback_ports
from twinlift.sim.interrupts import deferred_interrupt, stopped_by
from twinlift.sim.verdict.limits import Limits

_AUTO = {"ArduCopter": 3, "ArduPlane": 10}
_FRAME_CLASS = {"ArduCopter": "FRAME_CLASS", "ArduPlane": "Q_ENABLE"}
_POLL_RATE, _POLLS_PER_READING = 5, 3
"""In Hz of flight time: how often MAVLink is read. The battery is reported less often."""
_STARTING_POLL_RATE = 10
_ARMING_TIME, _PILOT_TIME, _LAST_WORDS_TIME = 120.0, 600.0, 3.0
"""In seconds of the firmware's clock: for it to arm, for a user to arm it, and to write its log."""
_RECENT = 10.0
_NOTICEABLE = 0.003
"""A parameter that has changed by less than this share is not sent again."""
_BEFORE_ANY_OUTPUT = (1500, 1500, 1000, 1500)
"""What ArduPlane sends on its first channels while it starts."""


class Autopilot:
    """The scenario's clock starts when the firmware arms. Until then the vehicle stands still."""

    def __init__(self, prepared: Preparation, timeout: float) -> None:
        self._prepared, self._timeout = prepared, timeout
        self._channels = prepared.channels(prepared.parameters)
        self.notices = list(prepared.notices)
        self.external = _AsController(self)  # type: ignore[arg-type]
        self.error: BaseException | None = None
        self.read: set[str] = set()
        self._began: float | None = None
        self._sent: dict[str, float] = {}
        self._polls = self._until_poll = 0
        self._progress = None
        if prepared.managed and prepared.mission:
            scenario, vehicle = prepared.scenario, prepared.scenario.vehicle
            wind, gusts = float(vehicle.wind_speed), float(vehicle.gust_speed)
            limits = Limits(scenario.bounds, prepared.scale, wind, gusts)
            self._progress = MissionProgress(
                prepared.mission, scenario.bounds, limits, wind + gusts
            )

    def connect(
        self, frames: socket.socket, mavlink: socket.socket, folder: Path, process: Process | None
    ) -> None:
        self._folder, self._process = folder, process
        self._frames = Frames(frames, self._prepared.frame_rate, not process, self._waiting)
        self.station = Station(mavlink, lambda: self._frames.time)

    def attach(self, flown: law.FirmwareLaw, stop: Callable[[], None]) -> "Autopilot":
        self._stop, self._answers = stop, flown.answers
        self._question, self._answer = np.empty(flown.question.numel()), flown.answers.pack({})
        self._state = self._question[law.STATE]
        self._write_pulses = struct.Struct(f"{len(self._channels)}d").pack_into
        self._callback, self.ports = callback_ports(self._tick, self._question, self._answer)
        return self

    def _tick(self) -> None:
        try:
            if not self._until_poll:
                self._poll()
            self._until_poll -= 1
            self._frames.exchange(written(self._state))
            self._write_pulses(
                self._answer.data, 0, *self._wired(PULSES.unpack_from(self._frames.frame))
            )
        except BaseException as error:  # Nothing can be raised through native code.
            self.error = error
            self._stop()

    def _waiting(self, seconds: float) -> None:
        """No frame has come for so long."""
        self.station.poll()
        self._check_interrupt()
        if self._process and (death := self._process.death()):
            raise TwinliftError(f"the firmware {death}.{self._last_words()}")
        if seconds > self._timeout and (self._process or self._frames.frame):
            what = "fell silent" if self._frames.frame else "sent nothing"
            raise TwinliftError(f"the firmware {what} for {self._timeout:g} s.{self._last_words()}")

    def _check_interrupt(self) -> None:
        if self._interrupted.is_set():
            raise TwinliftError(f"it was stopped by {stopped_by()}.")

    def _last_words(self) -> str:
        words = self._process.last_words() if self._process else ""
        return f" Its last output was: {words}" if words else ""

    def _warnings(self, since: float) -> str:
        """What the firmware has warned of lately, as a sentence."""
        said = (text for at, warns, text in self.station.messages if warns and at >= since)
        texts = list(dict.fromkeys(said))
        return f" It said: {'; '.join(texts)}." if texts else ""

    def _start(self) -> None:
        """Run the firmware, with the vehicle at rest and its pitot covered, until it arms."""
        frames, managed = self._frames, self._prepared.managed
        self._wired = itemgetter(*self._channels)
        state = written(np.append(self._state[: law.AIRSPEED], 0))
        with deferred_interrupt() as self._interrupted:  # This is the flight's own flag.
            frames.receive()
        self._timer = time.perf_counter(), time.process_time()
        for _ in self._arming() if managed else self._awaiting_pilot():
            try:
                for _ in range(self._prepared.frame_rate // _STARTING_POLL_RATE if managed else 1):
                    frames.exchange(state)
            except Restarted:
                if managed:  # A user may well restart it, after changing a parameter.
                    raise
            self.station.poll()
            self._check_interrupt()
        self._began = frames.time

    def _awaiting_pilot(self) -> Iterator[None]:
        """Until the firmware arms, or runs a motor."""
        motors = self._prepared.layout.outputs[:2]
        stopped = [max(motor.calibration.pulses[0], 1000) + 5 for motor in motors]
        while not self.station.armed and self._frames.time < _PILOT_TIME:
            pulses = PULSES.unpack_from(self._frames.frame)
            running = any(map(gt, self._wired(pulses), stopped))
            if running and pulses[:4] != _BEFORE_ANY_OUTPUT:
                return
            yield

    def _arming(self) -> Iterator[None]:
        prepared, station = self._prepared, self.station
        assert prepared.mission
        names = [*_FRAME_CLASS.values(), *prepared.parameters]
        yield from self._within(station.read(names), "did not finish starting")
        self._check_parameters()
        time_to_upload = _ARMING_TIME + len(prepared.mission.items) / 2
        upload = station.upload(prepared.mission.items)
        yield from self._within(upload, "did not take the mission", time_to_upload)
        yield from self._within(station.arm_in(_AUTO[prepared.layout.firmware]), "would not arm")

    def _within(
        self, steps: Iterator[None], failure: str, seconds: float = _ARMING_TIME
    ) -> Iterator[None]:
        end = self._frames.time + seconds
        for _ in steps:
            if self._frames.time > end:
                reason = self._warnings(end - 4 * _RECENT) or self._last_words()
                raise TwinliftError(f"the firmware {failure} in {seconds:.0f} s.{reason}")
            yield

    def _check_parameters(self) -> None:
        prepared, known = self._prepared, self.station.parameters
        if _FRAME_CLASS[needed := prepared.layout.firmware] not in known:
            raise TwinliftError(f"this vehicle needs {needed}, and the firmware is another.")
        if unknown := [name for name in prepared.parameters if name not in known]:
            text = f"this firmware has no {first_few(unknown)}, and flew without"
            self.notices.append(("parameters", text))
        # Some of the firmware's own defaults are applied after it has read the file.
        for name, value in prepared.parameters.items():
            if name in known and not math.isclose(known[name], value, rel_tol=1e-6):
                self.station.set(name, value)

    def _poll(self) -> None:
        if self._began is None:
            self._start()
        assert self._began is not None
        prepared, station = self._prepared, self.station
        now = round(self._frames.time - self._began, 6)
        self._until_poll, self._polls = prepared.frame_rate // _POLL_RATE, self._polls + 1
        values = prepared.faults.parameters(now + 0.5 / _POLL_RATE)
        if prepared.board["BATT_MONITOR"] and self._polls % _POLLS_PER_READING == 1:
            third = PULSES.unpack_from(self._frames.frame)[2] if prepared.layout.wing else 0
            voltage, current = (self._question[law.VOLTAGE :] / MILLIONTHS).tolist()
            values |= bench.battery_parameters(voltage, current, third)
        for name, value in values.items() if station.heard else ():
            if not math.isclose(self._sent.get(name, math.nan), value, rel_tol=_NOTICEABLE):
                station.set(name, value)
                self._sent[name] = value
        station.poll()
        told = {"may_land": True, "item": station.item}
        if progress := self._progress:
            told |= self._follow(progress, now)
        for name, flag in told.items():
            self._answer[self._answers.index(name)] = flag

    def _follow(self, progress: MissionProgress, now: float) -> Mapping[str, Any]:
        prepared, station = self._prepared, self.station
        assert prepared.mission
        if station.armed and station.mode != _AUTO[prepared.layout.firmware]:
            if not progress.given_up:
                said = self._warnings(self._frames.time - _RECENT)
                progress.fail("failsafe", now, f"The firmware gave up {progress.where}.{said}")
            progress.given_up = True
        progress.update(now, station.item, self._position)
        # A mission that does not land ends in a wait, which lasts until the end of the run.
        waiting = progress.at_last_item and not prepared.mission.lands
        done = waiting and now >= prepared.scenario.run.duration
        return {"may_land": progress.may_land, "disarmed": not station.armed, "done": done}

    @property
    def _position(self) -> tuple[float, float, float]:
        north, east, down = (self._question[law.POSITION] / MILLIONTHS).tolist()
        return north, east, down

    def conclude(self, summary: dict[str, Any]) -> None:
        """Let the firmware finish its log, and add what it knows to the flight's summary."""
        speed, end = self._speed(), self._frames.time
        if self._process and self._frames.frame and not self._process.death():
            self._run_on()
        self.station.poll()
        messages = [(at, text) for at, _, text in self.station.messages]
        lines = [f"{at - (self._began or 0):9.2f} {text}\n" for at, text in messages]
        files.write_text(self._folder / MESSAGES, lines, force=True)
        version = next(
            (text for _, text in messages if text.startswith("Ardu") and " V" in text), None
        )
        logs = sorted(self._folder.glob(f"{LOGS}/*.BIN"))
        summary["autopilot"] = {
            "firmware": version,
            "armed_after": self._began,
            "log": logs[-1].relative_to(self._folder.parent).as_posix() if logs else None,
            "frame_rate": self._prepared.frame_rate,
            "frames": round(end * self._prepared.frame_rate),
            "repeated_frames": self._frames.repeated,
            **speed,
        }
        add_messages(summary, messages, self._began, end)
        if (progress := self._progress) and self._began is not None:
            if summary["outcome"] == "completed":
                progress.finish(summary["duration"], self._position, not self.station.armed)
            add_mission(summary, progress, self._prepared.scenario.mission)
        if not self.station.heard and not self._prepared.managed:
            text = "it did NOT act, because the firmware never connected over MAVLink"
            self.notices += [(key, text) for key in self._prepared.faults.acting]
        summary["notices"] += [{"key": key, "message": text} for key, text in self.notices]

    def _speed(self) -> dict[str, float | None]:
        """From the first frame on. The CPU time is that of this process."""
        if not self._frames.answered:
            return dict.fromkeys(("real_time_factor", "cpu_time", "wall_time"))
        wall, cpu = time.perf_counter() - self._timer[0], time.process_time() - self._timer[1]
        return {"real_time_factor": self._frames.time / wall, "cpu_time": cpu, "wall_time": wall}

    def _run_on(self) -> None:
        """The firmware writes its log from a thread that needs both clocks to run."""
        self._timeout = min(self._timeout, 0.5)
        if (np.abs(self._state) < 1e15).all():
            state = written(self._state)
            with suppress(TwinliftError):
                for _ in range(30):
                    for _ in range(round(_LAST_WORDS_TIME * self._prepared.frame_rate / 30)):
                        self._frames.exchange(state)
                    self.station.poll()
                    time.sleep(0.002)


@dataclass(frozen=True)
class _AsController(External):
    calls_per_chunk = 4000

    def callback(
        self, flown: Law, vehicle: Vehicle, commands: Mapping[str, float], stop: Callable[[], None]
    ) -> Any:
        assert isinstance(self.function, Autopilot) and isinstance(flown, law.FirmwareLaw)
        return self.function.attach(flown, stop)
