"""All that is settled before the firmware starts: the start, its parameters and its mission."""

import math
from collections.abc import Mapping
from copy import copy
from functools import cached_property
from pathlib import Path

from twinlift import files
from twinlift.control.open_loop import OpenLoop
from twinlift.errors import InputError, first_few
from twinlift.interop.ardupilot import bench
from twinlift.interop.ardupilot.earth import home_of
from twinlift.interop.ardupilot.export import layout_for, parameters_of
from twinlift.interop.ardupilot.items import waypoint_lines
from twinlift.interop.ardupilot.law import FirmwareLaw
from twinlift.interop.ardupilot.mission import FirmwareMission
from twinlift.interop.ardupilot.outputs import CHANNELS
from twinlift.interop.ardupilot.parameters import plain_lines, read_parameters
from twinlift.interop.ardupilot.process import CONSOLE
from twinlift.interop.ardupilot.verdict import Handling
from twinlift.plant.keeping import kept
from twinlift.readers.mavlink import TAKE_OFFS
from twinlift.scenario.metrics import name_taken
from twinlift.scenario.mission import Mission
from twinlift.scenario.mission.legs import is_timetable
from twinlift.scenario.scenario import Scenario
from twinlift.scenario.settings import Initial
from twinlift.scenario.start import Start, base_states, hover_of
from twinlift.schema import NED
from twinlift.sim.engine import Engine
from twinlift.sim.external import External
from twinlift.sim.loop import Loop
from twinlift.sim.plan import Plan
from twinlift.sim.timing import timing_of
from twinlift.sim.verdict.events import EventFlags
from twinlift.sim.verdict.limits import Scale
from twinlift.sim.verdict.observers import judges

FOLDER, PARAMETERS, BOARD = "ardupilot", "vehicle.param", "board.param"
MISSION, MESSAGES, LOGS = "mission.waypoints", "messages.log", "logs"
_LEFT_BY_A_FLIGHT = (PARAMETERS, BOARD, MISSION, MESSAGES, CONSOLE, "eeprom.bin")
_FRAME_KEYS = {"FRAME_CLASS", "Q_FRAME_CLASS"}
_LOOP_RATES = {"ArduCopter": 400, "ArduPlane": 300}
_ARM_AND_TAKE_OFF_IN_AUTO, _CONTINUE_AFTER_LANDING = 0b11, 0b100
_ALL_CHECKS, _EACH_CHECK, _CHECK_OF_THE_IMU = 1, 0b1111_1111_1101_1111_1110, 1 << 4
_MORE_TIME = 60.0
_OWN_RESULTS = ("autopilot", "landing_error")
"""The keys that the summary has beyond those of any run."""


class Preparation:
    def __init__(self, scenario: Scenario, params: Path | None, managed: bool) -> None:
        """A `managed` firmware is started here, and flies the scenario's mission."""
        for name in _OWN_RESULTS:
            if name in scenario.metrics:
                raise name_taken(name)
        self.layout, self.managed, self._params = layout_for(scenario), managed, params
        self.notices: list[tuple[str, str]] = []
        self.scenario = scenario = self._on_gear(scenario)
        self.start = self._start()
        exported = parameters_of(scenario)
        self.parameters = self._with_own(exported.values, params) if params else exported.values
        if not params:
            unusual = (text for text in exported.warnings if "[pwm]" not in text)
            self.notices += [("parameters", text) for text in unusual]
        self.home = home_of(scenario)
        # A speed, an acceleration or a radius of zero stands for a default.
        stated = {name: value for name, value in self.parameters.items() if value}
        self.mission = self._mission(exported.values | stated)
        self.board = bench.board_parameters(scenario, exported.quadplane) | self._for_mission()
        self.faults = bench.SensorFaults(scenario, self.home[0], self.board)
        self.notices += self.faults.notices
        if "sensors" in scenario.parts:
            text = "ArduPilot flew on its own sensor models and estimator; only faults carry over"
            self.notices.append(("estimator" if "estimator" in scenario.parts else "sensors", text))

    def _on_gear(self, scenario: Scenario) -> Scenario:
        vehicle = scenario.vehicle
        if not vehicle.floating:
            raise InputError("ArduPilot flies only a vehicle that is free", "body.fixed")
        if vehicle.parked is not None:
            return scenario
        x, y, z = self.layout.hover.centre.tolist()
        reach = 1.5 * vehicle.gyration
        below = max(z, 0) + reach / 2
        feet = [[round(x + a, 4), round(y + b, 4), round(below, 4)] for a, b in _corners(reach)]
        self.notices.append(("gear", "ArduPilot starts on the ground, so four feet were added"))
        return scenario.changed({"gear.feet": feet})

    def _start(self) -> Start:
        """At rest on the ground, below the scenario's start."""
        scenario, vehicle = self.scenario, self.scenario.vehicle
        north, east, _ = scenario.initial.position
        attitude = (0.0, 0.0, hover_of(scenario).heading)
        standing = Initial.model_construct(position=(north, east, 0.0), attitude=attitude)
        base = {name: float(value) for name, value in base_states(standing, vehicle).items()}
        stopped = {motor.command: 0.0 for motor in self.layout.motors}
        commands = vehicle.within_limits({**self.layout.hover.trim.commands, **stopped})
        moves = any(scenario.initial.velocity or ()) or any(scenario.initial.rate or ())
        if scenario.initial.position[2] < base["position.down"] - 0.05 or moves:
            self.notices.append(("initial", "the flight began at rest on the ground, below this"))
        return Start(vehicle.at_rest(commands, base), commands)

    def _with_own(self, exported: Mapping[str, float], path: Path) -> dict[str, float]:
        """A file that names the frame is flown alone. Any other changes the exported values."""
        given = read_parameters(path)
        own = {name: value for name, value in given.items() if not bench.of_the_board(name)}
        if left_out := [name for name in given if name not in own]:
            text = f"the simulated board has its own devices, and left out {first_few(left_out)}"
            self.notices.append(("--params", text))
        if _FRAME_KEYS & own.keys():
            if not _FRAME_KEYS & own.keys() & exported.keys():
                cause = f"it is not for {self.layout.firmware}, which this vehicle needs"
                raise InputError(cause, "--params", path)
            for name in sorted(_FRAME_KEYS & own.keys() & exported.keys()):
                if own[name] != exported[name]:
                    cause = f"it is for another airframe: {name} is {own[name]:g}"
                    cause += f", and this vehicle needs {exported[name]}"
                    raise InputError(cause, "--params", path)
            self.notices += [("--params", remark) for remark in self.layout.assumed_pulses]
            return own
        text = "it names no frame class, so the exported parameters filled in the rest"
        self.notices.append(("--params", text))
        return {**exported, **own}

    def _mission(self, parameters: Mapping[str, float]) -> FirmwareMission | None:
        north, east, down = (self.start.state[f"position.{c}"] for c in NED)
        heading = hover_of(self.scenario).heading
        try:
            with self.scenario.naming_files():
                mission = FirmwareMission(self.scenario, (north, east, down), heading, parameters)
        except InputError:
            if self.managed:
                raise
            return None  # The user's ground station has the mission.
        self.notices += dict.fromkeys(mission.notices if self.managed else ())
        return mission

    def _for_mission(self) -> dict[str, float]:
        """No pilot is there to raise the throttle, and the gyro has one sample for each frame."""
        if not (self.managed and self.mission):
            return {}
        bits = {} if self.layout.wing else {"AUTO_OPTIONS": _ARM_AND_TAKE_OFF_IN_AUTO}
        if sum(item.command in TAKE_OFFS for item in self.mission.items) > 1:
            bits["MIS_OPTIONS"] = _CONTINUE_AFTER_LANDING
        values = {name: int(self.parameters.get(name, 0)) | bit for name, bit in bits.items()}
        checks = int(self.parameters.get("ARMING_CHECK", _ALL_CHECKS))
        checks = _EACH_CHECK if checks & _ALL_CHECKS else checks
        return {**values, "ARMING_CHECK": checks & ~_CHECK_OF_THE_IMU}

    @cached_property
    def frame_rate(self) -> int:
        """One frame for each pass of the firmware's main loop.

        Its checks want two samples of the gyro for each pass, and a user's may have them all on.
        """
        usual = _LOOP_RATES[self.layout.firmware]
        rate = min(max(round(self.parameters.get("SCHED_LOOP_RATE", usual)), 50), 2000)
        return rate if self.managed else 2 * rate

    @cached_property
    def scale(self) -> Scale:
        return Scale.of(self.scenario, self.start)

    @property
    def longest_flight(self) -> float:
        """A timetable's duration is for its own pace, which the firmware does not keep."""
        duration, legs = self.scenario.run.duration, self.scenario.mission
        return 2 * duration + _MORE_TIME if self.managed and is_timetable(legs) else duration

    def plan(self, engine: Engine, external: External) -> Plan:
        scenario, vehicle, start = self.scenario, self.scenario.vehicle, self.start
        paced = copy(scenario)
        paced.control = OpenLoop(rate=self.frame_rate)
        paced.run = scenario.run.model_copy(update={"duration": self.longest_flight})
        engine = engine.for_vehicle(vehicle)
        with scenario.naming_files():
            commands = [start.commands, self.layout.hover.trim.commands]
            timing = timing_of(paced, start.state, commands, True, engine.step_share)
            law = _law(vehicle, self.layout, timing.control_period)
            observers = (*judges(paced, start, False), Handling(scenario.bounds, self.scale))
            loop = _loop(vehicle, law, engine, (*observers, EventFlags))
        unused = Mission((), vehicle, hover_of(scenario), start.commands, None, paced.run.duration)
        return Plan(scenario, law, loop, start, unused, timing, external=external)

    def channels(self, parameters: Mapping[str, float]) -> list[int]:
        """The channel of each output, counted from 0. It is wired to whichever has its function."""
        # ArduPilot gives the first four their functions, unless others have them.
        functions = [parameters.get(f"SERVO{n}_FUNCTION") for n in range(1, CHANNELS + 1)]
        for channel, output in enumerate(self.layout.outputs[:4]):
            if not functions[channel] and output.function not in functions:
                functions[channel] = output.function
        channels: list[int] = []
        for output in self.layout.outputs:
            found = [c for c, function in enumerate(functions) if function == output.function]
            if not found:
                name = f"SERVOn_FUNCTION = {output.function.value}"
                cause = f"none of channels 1 to {CHANNELS} has {name}, for {output.command}"
                raise InputError(cause, "--params", self._params or "")
            channels.append(next((c for c in found if c not in channels), found[0]))
        return channels

    def write(self, folder: Path, force: bool) -> None:
        """Fill the firmware's folder, and clear away what an earlier flight left in it."""
        ours = [folder / name for name in _LEFT_BY_A_FLIGHT]
        if self._params and self._params.resolve() in [path.resolve() for path in ours]:
            cause = "this flight would replace it. Copy it elsewhere, or choose another folder"
            raise InputError(cause, "--params", self._params)
        if (folder / BOARD).exists():
            ours += [*folder.glob(f"{LOGS}/{'[0-9]' * 8}.BIN"), folder / LOGS / "LASTLOG.TXT"]
        for path in [files.claim(path, force) for path in ours]:
            path.unlink(missing_ok=True)
        files.write_text(folder / PARAMETERS, plain_lines(self.parameters))
        files.write_text(folder / BOARD, plain_lines(self.board))
        if self.mission:
            files.write_text(folder / MISSION, waypoint_lines(self.mission.items))

    def arguments(self, frames: object, serial: Mapping[int, str]) -> list[str]:
        """The firmware's command line. Ports 3 and 4 are those of its simulated GNSS."""
        latitude, longitude, altitude = self.home
        heading = math.degrees(hover_of(self.scenario).heading) % 360
        arguments = ["--model", "JSON:127.0.0.1", "--sim-port-out", str(frames)]
        arguments += ["--home", f"{latitude:.7f},{longitude:.7f},{altitude:g},{heading:g}"]
        arguments += ["--defaults", f"{PARAMETERS},{BOARD}"]
        for port in (0, 1, 2, 5, 6, 7, 8):
            arguments += [f"--serial{port}", serial.get(port, "none")]
        return arguments


def _corners(reach: float) -> list[tuple[float, float]]:
    return [(a * reach, b * reach) for a in (1, -1) for b in (1, -1)]


_law, _loop = kept(FirmwareLaw), kept(Loop)
