"""Rotors in any flow. Expected values are from momentum theory and classical blade theory."""

import math

import casadi as ca
import numpy as np
import pytest
from parts.craft import (
    BOLTED,
    LAG,
    MOTOR,
    PROPELLER,
    at,
    commanding,
    evaluated,
    flown,
    moving,
    scenario,
    wrench,
)
from pytest import approx

from twinlift import InputError
from twinlift.aero.wake import Wake
from twinlift.kernel import evaluate
from validation.rotors import SERVO, Tunnel

RHO, RADIUS, SPEED = 1.225, 1.0, 100.0
AREA, SOLIDITY = math.pi * RADIUS**2, 3 * 0.07 / math.pi
PITCHES = dict.fromkeys(Tunnel.PITCHES, SERVO)
HELD = {"position": [0, 0, 0], "spin": "ccw", "speed": "100 rad/s"}


@pytest.fixture(scope="module")
def plain_blades(tmp_path_factory):
    file = tmp_path_factory.mktemp("blade") / "plain.csv"
    file.write_text("r/R,c/R,twist (deg)\n0.15,0.07,8\n1,0.07,8\n")
    return {"geometry": str(file), "blades": 3, "diameter": 2.0, "airfoil": "naca0012"}


@pytest.fixture(scope="module", params=["geometry", "table"])
def tunnel(request, plain_blades):
    return Tunnel(plain_blades if request.param == "geometry" else {"diameter": 2.0}, **PITCHES)


@pytest.fixture(scope="module")
def gimballed(plain_blades):
    return Tunnel(plain_blades | {"inertia": 0.3}, hub={}, **PITCHES)


def hover_induced(thrust):
    return math.sqrt(thrust / (2 * RHO * AREA))


@pytest.mark.parametrize(
    ("climb", "edgewise", "induced"), [(0, 0, 1), (1, 0, 0.618), (0, 1, 0.786)]
)
def test_the_induced_velocity_is_that_of_momentum_theory(tunnel, climb, edgewise, induced):
    thrust = tunnel(SPEED)["thrust"]
    v_h = hover_induced(thrust)
    loads = tunnel.pitched_for("thrust", thrust, -0.1, SPEED, climb * v_h, edgewise * v_h)
    assert loads["induced_velocity"] / v_h == approx(induced, abs=0.002)


@pytest.mark.parametrize("descent", [0.8, 1.5])
def test_descent_through_the_vortex_ring_takes_about_the_power_of_hover(tunnel, descent):
    hover = tunnel(SPEED)
    flow = SPEED, -descent * hover_induced(hover["thrust"])
    power = tunnel.pitched_for("thrust", hover["thrust"], -0.1, *flow)["torque"] / hover["torque"]
    assert power == approx(1, abs=0.1)


def test_edgewise_flow_adds_thrust_and_drag_and_lifts_the_front_and_the_advancing_side(tunnel):
    loads = tunnel(SPEED, 0, 15)
    assert loads["thrust"] > 1.1 * tunnel(SPEED)["thrust"]
    assert loads["force.x"] < 0 < loads["moment.y"]
    assert loads["moment.x"] < 0  # It turns anticlockwise, so its right side advances.


def test_a_propeller_in_yaw_has_the_side_force_of_ribners_formula(tmp_path):
    """NACA Report 820, without a spinner. Its blades have a constant geometric pitch."""
    station = np.linspace(0.2, 1, 17)
    angle, airspeed = np.arctan(0.45 / station), 40
    rows = "".join(f"{r},0.12,{np.degrees(a)}\n" for r, a in zip(station, angle, strict=True))
    (file := tmp_path / "steep.csv").write_text(f"r/R,c/R,twist (deg)\n{rows}")
    tunnel = Tunnel({"geometry": str(file), "blades": 3, "diameter": 2, "airfoil": "naca0009"})
    index = 4 * 3 * 0.12 / (6 * math.pi) * 0.75 * 0.95 * math.tau * 0.8 * np.sin(angle).mean()
    per_radian = index / (1 + 0.4 * index) * 0.5 * RHO * airspeed**2 * AREA
    assert -tunnel(SPEED, airspeed, 0.4)["force.x"] == approx(0.01 * per_radian, rel=0.15)


def test_a_rigid_hub_damps_roll_and_pitch(tunnel):
    assert tunnel(SPEED, x=1)["moment.x"] == approx(tunnel(SPEED, y=1)["moment.y"])
    classical = -RHO * AREA * RADIUS**3 * SPEED * SOLIDITY * 5.7 / 16
    assert 0.4 < tunnel(SPEED, x=1)["moment.x"] / classical < 1.2  # Its own inflow takes a part.


def test_no_flow_makes_a_rotor_give_more_work_than_it_takes(tunnel):
    for speed, climb, edgewise, pitch in np.random.default_rng(1).uniform(-1, 1, (150, 4)):
        flow = 150 * speed**2, 60 * climb**3, 60 * edgewise**3
        loads = tunnel(*flow, collective=0.3 * pitch)
        given = loads["thrust"] * flow[1] + loads["force.x"] * flow[2]
        assert given <= loads["torque"] * flow[0] + 1e-6, (flow, pitch)


def test_nor_does_cyclic_pitch_on_a_gimbal_in_a_fast_oblique_flow(gimballed):
    for climb, edgewise, pitch, cyclic in np.random.default_rng(2).uniform(-1, 1, (100, 4)):
        flow = 150, 50 + 20 * climb, 35 * edgewise
        collective = math.atan(flow[1] / 105) - 0.14 + 0.1 * pitch
        loads = gimballed(*flow, collective=collective, cyclic=0.18 * cyclic)
        given = loads["thrust"] * flow[1] + loads["force.x"] * flow[2]
        assert given <= loads["torque"] * flow[0], (flow, collective, cyclic)


@pytest.mark.parametrize("speed", [0, 5, SPEED])
def test_loads_and_their_derivatives_are_continuous_in_every_direction(tunnel, speed):
    """A jump keeps its size as the steps shrink. A continuous change shrinks with them."""
    vehicle = tunnel.vehicle
    names = ["velocity.north", "velocity.down", "rotors.a.speed", "rotors.a.lagging_inflow"]
    loads = vehicle.wrench(vehicle.loads)
    slopes = ca.jacobian(loads, ca.vertcat(*(vehicle.states[name].symbol for name in names)))
    function = vehicle.function(ca.densify(ca.vertcat(loads, ca.vec(slopes))))

    def greatest_step(count):
        angle = np.linspace(0, math.tau, count + 1)
        x = np.tile(vehicle.x.pack({"attitude.w": 1, "rotors.a.speed": speed})[:, None], count + 1)
        x[vehicle.x.indices(names[:2])] = 12 * np.cos(angle), 12 * np.sin(angle)
        values = function.map(count + 1)(x, np.zeros(len(vehicle.u))).full()
        assert np.isfinite(values).all()
        return np.abs(np.diff(values)).max(axis=1), np.abs(values).max()

    (coarse, size), (fine, _) = greatest_step(400), greatest_step(1600)
    assert (fine <= 0.6 * coarse + 1e-4 * size).all()


def test_a_stopped_rotor_in_still_air_has_no_load_and_finite_derivatives(tunnel, gimballed):
    for vehicle in (tunnel.vehicle, gimballed.vehicle):
        stopped = {"rotors.a.speed": 0, "rotors.a.lagging_inflow": 0}
        assert evaluated(vehicle, vehicle.wrench(vehicle.loads), stopped) == approx(0, abs=1e-5)
        slopes = ca.jacobian(vehicle.x_dot, vehicle.x.symbols)
        assert np.isfinite(evaluated(vehicle, slopes, stopped)).all()


def test_a_gimbal_follows_the_cyclic_pitch_and_passes_no_moment(gimballed):
    loads = gimballed(SPEED, cyclic=0.03, lateral_cyclic=-0.02)
    assert [loads["flapping.forward"], loads["flapping.right"]] == approx([0.03, -0.02], rel=0.01)
    assert loads["force.x"] == approx(0.03 * loads["thrust"], rel=0.01)
    assert abs(loads["moment.y"]) < 1e-3 * loads["thrust"] * RADIUS


def test_a_gimbal_flaps_back_in_forward_flight_as_classical_theory_says(gimballed):
    loads, advance = gimballed(SPEED, 0, 20), 0.2
    inflow = loads["induced_velocity"] / SPEED
    classical = 2 * advance * (4 / 3 * math.radians(8) - inflow) / (1 - advance**2 / 2)
    assert -loads["flapping.forward"] == approx(classical, rel=0.15)


def test_a_hub_spring_passes_its_stiffness_times_the_flapping(plain_blades):
    loads = Tunnel(plain_blades, hub={"stiffness": 200}, **PITCHES)(SPEED, cyclic=0.03)
    assert loads["moment.y"] == approx(-200 * loads["flapping.forward"], rel=0.01)
    assert loads["moment.x"] == approx(200 * loads["flapping.right"], rel=0.02)


def test_a_gimbal_lags_a_turning_shaft_and_keeps_its_gyroscopic_moment_from_it(gimballed):
    loads = gimballed(SPEED, y=0.2)
    assert loads["flapping.forward"] > 0
    # The air alone turns the rotor's angular momentum, which points up.
    assert loads["moment.x"] == approx(-0.3 * SPEED * 0.2, rel=0.01)


def test_a_mirrored_rotor_has_mirrored_loads(plain_blades):
    keys = {"position": [0, -1.5, 0], "propeller": plain_blades, "hub": {"stiffness": 200}}
    rotors = {"left": HELD | keys | PITCHES, "right": {"mirror": "left"}}
    vehicle = scenario(rotors=rotors, air={"wind": [-10, 0, 2]}).vehicle
    commands = {f"rotors.{side}.cyclic": 0.02 for side in rotors}
    commands |= {"rotors.left.lateral_cyclic": 0.03, "rotors.right.lateral_cyclic": -0.03}
    wrench = evaluated(vehicle, vehicle.wrench(vehicle.loads), None, commands)
    assert wrench[[1, 3, 5]] == approx(0, abs=1e-9) and wrench[2] < -100


def test_thrust_overshoots_a_step_of_collective_until_the_inflow_has_followed(plain_blades):
    rotor = HELD | {"propeller": plain_blades, "collective": SERVO | {"time_constant": 0.002}}
    step = commanding({"rotors.a.collective": 0}, (0.1, {"rotors.a.collective": "2 deg"}))
    flight = flown(0.6, body=BOLTED, rotors={"a": rotor}, **step)
    thrust, induced = flight["rotors.a.thrust"], flight["rotors.a.induced_velocity"]
    assert thrust[0] == approx(thrust[95], rel=0.01) and thrust.max() > 1.04 * thrust[-1]
    assert induced[-1] == approx(hover_induced(thrust[-1]), rel=1e-4)
    assert flight.summary["rotors.a.propeller.fit_error"] < 0.1


def test_a_thrust_command_gives_that_thrust_at_rest_for_a_geometry_or_a_diameter(plain_blades):
    for keys, slack in (
        ({"propeller": plain_blades}, 0.01),
        ({"propeller": {"diameter": 2}}, 1e-6),
    ):
        vehicle = scenario(rotors={"a": LAG | keys | {"max_thrust": 900}}).vehicle
        for thrust in (60, 800):
            found = vehicle.signals["rotors.a.thrust"].value
            assert evaluated(vehicle, found, None, {"rotors.a.thrust": thrust}) == approx(
                thrust, rel=slack
            )


def test_a_rotor_of_known_size_keeps_its_torque_ratio():
    vehicle = scenario(
        rotors={"a": LAG | {"propeller": {"diameter": 0.4}, "torque_ratio": 0.02}}
    ).vehicle
    torque = vehicle.signals["rotors.a.torque"].value
    assert evaluated(vehicle, torque, None, {"rotors.a.thrust": 10}) == approx(0.2)


def test_a_held_speed_has_no_command_and_a_motor_pays_for_it():
    rotor = HELD | {"speed": "4000 rpm", "propeller": PROPELLER, "motor": MOTOR}
    flight = flown(0.2, body=BOLTED, rotors={"a": rotor}, battery={"voltage": 24})
    shaft = 0.03 * RHO * (4000 / 60) ** 3 * 0.4**5
    assert at(flight, "rotors.a.speed", 0.2) == approx(4000 * math.tau / 60)
    assert shaft < at(flight, "power", 0.2) < 1.3 * shaft


def test_an_engine_slows_until_the_torque_is_what_its_power_allows():
    rotor = HELD | {"propeller": PROPELLER, "speed": "600 rad/s", "max_power": "60 W"}
    flight = flown(3, 10, body=BOLTED, rotors={"a": rotor})
    assert flight["rotors.a.torque"][-1] == approx(60 / 600, rel=0.01)
    assert flight["rotors.a.speed"][-1] < 400


def test_a_nacelle_drags_along_its_own_axes():
    tilt = {"range": [0, "90 deg"], "time_constant": 0.05}
    vehicle = scenario(rotors={"a": LAG | {"tilt": tilt, "drag_area": [0.3, 0.3, 0.02]}}).vehicle
    for angle, area in ((0, 0.3), (math.pi / 2, 0.02)):
        force = wrench(vehicle, moving(10), {"rotors.a.tilt": angle})
        assert force[0] == approx(-0.5 * RHO * 100 * area)


def test_the_ground_adds_thrust_at_the_same_induced_power_as_cheeseman_and_bennett_found():
    def thrust_at_unit_power(height):
        rotors, start = {"a": HELD | {"propeller": {"diameter": 2}}}, {"position": [0, 0, -height]}
        final = flown(0.5, 50, body=BOLTED, rotors=rotors, initial=start).summary["final"]
        thrust = final["rotors.a.thrust"]
        return thrust / (thrust * final["rotors.a.induced_velocity"]) ** (2 / 3)

    assert thrust_at_unit_power(RADIUS) / thrust_at_unit_power(50) == approx(1.067, abs=1e-3)


def wake_at(point, hub_velocity=(0, 0, 0), patch=()):
    wake = Wake(RADIUS, ca.SX(5), ca.SX(hub_velocity))
    return float(evaluate(wake.velocity(ca.SX(point), [ca.SX(side) for side in patch]))[2, 0])


def test_the_far_wake_moves_twice_as_fast_in_half_the_area():
    assert [wake_at([0, 0, z]) for z in (-20, 0, 20)] == approx([0, 5, 10], abs=0.01)
    radii = np.arange(0.005, 1.2, 0.01)
    flow = sum(wake_at([r, 0, 20]) * math.tau * r * 0.01 for r in radii)
    assert flow == approx(10 * AREA / 2, rel=0.02)


def test_the_wind_blows_a_wake_aside():
    """By momentum theory, its slope here is 1 at the disc and 1/2 far below."""
    assert wake_at([0, 0, 4], (5, 0, 0)) < 0.2 and wake_at([-3, 0, 4], (5, 0, 0)) > 9.5


@pytest.mark.parametrize("beside", [0, 1.5, 3])
def test_an_edgewise_wake_is_that_of_an_elliptic_wing_with_an_upwash_beside_it(beside):
    exact = 1 - beside / math.sqrt(beside**2 - 1) if beside else 1
    assert wake_at([-20, beside * RADIUS, 0.5], (200, 0, 0)) == approx(10 * exact, rel=0.12)


@pytest.mark.parametrize("strips", [1, 2, 3, 7, 20])
def test_the_download_on_a_plank_is_the_same_however_it_is_cut(strips):
    width = 4.6 / strips
    middles = -2 + width * (np.arange(strips) + 0.5)
    patch = [0, width, 0], [0.3, 0, 0]
    load = sum(wake_at([0, y, 20], patch=patch) ** 2 * width for y in middles)
    diameter, blocked = math.sqrt(2) * RADIUS, 0.3 * math.sqrt(2) * RADIUS / (AREA / 2)
    assert load == approx(10**2 * diameter * (1 - 0.25 * blocked), rel=0.05)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "speed: this needs a propeller"),
        ({"propeller": PROPELLER, "max_thrust": 4}, "max_thrust: this has no effect"),
        ({"propeller": PROPELLER, "motor": MOTOR, "max_power": 9}, "max_power needs a held speed"),
        ({"propeller": PROPELLER, "speed": "5000 rad/s"}, "faster than sound"),
        ({"propeller": PROPELLER | {"airfoil": "naca4412"}}, "airfoil has no effect"),
        ({"propeller": PROPELLER | {"airfoil": "nacca4412"}}, "not a known aerofoil"),
    ],
)
def test_an_impossible_rotor_is_refused(keys, message):
    with pytest.raises(InputError, match=message):
        _ = scenario(rotors={"a": HELD | keys}).vehicle


def thrust_in_a_climb(propeller, climb):
    """Over that at rest, at 100 turns a second."""
    rotor = HELD | {"speed": "6000 rpm", "propeller": {"diameter": 0.4} | propeller}
    vehicle = scenario(rotors={"a": rotor}).vehicle
    thrust = vehicle.signals["rotors.a.thrust"].value
    return evaluated(vehicle, thrust, moving(down=-climb)) / evaluated(vehicle, thrust)


def stand_log(folder, turns, airspeed, coefficient):
    thrust = 1.225 * coefficient * turns**2 * 0.4**4
    rows = np.column_stack([60 * turns, airspeed + 0 * turns, thrust, 0.02 * thrust])
    heading = "RPM,Airspeed (m/s),Thrust (N),Torque (Nm)"
    np.savetxt(folder / "stand.csv", rows, delimiter=",", header=heading, comments="")
    return {"files": [folder / "stand.csv"]}


@pytest.mark.parametrize("known", ["keys", "still air", "a draught", "a slow tunnel"])
def test_a_propeller_that_is_known_only_near_rest_loses_its_thrust_with_airspeed(tmp_path, known):
    """UIUC's APC 16x8E has C_T = 0.096 at rest, 0.045 at J = 0.42, and none near J = 0.63."""
    turns, propeller = np.linspace(15, 100, 30), {"thrust": [0.096, 0, 0], "power": [0.03, 0, 0]}
    if known == "a slow tunnel":
        airspeed = np.linspace(0, 6, 30)
        propeller = stand_log(tmp_path, np.full(30, 100.0), airspeed, 0.096 - 1e-4 * airspeed)
    elif known != "keys":
        # At a low Reynolds number, C_T is a little less.
        propeller = stand_log(tmp_path, turns, known == "a draught", 0.096 * (turns / 100) ** 0.03)
    assert thrust_in_a_climb(propeller, 0.42 * 40) == approx(0.045 / 0.096, abs=0.15)
    assert thrust_in_a_climb(propeller, 0.63 * 40) == approx(0, abs=0.15)


def test_a_propellers_own_curve_is_flown_however_flat_it_is():
    flat = {"thrust": [0.1, 0, -0.01], "power": [0.06, 0, 0]}
    assert thrust_in_a_climb(flat, 0.5 * 40) == approx(1 - 0.1 * 0.5**2, rel=1e-4)
