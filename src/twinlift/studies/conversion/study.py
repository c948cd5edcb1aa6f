"""Plan a scenario's conversion, give it to the controller, and fly it beside the default."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np

from twinlift.control.cascade.airframe import airframe_of
from twinlift.control.cascade.controller import Cascade
from twinlift.control.cascade.planned_conversion import KEY
from twinlift.control.cascade.schedule import TrimSchedule, schedule_of
from twinlift.control.cascade.transition import NEEDS_WING
from twinlift.control.envelope import CRUISE_RATIO
from twinlift.errors import InputError
from twinlift.kernel import Array
from twinlift.kernel.arrays import running_integral
from twinlift.plant.equilibrium import above_ground_effect
from twinlift.plant.trim import require_trim
from twinlift.scenario.perturbations import without_perturbations
from twinlift.scenario.scenario import Scenario
from twinlift.scenario.start import flown_law, hover_of
from twinlift.schema import Quantity, Table, key
from twinlift.sim.flying import Progress
from twinlift.sim.plan import plan_of
from twinlift.sim.records.record import Record
from twinlift.sim.variants import written
from twinlift.studies.conversion.collocation import Collocation, Goal, Limits, Path
from twinlift.studies.flight import record_flight
from twinlift.studies.power import PowerMeter
from twinlift.units import display

ARRIVED = 0.98
"""A conversion ends at this share of the cruise speed."""
_HEIGHT_SHARE = 0.04
"""By default the height may change by this share of the cruise's kinetic energy, as a height."""
_LEAN_SHARE = 0.6
"""The share of the controller's `max_lean` whose acceleration the plan may ask for."""
_USUAL_PITCH = math.radians(20)
_PLANS = 3
FLOWN_LIMITS = {
    "height_loss": ("height_loss", "m"),
    "height_gain": ("height_gain", "m"),
    "peak_power": ("power", "W"),
    "peak_pitch": ("pitch", "rad"),
    "peak_acceleration": ("acceleration", "m/s^2"),
}
"""For each figure of a flight that has a limit: the name of that in `Limits`, and its unit."""
_SETTLING = 2.0
"""In seconds: the height and the pitch count for so long after the end."""
_PEAK_TIME = 0.5
"""In seconds. A peak of power or acceleration is the greatest mean over this time."""
BEGINS = 8.0
"""In seconds: when a trial flight leaves its hover. An estimator has settled by then."""
_NOT_IN_TRIALS = ("mission", "require", "metrics", "faults", "failsafe", "initial", "verdict")
_WORRYING = ("stall", "abort", "failure", "crashed", "diverged")
_WEATHER = ("wind", "shear", "gusts", "turbulence")

_Height = Annotated[float | None, Quantity("m", at_least=0)]


class Settings(Table):
    minimize: Goal = key("What to make small")
    speed: Annotated[float | None, Quantity("m/s", above=0)] = key("Cruise airspeed", None)
    max_height_loss: _Height = key("Below the height of the hover", None)
    max_height_gain: _Height = key("Above it", None)
    stall_margin: Annotated[float, Quantity("rad", at_least=0, at_most=0.5)] = key("In angle")
    max_power: Annotated[float | None, Quantity("W", above=0)] = key("Of all drives", None)
    max_pitch: Annotated[float | None, Quantity("rad", above=0, at_most=math.pi / 3)] = key(
        "Either way", None
    )
    max_acceleration: Annotated[float | None, Quantity("m/s^2", above=0)] = key("Forward", None)

    @property
    def stated(self) -> dict[str, float]:
        """The limits that were given, by the figure that each bounds."""
        given = {figure: getattr(self, f"max_{name}") for figure, (name, _) in FLOWN_LIMITS.items()}
        return {figure: limit for figure, limit in given.items() if limit is not None}


@dataclass(frozen=True)
class Planned:
    scenario: Scenario
    path: Path
    trials: Mapping[str, Record]
    """The flights in calm air, with the `optimal` schedule and with the `default` one."""
    summary: dict[str, Any]


def plan_conversion(scenario: Scenario, settings: Settings, progress: Progress) -> Planned:
    if not isinstance(scenario.control, Cascade):
        raise InputError("a conversion is planned for the cascade", "control.kind")
    calm = _in_calm_hover(scenario.changed({KEY: []}))
    hover = hover_of(calm)
    if not (schedule := schedule_of(airframe_of(calm.vehicle.freed, hover.position))):
        raise InputError(NEEDS_WING, "rotors")
    vehicle, speed = schedule.airframe.vehicle, _cruise_speed(scenario, settings, schedule)
    require_trim(vehicle, schedule.airframe.hover)
    cruise = require_trim(vehicle, schedule.trim(schedule.airframe.at_airspeed(speed)))
    meter = PowerMeter(vehicle)
    if not meter.kind and (settings.minimize == "energy" or settings.max_power):
        cause = "the power of this vehicle is not known. Give its rotors a propeller, or minimise"
        raise InputError(f"{cause} time with no limit on the power", "rotors")
    limits = _limits(settings, speed, schedule, flown_law(calm).gains.defaults)
    for name, trim in {"hover": schedule.airframe.hover, "cruise": cruise}.items():
        if (power := meter.power(trim) or 0) > limits.power:
            raise InputError(f"the {name} alone takes {display(power, 'W')}", "max_power")
    progress(0.1)
    units, room = vehicle.command_units, limits
    for _ in range(_PLANS):
        path = Collocation(schedule, cruise, room).solve(settings.minimize)
        points, power_known = _points(path, units), path.power if meter.kind else None
        predicted = _Track(path.time, path.airspeed, path.height, path.pitch, power_known)
        trials = {"optimal": _trial(calm.changed({KEY: points}), speed, path.time[-1])}
        both = predicted.figures(speed), _track(trials["optimal"], meter).figures(speed)
        if not (tighter := _tightened(settings.stated, *both, path.power[[0, -1]].max())):
            break
        room = replace(room, **tighter)
    progress(0.5)
    trials["default"] = _trial(calm, speed, path.time[-1])
    progress(0.7)
    planned = scenario.changed({KEY: points})
    mission = _flown(planned).summary
    tracks = {name: _track(record, meter) for name, record in trials.items()}
    figures = {n: t.figures(speed) for n, t in {"predicted": predicted, **tracks}.items()}
    furthest = max(found["distance"] or 0 for found in figures.values())
    for name, track in tracks.items():
        flown = trials[name].summary
        figures[name] |= {
            "energy_over_common_distance": track.energy_over(furthest),
            "success": flown["success"],
            "events": [e["message"] for e in flown["events"] if e["kind"] in _WORRYING],
        }
    optimal = figures["optimal"]
    # No flight holds its height exactly, and the default one shows by how much.
    wander = max(figures["default"]["height_loss"], figures["default"]["height_gain"])
    stated = {name: limit or wander for name, limit in settings.stated.items()}
    allowed = {n: getattr(limits, n) + wander for n in ("height_loss", "height_gain")} | stated
    exceeded = [name for name, limit in allowed.items() if optimal[name] > limit]
    failures = [_failure(name, optimal[name], stated[name]) for name in exceeded if name in stated]
    if optimal["time"] is None:
        failures.append("it never reaches the cruise speed")
    summary = {
        "minimize": settings.minimize,
        "speed": speed,
        "success": optimal["success"] and mission["success"] and not failures,
        "failures": failures,
        **figures,
        "common_distance": furthest,
        "exceeded": exceeded,
        "binding": path.binding,
        "mission": {name: mission[name] for name in ("outcome", "success", "failures")},
        "path": {
            **{n: getattr(path, n).tolist() for n in ("time", "airspeed", "height", "pitch")},
            "power": path.power.tolist() if meter.kind else None,
            "commands": {name: values.tolist() for name, values in path.commands.items()},
        },
    }
    return Planned(planned, path, trials, summary)


def _tightened(
    stated: Mapping[str, float], planned: Mapping[str, Any], flown: Mapping[str, Any], steady: float
) -> dict[str, float]:
    """Feedback adds to what is planned, so the next plan leaves that much more room.

    `steady` is the power of the hover or the cruise, below which no plan can stay.
    """
    found = {}
    for figure, limit in stated.items():
        if limit and (excess := flown[figure] - limit) > 0:
            least = (planned[figure] + steady * (figure == "peak_power")) / 2
            found[FLOWN_LIMITS[figure][0]] = max(planned[figure] - 1.2 * excess, least)
    return found


def _failure(figure: str, value: float, limit: float) -> str:
    flown, allowed = (display(each, FLOWN_LIMITS[figure][1]) for each in (value, limit))
    return f"its {figure.replace('_', ' ')} is {flown}, which is past the limit of {allowed}"


def _in_calm_hover(scenario: Scenario) -> Scenario:
    """The nominal vehicle, with no mission or weather, at a height that leaves it room to sink."""
    nominal = scenario.nominal
    north, east, down = above_ground_effect(nominal.vehicle.freed, hover_of(nominal).position)
    data = without_perturbations(scenario.document).data
    data = {name: table for name, table in data.items() if name not in _NOT_IN_TRIALS}
    data["air"] = {name: v for name, v in data.get("air", {}).items() if name not in _WEATHER}
    data["initial"] = {"position": [north, east, min(down, -20.0)]}
    return Scenario(replace(scenario.document, data=data))


def _cruise_speed(scenario: Scenario, settings: Settings, schedule: TrimSchedule) -> float:
    """By default, that of the mission's first leg on the wing."""
    least = schedule.wing.speed
    if settings.speed is not None and settings.speed < least:
        raise InputError(f"the wing carries the vehicle only from {display(least, 'm/s')}", "speed")
    motions = (leg.cruise or leg.route or leg.loiter for leg in scenario.mission)
    named = (motion.airspeed for motion in motions if motion and motion.airspeed)
    return settings.speed or next((v for v in named if v >= least), CRUISE_RATIO * least)


def _limits(
    settings: Settings, speed: float, schedule: TrimSchedule, gains: Mapping[str, float]
) -> Limits:
    gravity = schedule.airframe.gravity
    usual = _HEIGHT_SHARE * speed**2 / (2 * gravity)
    most = _LEAN_SHARE * gravity * math.tan(gains["max_lean"])
    return Limits(
        usual if settings.max_height_loss is None else settings.max_height_loss,
        usual if settings.max_height_gain is None else settings.max_height_gain,
        settings.stall_margin,
        settings.max_power or math.inf,
        settings.max_pitch or _USUAL_PITCH,
        min(settings.max_acceleration or most, most),
        gains["pitch.max_rate"],
        gains["pitch.max_acceleration"],
    )


def _points(path: Path, units: Mapping[str, str]) -> list[dict[str, Any]]:
    """The path as the tables of `control.transition.schedule`."""

    def stated(value: float, unit: str) -> str | float:
        if unit == "rad":
            value, unit = math.degrees(value), "deg"
        return written(round(value, 4) + 0.0, unit)

    own = {"time": "s", "airspeed": "m/s", "climb": "m/s", "pitch": "rad"}
    return [
        {name: stated(getattr(path, name)[i], unit) for name, unit in own.items()}
        | {"commands": {name: stated(path.commands[name][i], units[name]) for name in units}}
        for i in range(len(path.time))
    ]


def _trial(calm: Scenario, speed: float, planned_time: float) -> Record:
    """Leave the hover for this speed. Both trials last long enough for the slower one."""
    gains = flown_law(calm).gains.defaults
    duration = BEGINS + 1.5 * max(planned_time, speed / gains["transition.acceleration"]) + 5
    leg = {"at": BEGINS, "cruise": {"airspeed": speed, "course": 0}}
    return _flown(calm.changed({"mission": [leg], "run.duration": math.ceil(duration)}))


def _flown(scenario: Scenario) -> Record:
    record = record_flight(plan_of(scenario, recorded=True), None, diagnosed=False)
    if record.summary["outcome"] == "interrupted":
        raise KeyboardInterrupt
    return record


@dataclass(frozen=True)
class _Track:
    """From the moment at which the hover is left."""

    time: Array
    airspeed: Array
    height: Array
    pitch: Array
    power: Array | None

    def _total(self, rate: Array) -> Array:
        return running_integral(self.time, rate)

    def figures(self, speed: float) -> dict[str, Any]:
        """Until it has arrived at this speed. They are None if it never does."""
        reached = np.maximum.accumulate(self.airspeed)
        end = float(np.interp(ARRIVED * speed, reached, self.time))
        counts = self.time <= end + _SETTLING
        heights = self.height[counts]

        def at_end(values: Array) -> float | None:
            return (
                float(np.interp(end, self.time, values)) if reached[-1] > ARRIVED * speed else None
            )

        return {
            "time": at_end(self.time),
            "distance": at_end(self._total(self.airspeed)),
            "energy": None if self.power is None else at_end(self._total(self.power)),
            "peak_power": None if self.power is None else self._peak(self._total(self.power)),
            "peak_pitch": float(np.abs(self.pitch[counts]).max()),
            "peak_acceleration": self._peak(self.airspeed),
            "height_loss": float(0 - heights.min()),
            "height_gain": float(heights.max()),
        }

    def _peak(self, total: Array) -> float:
        """Of the rate at which this grows."""
        starts = np.linspace(0, self.time[-1] - _PEAK_TIME, 2000)
        first, last = (np.interp(starts + wait, self.time, total) for wait in (0, _PEAK_TIME))
        return float((last - first).max() / _PEAK_TIME)

    def energy_over(self, distance: float) -> float | None:
        flown = self._total(self.airspeed)
        if self.power is None or flown[-1] < distance:
            return None
        return float(np.interp(distance, flown, self._total(self.power)))


def _track(record: Record, meter: PowerMeter) -> _Track:
    """The power is that of the logged states and commands, so it is known without a motor too."""
    vehicle, rows = record.scenario.vehicle, record["time"] >= BEGINS - 1e-9
    rows[-1] = True
    time, down = record["time"][rows], record["position.down"][rows]
    power = None
    if meter.kind == "electrical":
        power = record["power"][rows]
    elif meter.kind:
        start = vehicle.at_rest(vehicle.neutral)
        x = [record[n][rows] if n in record else np.full(len(time), start[n]) for n in vehicle.x]
        u = [record[f"command.{name}"][rows] for name in vehicle.u]
        power = meter.watts(np.array(x), np.array(u))[0]
    speed, pitch = record["velocity.north"][rows], record["euler.pitch"][rows]
    return _Track(time - time[0], speed, down[0] - down, pitch, power)
