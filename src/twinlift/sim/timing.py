"""The step of a flight, and how many steps lie between the things that recur."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

from twinlift.assembly.clock import Clock
from twinlift.errors import InputError
from twinlift.plant.beat import steps_per_beat
from twinlift.plant.stepping import step_bounds
from twinlift.plant.vehicle import Values, Vehicle
from twinlift.scenario.scenario import Scenario

MOST_STEPS = 10**11
_LOG_RATE, _ROWS_PER_BEAT = 100.0, 40
_AFFORDABLE_STEP = 1e-5
"""A flight at this step is quick however long its beat lasts, as on a slow rig in oil."""


@dataclass(frozen=True)
class Timing:
    step: float
    steps: int
    periods: Mapping[str, int]
    """In steps: of `control`, `log` and each of the vehicle's clocks."""
    uneven: Mapping[str, float]
    """The true periods of the clocks that tick between steps, which have 1 in `periods`."""

    @property
    def control_period(self) -> float:
        return self.step * self.periods["control"]

    @property
    def most_rows(self) -> int:
        """Of the log, with its first and its last."""
        return self.steps // self.periods["log"] + 2


def timing_of(
    scenario: Scenario,
    start: Values,
    commands: Sequence[Values],
    any_command: bool,
    share: float = 1.0,
) -> Timing:
    """A step that is accurate at the given commands and, with `any_command`, safe at all.

    An engine whose integrator is weaker than RK4 takes only a `share` of each bound.
    """
    vehicle, run = scenario.vehicle, scenario.run

    def settled(command_sets: Sequence[Values]) -> list[tuple[Values, Values]]:
        limited = [vehicle.within_limits(values) for values in command_sets]
        return [(start, limited[0]), *((vehicle.at_rest(u), u) for u in limited)]

    points = settled(commands)
    longest, accurate = step_bounds(vehicle, points)
    if any_command:
        extremes = settled([vehicle.u.unpack(end) for end in vehicle.limits])
        longest, _ = step_bounds(vehicle, [*points, *extremes])
    if run.step and longest.scale and run.step > share * longest.seconds * (1 + 1e-9):
        raise InputError(
            f"{run.step:g} s is too long for {longest.scale.what} ({longest.scale.key}), which "
            f"allows {share * longest.seconds:.3g} s at most. Leave it out to get an accurate step",
            "run.step",
        )

    if accurate.seconds < _AFFORDABLE_STEP and vehicle.periodic:
        steps_per_beat(vehicle)  # Refuses too many, which come from a slip of unit.

    exact = {clock.name: clock.rate for clock in vehicle.clocks}
    loose = {"control": scenario.control.rate, "log": run.log_rate or _log_rate(vehicle, points)}
    # A given step is kept unless a rate that the user relies on needs a shorter one.
    control = scenario.control
    if control.closed_loop or "rate" in control.model_fields_set or not run.step:
        exact["control"] = loose.pop("control")
    if run.log_rate:
        exact["log"] = loose.pop("log")
    step = _dividing(run.step or share * min(accurate.seconds, longest.seconds), exact)

    steps = max(1, math.ceil(run.duration / step * (1 - 1e-12)))
    if steps > MOST_STEPS:
        cause = f"at a step of {step:.3g} s this is past the limit of {MOST_STEPS:.0e} steps"
        raise InputError(cause, "run.duration")
    periods = {name: max(1, round(1 / (rate * step))) for name, rate in exact.items()}
    periods |= {name: max(1, math.floor(1 / (rate * step) + 1e-6)) for name, rate in loose.items()}
    whole, uneven = clock_periods(vehicle.clocks, step)
    return Timing(step, steps, periods | whole, uneven)


def clock_periods(clocks: Sequence[Clock], step: float) -> tuple[dict[str, int], dict[str, float]]:
    """The clocks' share of `Timing.periods`, and `Timing.uneven`. None ticks twice in a step."""
    whole, uneven = {}, {}
    for clock in clocks:
        period = max(1, 1 / (clock.rate * step))
        whole[clock.name] = round(period)
        if clock.updates and not math.isclose(period, round(period), rel_tol=1e-8):
            whole[clock.name], uneven[clock.name] = 1, period
    return whole, uneven


def _log_rate(vehicle: Vehicle, points: Sequence[tuple[Values, Values]]) -> float:
    if vehicle.phase is None:
        return _LOG_RATE
    turning = vehicle.function(vehicle.states[vehicle.phase.name()].derivative)
    fastest = max(float(turning(vehicle.x.pack(x), vehicle.u.pack(u))) for x, u in points)
    return max(_LOG_RATE, _ROWS_PER_BEAT * fastest / math.tau)


def _dividing(most: float, rates: Mapping[str, float]) -> float:
    """The longest step up to `most` that divides every period.

    A period that would take a step ten times shorter is left out. The controller's never is.
    """
    periods = [Fraction(1 / rate) for rate in sorted(rates.values(), reverse=True)]
    if not periods:
        return most
    if "control" in rates:
        periods.insert(0, Fraction(1 / rates["control"]))
    most, common = min(most, float(min(periods))), periods[0]
    for period in periods[1:]:
        ratio = (period / common).limit_denominator(1000)
        if abs(ratio * common - period) < 1e-9 * period and common / ratio.denominator >= most / 10:
            common /= ratio.denominator
    return float(common / math.ceil(common / most * (1 - 1e-9)))
