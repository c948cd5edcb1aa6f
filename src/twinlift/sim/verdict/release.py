"""The legs of a mission that release a payload."""

from dataclasses import dataclass

import casadi as ca

from twinlift.assembly.payloads import Payloads
from twinlift.control.guidance.failsafe import Action
from twinlift.errors import InputError, suggestion
from twinlift.kernel.block import Block, Rate
from twinlift.scenario.mission.legs import is_timetable
from twinlift.scenario.scenario import Scenario
from twinlift.sim.tick import Tick
from twinlift.sim.verdict.progress import failsafes


@dataclass(frozen=True)
class Releases:
    """An observer that lets each payload go as its leg begins, unless a failsafe has taken over."""

    legs: tuple[tuple[int, str, float | None], ...]
    """Each leg's number, its payload, and its time if the whole mission is a timetable."""

    @staticmethod
    def of(scenario: Scenario) -> "Releases":
        timed, legs = is_timetable(scenario.mission), []
        names = [key.partition(".")[2] for key in scenario.parts if key.startswith("payloads.")]
        for number, leg in enumerate(scenario.mission):
            if leg.release is None:
                continue
            if leg.release not in names:
                cause = f"there is no [payloads.{leg.release}]. {suggestion(leg.release, names)}"
                raise InputError(cause, f"mission.{number}.release")
            legs.append((number, f"payloads.{leg.release}", leg.at if timed else None))
        return Releases(tuple(legs))

    def __call__(self, tick: Tick) -> Block:
        block, payloads = Block("release", Rate.CONTROL), tick.vehicle.shared(Payloads)
        given_up = sum(action > Action.CONTINUE.value for _, action in failsafes(tick))
        time = tick.vehicle.time
        let_go = {name: payloads[name].let_go for _, name, _ in self.legs}
        for number, name, at in self.legs:
            if at is None and "leg" not in tick.guided:
                cause = f"no guidance of ours tells when it begins. Use {name}.release_at"
                raise InputError(cause, f"mission.{number}.release")
            begun = tick.guided["leg"] == number if at is None else time > at - tick.step / 2
            let_go[name] = ca.logic_or(let_go[name], ca.logic_and(begun, given_up == 0))
            block.update(payloads[name].let_go, let_go[name])
        return block
