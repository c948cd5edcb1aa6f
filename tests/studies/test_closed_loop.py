"""Analysis is of the loop that flies, whoever wrote its law."""

import math
from typing import Literal

import casadi as ca
import numpy as np
import pytest
from support import CLOSED_FORM, fly

import twinlift
from twinlift.control import Controller
from twinlift.control.design import lqr, operating_points
from twinlift.mechanics.rotation import error_angles, vector
from twinlift.plant.equilibrium import QUATERNION
from twinlift.plant.linear import error_state
from twinlift.sim.flying import Flyer
from twinlift.sim.plan import plan_of
from twinlift.studies.legs import conditions
from twinlift.studies.linearization import analyse, straight_flight
from validation.missions import random_tiltrotor

NED = ("north", "east", "down")
BODY = [f"{v}.{c}" for v in ("position", "velocity") for c in NED]
BODY += ["attitude.roll", "attitude.pitch", "attitude.yaw", "rate.x", "rate.y", "rate.z"]
ALOFT = {"air.wind": [0, 0, 0], "air.turbulence.intensity": 0, "initial.position": [0, 0, -50]}
CRUISE = {"mission": [{"at": 0, "cruise": {"airspeed": 18, "course": 0}}], "run.duration": 30}


class TwoPointLqr(Controller):
    """Full-state feedback about the trims at 0 and 18 m/s. It does not say which trims it holds."""

    kind: Literal["test-two-point-lqr"] = "test-two-point-lqr"
    cruise_sign: float = 1.0
    slews: bool = False

    def design(self, law, vehicle, hover):
        speeds, (low, high) = (0, 18), vehicle.limits
        points = operating_points(vehicle, hover, speeds)
        models = [point.model.reduced(BODY) for point in points]
        Q, R = [0.01] * 6 + [0.3] * 3 + [0.03] * 3, 30 / (high - low) ** 2
        gains = [lqr(model.A, model.B, Q, R, law.period) for model in models]
        # The schedule follows the wanted speed at 3 m/s², from the hover.
        speed = law.state("speed")
        step = 3 * law.period
        law.update(
            speed, speed + ca.fmin(ca.fmax(law.wanted("velocity.north") - speed, -step), step)
        )
        speed = speed if self.slews else law.wanted("velocity.north")
        K = law.schedule("K", speed, speeds, [gains[0], self.cruise_sign * gains[1]])
        trim = law.schedule("trim", speed, speeds, [[*p.trim.commands.values()] for p in points])
        level = law.schedule(
            "q", speed, speeds, [[p.trim.state[n] for n in QUATERNION] for p in points]
        )
        motion = [law.measure(n, NED) - law.wanted(n, NED) for n in ("position", "velocity")]
        angles = error_angles(vector(level), law.measure("attitude", "wxyz"))
        commands = trim - K @ ca.vertcat(*motion, angles, law.measure("rate", "xyz"))
        law.commands = dict(zip(vehicle.commands, ca.vertsplit(commands), strict=True))


class Height(Controller):
    """Holds the height by a proportional loop, with a feed-forward that may be wrong or late."""

    kind: Literal["test-height"] = "test-height"
    share: float = 1.0
    soft_start: bool = False
    most: float = 80.0

    def design(self, law, vehicle, hover):
        too_low = law.measure("position.down") - law.wanted("position.down")
        share = self.share * (ca.fmin(law.time / 5, 1) if self.soft_start else 1)
        upward = share * vehicle.gravity + 2 * too_low + 2.5 * law.measure("velocity.down")
        used = law.state("impulse")
        law.update(used, used + law.period * upward)
        for side in ("left", "right"):
            law.commands[f"rotors.{side}.thrust"] = ca.fmin(vehicle.mass * upward / 2, self.most)


def own_law(sign, slews=False):
    control = {"kind": "test-two-point-lqr", "cruise_sign": sign, "slews": slews}
    return twinlift.load("tiltrotor-ideal", ALOFT | CRUISE | {"control": control})


def test_a_users_law_is_analysed_at_the_tilt_that_it_flies():
    scenario = own_law(1).changed({"initial.velocity": [18, 0, 0], "initial.trim": True})
    model = twinlift.linearize(scenario, 18)
    flight = fly(scenario, {"mission": [{"at": 0, "velocity": [18, 0, 0]}], "run.duration": 3})
    tilt = flight["rotors.left.tilt"]
    assert model.stable and tilt == pytest.approx(math.radians(85), abs=1e-3)
    for commands in (model.trim.commands, twinlift.trim(scenario, 18).commands):
        assert commands["rotors.left.tilt"] == pytest.approx(tilt[-1], abs=1e-3)


@pytest.mark.parametrize("slews", [False, True])
def test_a_law_that_is_unstable_only_in_cruise_is_called_unstable(slews):
    assert not twinlift.check(own_law(1, slews)).failed
    (error,) = (f for f in twinlift.check(own_law(-1, slews)).findings if f.level == "error")
    assert "unstable at mission.0.cruise.airspeed" in error.message
    assert twinlift.linearize(own_law(-1, slews)).stable


def test_the_cruise_is_found_although_the_integrators_start_from_a_hover_in_wind():
    scenario = random_tiltrotor(0).changed({"control.kind": "scheduled-lqr"})
    assert analyse(scenario, conditions(scenario)["at mission.1.cruise.airspeed"]).stable


def test_a_route_that_gives_no_airspeed_is_judged_on_the_wing():
    route = {"mission": [{"route": {"points": [[900, 0, -50]]}}]}
    flying = conditions(twinlift.load("tiltrotor-ideal", ALOFT | route))["at mission.0.route"]
    assert 15 < flying.velocity[0] < 22


@pytest.mark.parametrize("soft_start", [False, True])
def test_a_proportional_law_settles_where_its_error_makes_up_the_missing_thrust(soft_start):
    control = {"kind": "test-height", "share": 0.9, "soft_start": soft_start}
    found = twinlift.linearize(twinlift.load("bicopter", {"control": control})).summary
    assert found["stable"]
    assert found["equilibrium"]["position_error"] == pytest.approx([0, 0, 0.1 * 9.81 / 2])


def test_a_law_that_cannot_hold_the_flight_is_told_so(cli):
    weak = ["--set", "control.kind=test-height", "--set", "control.most=40"]
    checked, linear = cli("check", "bicopter", *weak), cli("linearize", "bicopter", *weak, "--json")
    assert checked.status == 1 and "does not hold the flight in hover" in checked.out
    assert linear.json["stable"] is False and linear.json["problem"]


def test_a_flappers_law_whose_limits_exclude_the_hover_is_told_so():
    control = {"kind": "hover-pid", "frequency_range": ["10 Hz", "20 Hz"]}
    model = twinlift.linearize(twinlift.load("flapper-averaged", {"control": control}))
    assert model.stable is False and "between 10 Hz and 20 Hz" in model.problem


def response_error(scenario, flying, kick, settle=0.0):
    """The worst difference of the linear from the flown response, over the largest of that kind."""
    loop, plan = analyse(scenario, flying).loop, plan_of(scenario)
    vehicle, flights = scenario.vehicle, []
    flyer = Flyer(plan)
    flyer.advance(round(settle / loop.period) * flyer.periods["control"], plan.mission.sample)
    settled = flyer.memory.copy(), flyer.steps
    for size in (0, 1):
        (flyer.memory[:], flyer.steps), rows = settled, []
        for name, step in kick.items():
            flyer[name] = flyer[name][0] + size * step
        for _ in range(30):
            rows.append([flyer[name][0] for name in vehicle.x])
            flyer.advance(10 * flyer.periods["control"], plan.mission.sample)
        flights.append(np.transpose(rows))
    flown = error_state(vehicle).minus(*flights).full()[:12]
    state, step = [kick.get(name, 0) for name in loop.states], np.linalg.matrix_power(loop.A, 10)
    linear = np.transpose([state] + [state := step @ state for _ in range(29)])[:12]
    errors, sizes = (np.abs(x).reshape(4, -1).max(axis=1) for x in (linear - flown, flown))
    return (errors / sizes).max()


KICK = {f"velocity.{c}": 2e-3 for c in NED} | {f"rate.{c}": 2e-3 for c in "xyz"}


@pytest.mark.parametrize("kind", ["cascade", "indi", "scheduled-lqr"])
def test_the_linear_loop_predicts_a_small_disturbance_to_two_per_cent(kind):
    for name, changes in (
        ("bicopter", {"mission": [{"at": 0, "velocity": [6, 0, 0]}]}),
        ("tiltrotor-ideal", ALOFT | CRUISE),
    ):
        scenario = twinlift.load(name, changes | {"control.kind": kind, "run.duration": 150})
        scenario = scenario.changed({"mission.0.at": 40})
        for flying, settle in zip(conditions(scenario).values(), (30, 140), strict=True):
            error = response_error(scenario, flying, KICK, settle)
            print(f"{kind}, {name} at {flying.velocity[0]:g} m/s: {error:.2%}")
            assert error < 0.02


def beat_by_beat(scenario, kick, settle, beats=40):
    """The state at the end of each beat, after a kick at the end of one."""
    flyer, rows = Flyer(plan := plan_of(scenario)), []
    flyer.advance(round(settle / plan.timing.step), plan.mission.sample)
    names = ["time", *scenario.vehicle.x]
    slots, phase = flyer.tick.memory.indices(names), names.index("wingbeat.phase")
    now = flyer.memory[0, slots]
    while len(rows) <= beats:
        flyer.advance(1, plan.mission.sample)
        before, now = now, flyer.memory[0, slots]
        if now[phase] < before[phase]:
            late = now[phase] / (now[phase] + math.tau - before[phase])
            if rows or late < 0.2:  # The kick can only come at a step.
                rows.append(now + late * (before - now))
            for name, step in kick.items() if len(rows) == 1 else ():
                flyer[name] = flyer[name][0] + step
    return np.transpose(rows[1:])


@pytest.mark.parametrize(
    ("kind", "speed"), [("wingbeat-lqr", 0), ("hover-pid", 0), ("hover-pid", 0.2)]
)
def test_so_does_that_of_a_law_that_acts_once_a_beat_to_two_per_cent(kind, speed):
    line = [{"at": 0, "waypoints": {"points": [[100, 0, -1]], "speed": speed}}] if speed else []
    start = {"initial.position": [0, 0, -1], "run.duration": 40}
    scenario = twinlift.load("flapper-averaged", start | {"control.kind": kind, "mission": line})
    kicks = [{f"velocity.{c}": size for c in NED} for size in (-0.005, 0.005)]
    flights = [beat_by_beat(scenario, kick, settle=30) for kick in kicks]
    flown = error_state(scenario.vehicle).minus(*(rows[1:] for rows in flights)).full()[:12]
    flown[0] -= speed * (flights[1][0] - flights[0][0])
    loop = analyse(scenario, straight_flight(scenario, speed)).loop
    state = [2 * kicks[1].get(name, 0) for name in loop.states]
    linear = np.transpose([state := loop.A @ state for _ in flown.T])[:12]
    errors, sizes = (np.abs(x).reshape(4, -1).max(axis=1) for x in (linear - flown, flown))
    print(f"{kind} at {speed} m/s: {(errors / sizes).max():.2%}")
    assert (errors / sizes).max() < 0.02


def test_hold_chooses_a_path_through_the_corridor(cli):
    tilts = ["tiltrotor-ideal", "--set", "air.wind=[0,0,0]", "--speed", 14, "--json", "--hold"]
    trim = cli("trim", *tilts, "rotors.*.tilt=60 deg").json
    model = cli("linearize", *tilts, "rotors.*.tilt=60 deg").json
    for side in ("left", "right"):
        assert trim["commands"][f"rotors.{side}.tilt"] == pytest.approx(math.radians(60))
    assert model["commands"] == trim["commands"] and model["stable"] is None
    assert cli("trim", *tilts, "pitch=3 deg").json["attitude"]["pitch"] == pytest.approx(
        0.05236, 1e-4
    )


@pytest.mark.parametrize(
    ("hold", "status", "message"),
    [
        ("rotors.left.tlit=0", 2, "Did you mean 'rotors.left.tilt'"),
        ("rotors.*.tilt=100 deg", 2, "at most 90"),
        ("pitch=3 kg", 2, "--hold pitch"),
        ("pitch", 2, "KEY=VALUE"),
        ("pitch=20 deg", 1, "no trim with the values that are held"),
    ],
)
def test_a_bad_hold_is_explained(cli, hold, status, message):
    result = cli("trim", "bicopter", "--hold", hold)
    assert result.status == status and message in result.err


def test_a_flappers_beat_means_follow_from_its_motion():
    model = twinlift.linearize(twinlift.load("flapper", CLOSED_FORM))
    means, rows = model.means, [model.states.index(f"position.{c}") for c in NED]
    # The mean velocity is the distance that is flown in the beat, over its length.
    velocity = means.C[[means.outputs.index(f"velocity.{c}") for c in NED]]
    assert velocity * model.model.period == pytest.approx((model.A - model.C)[rows], abs=2e-4)
    assert means.C[:6, :6] == pytest.approx(np.eye(6), abs=0.05)
    assert model.summary["beat_means"]["outputs"] == model.states[:12]
