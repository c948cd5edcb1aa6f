"""The unsteady model against exact theory, the fixed wing, and the conservation of energy."""

import math

import casadi as ca
import numpy as np
import pytest
from parts.wing.rig import UNSTEADY, at, feathered, free, halved, means, moving, similar, stand
from pytest import approx
from scipy.special import hankel2

import twinlift
from twinlift.aero import unsteady
from twinlift.aero.planform import Planform
from twinlift.aero.quasi_steady import Flow
from twinlift.parts.surface.section import _PROFILE_DRAG_RISE
from validation import data_sets

WING = {"aero": UNSTEADY}
BODY = {"mass": 1, "inertia": [1, 1, 1], "fixed": True}


def in_a_stream(wing, frequency, duration, alpha=0.0, pair=False, **tables):
    """A level wing of unit chord, in a nearly inviscid stream of unit speed and density."""
    still = {"kind": "prescribed", "sines": [0]}
    left = {"position": [0, -1e-6, 0], "mass": 1, "stroke_plane": "90 deg"}
    left |= {"stroke": still, "feather": still} | WING | wing
    wind = [-math.cos(alpha), 0, -math.sin(alpha)]
    return twinlift.simulate(
        {
            "body": BODY,
            "air": {"density": 1, "viscosity": 1e-16, "wind": wind},
            "wingbeat": {"range": [0, frequency]},
            "wings": {"left": left} | ({"right": {"mirror": "left"}} if pair else {}),
            "control": {"rate": 20, "commands": {"wingbeat": {"frequency": frequency}}},
            "initial": {"position": [0, 0, -1e6]},
            "run": {"duration": duration, "log_rate": 20},
            **tables,
        }
    )


@pytest.mark.parametrize("k", [0.05, 0.1, 0.2, 0.5, 1.0])
@pytest.mark.parametrize(("plunge", "pitch"), [(0.01, 0), (0, 0.01)])
def test_a_long_wing_has_theodorsens_lift_and_garricks_thrust(k, plunge, pitch):
    """Plunge is downward and pitch is nose up about the quarter chord, both as the sine of ωt."""
    b, a, omega, length, radius = 0.5, -0.5, 2 * k, 400, 1e5
    wing = {"length": length, "chord": 1, "feather_axis": 0.25, "root_offset": radius}
    wing["stroke"] = {"kind": "prescribed", "sines": [f"{plunge / (radius + length / 2)} rad"]}
    wing["feather"] = {"kind": "prescribed", "sines": [f"{-pitch} rad"]}
    period = math.tau / omega
    flight = in_a_stream(wing, 1 / period, 20 * period)

    s, C = 1j * omega, hankel2(1, k) / (hankel2(1, k) + 1j * hankel2(0, k))
    downwash = s * plunge + pitch + b * (0.5 - a) * s * pitch
    lift = math.pi * b**2 * s * (s * plunge + pitch - b * a * s * pitch)
    lift += math.tau * b * C * downwash
    suction = math.pi * b * abs(C * downwash - b * s * pitch / 2) ** 2
    thrust = suction - (lift * pitch).real / 2

    late = slice(len(flight["time"]) // 2, -1)
    phase = flight["wingbeat.phase"][late]
    basis = np.column_stack([np.sin(phase), np.cos(phase)])
    found = complex(*np.linalg.lstsq(basis, flight["lift"][late] / length)[0])
    assert found == approx(lift, rel=0.05)
    # Pitching gives a drag of up to 0.26 pitch², which passes through zero near k = 1.
    wanted = approx(thrust, abs=0.05 * max(abs(thrust), 0.26 * pitch**2 / 4))
    assert flight.summary["mean_stand.force.x"] / length == wanted


@pytest.mark.parametrize(("length", "taper"), [(1.5, 1), (6, 1), (3, 0.4)])
def test_a_glide_has_the_lift_slope_and_induced_drag_of_the_fixed_wing(length, taper):
    alpha, root = 0.05, 2 / (1 + taper)
    edges = [(0, root / 4), (length, root * taper / 4)]
    outline = [[r, x] for r, x in edges] + [[r, -3 * x] for r, x in edges[::-1]]
    gliding = in_a_stream({"outline": {"points": outline}}, 0.05, 200, alpha, pair=True)
    surface = {"position": [0, 0, 0], "span": 2 * length, "chord": 1, "taper": taper, "drag": 0}
    fixed = in_a_stream({}, 0.05, 1, alpha, wings={}, surfaces={"wing": surface})

    def lift_and_drag(flight):
        forward, down = (flight.summary["final"][f"aero.force.{c}"] for c in ("north", "down"))
        cos, sin = math.cos(alpha), math.sin(alpha)
        return forward * sin - down * cos, -forward * cos - down * sin

    lift, drag = lift_and_drag(fixed)
    induced = drag - _PROFILE_DRAG_RISE * lift**2 / length
    assert lift_and_drag(gliding) == approx((lift, induced), rel=0.1)


@pytest.mark.parametrize("seed", data_sets.UNSEEN_SEEDS[:2])
def test_a_wing_that_was_in_no_fit_follows_its_navier_stokes_flow(seed):
    (case,) = data_sets.random_wings(UNSTEADY, [seed])
    force, power, trace = (score.value for score in case.score(data_sets.flown(case.scenario)))
    assert abs(force) < 0.2 and abs(power) < 0.2 and trace > 0.85


def test_the_air_never_gives_a_wing_more_energy_than_it_has_stored():
    """At any instant of any motion, the work on the air covers the growth of the stored energy."""
    planform = Planform.of_chords(3.0, 1.0, lambda r: 1.2 - r, axis=0.3)
    wing, C = unsteady.Geometry.of(planform, 4, 2.0), unsteady.Constants()
    motion, wake, viscosity = ca.SX.sym("motion", 5), ca.SX.sym("wake", 9), ca.SX.sym("viscosity")
    flow = Flow(*ca.vertsplit(motion), 1e-9)
    strips = unsteady.loads(wing, flow, ca.SX(4, 2), wake, viscosity, C)
    speeds = ca.vertcat(flow.n0, flow.n1, -flow.pitch_rate, flow.c0, flow.c1)
    work = ca.dot(speeds, ca.vertcat(*strips.load)) - flow.pitch_rate * strips.damping
    slope = math.pi * wing.area * wing.chord / (1 + wing.chord[-1] / 6)
    masses = [wing.apparent_mass / 9, *(slope * A / (2 * b) for A, b in unsteady.WAGNER)]
    loss = work - ca.dot(ca.vertcat(*masses) * wake, strips.wake_rates)
    rng, count = np.random.default_rng(0), 20_000
    states = rng.normal(size=(14, count)) * 10 ** rng.uniform(-2, 0, (14, count))
    function = ca.Function("loss", [motion, wake, viscosity], [loss])
    assert function(states[:5], states[5:], 10 ** rng.uniform(-12, 0, (1, count))).full().min() > 0


@pytest.mark.parametrize("seed", range(4))
def test_no_beat_gains_energy_from_still_air(seed):
    rng = np.random.default_rng(seed)

    def series(size):
        cosines, sines = ([f"{a} rad" for a in rng.normal(0, size, 2)] for _ in range(2))
        return {"kind": "prescribed", "cosines": cosines, "sines": sines}

    angles = {"stroke": series(0.5), "feather": series(0.7), "deviation": series(0.2)}
    assert means(stand(WING | angles))[1] > 0


@pytest.mark.parametrize(("phase", "frequency"), [(0, 0), (math.pi / 2, 30)])
def test_loads_and_derivatives_are_finite_at_rest_and_at_reversal(phase, frequency):
    vehicle = free(WING, **{"wingbeat.range": [0, 55]}).vehicle
    commands = vehicle.within_limits({"wingbeat.frequency": frequency})
    state = vehicle.at_rest(commands) | {"wingbeat.phase": phase}
    both = ca.horzcat(vehicle.x_dot, ca.jacobian(vehicle.x_dot, vehicle.x.symbols))
    assert np.isfinite(vehicle.value(both, state, commands)).all()


def test_the_damping_of_a_flip_is_that_of_a_plate_and_can_be_limited():
    """About its leading edge, a plate with a drag coefficient of 2 takes ρ R c⁴ θ̇² / 4."""
    flipping = feathered(0, 300.0) | {"wingbeat.phase": math.pi / 2}
    whole, limited = (
        at(stand({"aero": UNSTEADY | limit}), flipping)["wings.left.damping_moment"]
        for limit in ({}, {"max_damping_torque": 1e-5})
    )
    assert (whole, limited) == approx((-1.225 * 0.07 * 0.02**4 * 300**2 / 4, -1e-5))


def test_a_wing_lifts_alike_whichever_edge_leads():
    scenario = free(WING | {"feather_axis": 0.5}, **{"wingbeat.range": [0, 55]})
    ahead, astern = (
        at(scenario, feathered(math.pi / 2) | moving((speed, 0, 0.3)), 0)[
            "wings.left.force_circulation"
        ]
        for speed in (5, -5)
    )
    assert ahead == approx(astern) and abs(ahead) > 1e-3


@pytest.mark.parametrize("wing", [{}, {"mass": "3 mg"}])
@pytest.mark.parametrize("frequency", [20, 40])
def test_the_default_step_gives_the_converged_lift(wing, frequency):
    scenario = stand(WING | wing, **{"control.commands.wingbeat.frequency": frequency})
    assert means(scenario)[0] == approx(means(halved(halved(scenario)))[0], rel=0.005)


def test_the_lift_of_a_wing_with_a_round_tip_converges_with_more_strips():
    wing = {"outline": {"kind": "beta", "centroid": 0.5}, "chord": "35 mm"}
    few, many = (means(stand(wing | {"aero": UNSTEADY | {"count": n}}))[0] for n in (8, 20))
    assert few == approx(many, rel=0.02)


def test_similar_wings_of_3_mm_and_1_m_give_similar_results():
    sizes = [(0.003, 200), (1.0, 2)]
    cases = [similar(size, f, WING | {"position": [0, -size / 5, 0]}) for size, f in sizes]
    tiny, huge = (np.array(means(scenario)) / scales for scenario, *scales in cases)
    assert tiny == approx(huge, rel=5e-3)


def test_the_flapper_flies_its_square_in_at_most_110_steps_a_beat():
    flight = twinlift.simulate("flapper")
    assert flight.summary["success"] and not flight.summary["notices"]
    assert flight.summary["step"] * flight["wingbeat.frequency"][-1] > 1 / 110


def test_a_hover_drives_the_air_down_at_about_the_speed_of_momentum_theory():
    flight = twinlift.simulate(stand(WING))
    ideal = math.sqrt(flight.summary["mean_lift"] / (2 * 1.225 * 3.0 * 0.07**2))
    felt = flight["wings.left.inflow.z"][-400:].mean()
    assert felt == approx(ideal, rel=0.2)


def test_the_lift_in_hover_grows_with_the_reynolds_number_as_in_revolving_wings():
    """Lee et al. (2016) give C_L in proportion to 1.966 - 3.94 Re^-0.429."""
    speed = 2 * 3.0 * 30 * 0.07 / math.sqrt(3)
    low, high = (means(stand(WING, **{"air.viscosity": speed * 0.02 / n}))[0] for n in (100, 1000))
    assert high / low == approx((1.966 - 3.94 * 1000**-0.429) / (1.966 - 3.94 * 100**-0.429), 0.1)


def test_wings_that_share_their_air_each_lift_less():
    second = {"mirror": "right", "phase": "180 deg"}
    pair, three = stand(WING), stand(WING, **{"wings.second": second})
    assert 1.1 < means(three)[0] / means(pair)[0] < 1.45


def test_a_tail_feels_the_downwash():
    wing, tail = {"length": 3, "chord": 1}, {"position": [-8, 0, -0.3], "span": 1, "chord": 0.4}
    lifts = []
    for aero in ({}, {"read_only": True}):
        flight = in_a_stream(
            wing | {"aero": UNSTEADY | aero}, 0.05, 200, 0.05, True, surfaces={"tail": tail}
        )
        final = flight.summary["final"]
        lifts.append(-final["aero.force.down"] - (not aero) * final["lift"])
    assert 1 - lifts[0] / lifts[1] == approx(2 * 4.2 / (math.pi * 6), rel=0.15)


@pytest.mark.parametrize(
    ("wing", "others", "said"),
    [
        ({}, {}, []),
        ({}, {"air.viscosity": 0.01}, ["the Reynolds number was below 50"]),
        ({}, {"air.viscosity": 1e-6}, ["the Reynolds number was above 25,000"]),
        ({"chord": "5 mm"}, {}, ["the aspect ratio was above 8"]),
        (
            {"stroke.amplitude": "5 deg"},
            {"air.wind": [-8, 0, 0]},
            ["the advance ratio was above 3"],
        ),
    ],
)
def test_the_summary_says_when_a_flight_is_outside_the_checked_range(wing, others, said):
    notices = twinlift.simulate(stand(WING | wing, **others)).summary["notices"]
    assert [n["message"].partition(", ")[0] for n in notices if "left" in n["key"]] == said
