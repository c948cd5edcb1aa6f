"""The blocks that judge and measure a scenario, alike in a flight, a sweep and an environment."""

from collections.abc import Callable

from twinlift.errors import InputError
from twinlift.kernel.block import Block, Rate
from twinlift.scenario.scenario import Scenario
from twinlift.scenario.start import Start
from twinlift.sim.tick import Tick
from twinlift.sim.verdict.implied import ImpliedRequirements
from twinlift.sim.verdict.limits import Scale
from twinlift.sim.verdict.metrics import UserMetrics, settles_to_last_value, slices
from twinlift.sim.verdict.release import Releases
from twinlift.sim.verdict.stated import StatedRequirements


def judges(
    scenario: Scenario, start: Start, guided: bool, rate: Rate = Rate.MONITOR
) -> tuple[Callable[[Tick], Block], ...]:
    """A vehicle is `guided` if a controller or a policy tries to follow its mission.

    The block that releases payloads is among them, since it follows the mission as they do.
    """
    metrics, duration = scenario.metrics, scenario.run.duration
    windows = {f"require.{i}": stated.between for i, stated in enumerate(scenario.requirements)}
    windows |= {f"metrics.{name}": metric.between for name, metric in metrics.items()}
    for at, between in windows.items():
        if between and between[0] > duration:
            cause = "it begins after run.duration, so it would never be judged"
            raise InputError(cause, f"{at}.between")
    scale = Scale.of(scenario, start) if guided and scenario.vehicle.floating else None
    observers: list[Callable[[Tick], Block]] = [ImpliedRequirements(scenario.bounds, scale, rate)]
    if (releases := Releases.of(scenario)).legs:
        observers.append(releases)
    if metrics:
        control = scenario.control
        observers.append(UserMetrics(metrics, control.rate if control.closed_loop else 0.0))
    if any(map(settles_to_last_value, metrics.values())):
        observers.append(slices)
    if scenario.requirements:
        ends = {
            n: min(m.between[1], duration) if m.between else duration for n, m in metrics.items()
        }
        observers.append(StatedRequirements(scenario.requirements, ends))
    return tuple(observers)
