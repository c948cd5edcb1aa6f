"""`export ardupilot`, and the files and missions that the firmware is given."""

import math
from pathlib import Path

import numpy as np
import pytest

import twinlift
from twinlift.interop.ardupilot.export import layout_for, parameters_of
from twinlift.interop.ardupilot.parameters import read_parameters
from twinlift.interop.ardupilot.preparation import Preparation
from twinlift.readers.mavlink import Command
from validation.ardupilot import bicopter, random_bicopter


def exported(changes=None, source="bicopter"):
    return parameters_of(twinlift.load(source, changes)).values


def test_both_ground_stations_read_the_same_values_and_each_has_a_comment(cli):
    name = "name=" + "a\\nFRAME_CLASS,1 " * 20
    values = cli("export", "ardupilot", "bicopter", "--out", "a.param", "--json").json["parameters"]
    assert cli("export", "ardupilot", "bicopter", "--out", "b.params", "--set", name).status == 0
    for file, separator, cells in (("a.param", ",", 2), ("b.params", "\t", 5)):
        assert read_parameters(Path(file)) == values
        lines = Path(file).read_text("ascii").splitlines()
        assert all(len(line.split(separator)) == cells for line in lines if line[0] != "#")
        assert max(map(len, lines)) < 98  # The firmware's own reader takes no more.
    assert all(entry.source for entry in parameters_of(twinlift.load("bicopter")).entries.values())
    assert cli("export", "ardupilot", "bicopter", "--out", "a.param").status == 2


def test_the_frame_and_the_hover_throttle_follow_from_the_vehicle():
    p = exported()
    assert [p["FRAME_CLASS"], *(p[f"SERVO{n}_FUNCTION"] for n in (1, 2, 3, 4))] == [
        10,
        74,
        73,
        76,
        75,
    ]
    throttle = p["MOT_SPIN_MIN"] + (p["MOT_SPIN_MAX"] - p["MOT_SPIN_MIN"]) * p["MOT_THST_HOVER"]
    assert 160 * throttle == pytest.approx(8.5 * 9.81, rel=1e-3)
    assert p["MOT_THST_EXPO"] == 0
    assert exported({"perturbed.body.mass": 12}) == p


def test_a_climb_leaves_a_weak_vehicle_the_throttle_at_which_ardupilot_lets_it_lean():
    """The firmware leans by at most acos(throttle / 0.8). The thrust is the weight and the drag."""
    p = exported({"body.mass": 10.8, "drag.area.z": 2})
    most = 0.8 * math.cos(math.radians(p["ANGLE_MAX"] / 100))

    def throttle(climb, acceleration):
        thrust = 10.8 * (9.81 + acceleration) + 0.5 * 1.225 * 2 * climb**2
        return (thrust / 160 - p["MOT_SPIN_MIN"]) / (1 - p["MOT_SPIN_MIN"])

    climb = p["WPNAV_SPEED_UP"] / 100
    assert throttle(climb, 0) < most < throttle(climb + 0.5, 0)
    assert throttle(0, p["WPNAV_ACCEL_Z"] / 100) < most
    heavy = parameters_of(twinlift.load("bicopter", {"body.mass": 12.5}))
    assert any("a wind may carry it away" in warning for warning in heavy.warnings)


def test_a_calibration_gives_the_direction_the_range_and_the_thrust_curve():
    shares = np.linspace(0, 1, 21)
    pwm = {}
    for side, pulses in (("left", [1200, 2000]), ("right", [1800, 1000])):
        tilt = {"values": ["-30 deg", "90 deg"], "pulses": [f"{pulse} us" for pulse in pulses]}
        motor = {"values": (80 * shares**2).tolist(), "pulses": (1.1e-3 + 8e-4 * shares).tolist()}
        pwm[f"{side}_tilt"] = tilt | {"command": f"rotors.{side}.tilt"}
        pwm[f"{side}_motor"] = motor | {"command": f"rotors.{side}.thrust"}
    p = exported({"pwm": pwm})
    servo = [[p[f"SERVO{n}_{key}"] for key in ("REVERSED", "MIN", "TRIM", "MAX")] for n in (3, 4)]
    assert servo == [[0, 1400, 1600, 1800], [1, 1200, 1400, 1600]]
    assert (p["MOT_PWM_MIN"], p["MOT_PWM_MAX"]) == (1100, 1900)
    # For a thrust of x², from idle at x = a: (x - a)² + 2 a (x - a), over the same at x = 1.
    idle = p["MOT_SPIN_MIN"]
    assert p["MOT_THST_EXPO"] == pytest.approx((1 - idle) / (1 + idle), abs=0.01)


def test_rotors_below_the_centre_of_mass_swap_and_reverse_the_tilt_servos():
    scenario = twinlift.load("bicopter", {"rotors.left.position": [0, -0.6, 0.1]})
    entries = parameters_of(scenario).entries
    assert entries["SERVO3_FUNCTION"].value == 76
    assert "rotors.left.tilt" in entries["SERVO3_FUNCTION"].source
    assert entries["SERVO3_REVERSED"].value == entries["SERVO4_REVERSED"].value == 1


def test_names_do_not_matter():
    data = dict(twinlift.load("bicopter").document.data)
    left = data["rotors"]["left"] | {"position": [0, 0.6, -0.1], "spin": "ccw"}
    renamed = data | {"rotors": {"left": left, "other": {"mirror": "left"}}}
    assert exported(source=renamed) == pytest.approx(exported())


@pytest.mark.parametrize("seed", [None, 1, 4])
def test_the_roll_loop_is_damped_by_a_hand_model_and_in_range(seed):
    scenario = bicopter(25) if seed is None else random_bicopter(seed)
    p, rotor = parameters_of(scenario).values, scenario.parts["rotors.left"]
    vehicle, x = scenario.vehicle, np.polynomial.Polynomial([0, 1])
    inertia = float(vehicle.with_zero_states(vehicle.inertia().central_tensor)[0, 0])
    # A unit of the mixer moves each rotor by half of its thrust above idle.
    authority = 0.95 * rotor.max_thrust * abs(rotor.position[1]) / inertia
    pid = p["ATC_RAT_RLL_D"] * x**2 + p["ATC_RAT_RLL_P"] * x + p["ATC_RAT_RLL_I"]
    lags = (1 + rotor.time_constant * x) * (1 + 0.02 * x)
    poles = (x**3 * lags + authority * pid * (x + p["ATC_ANG_RLL_P"])).roots()
    assert (-poles.real / abs(poles)).min() > 0.4
    assert all(3 <= p[f"ATC_ANG_{axis}_P"] <= 12 for axis in ("RLL", "PIT", "YAW"))


def test_a_winged_tilt_rotor_is_a_quadplane_that_cruises_at_its_trim():
    p = exported(source="tiltrotor")
    assert (p["Q_FRAME_CLASS"], p["Q_TILT_TYPE"], p["AIRSPEED_CRUISE"]) == (10, 3, 18)
    assert not [name for name in p if name.startswith(("ATC_", "MOT_", "PSC_", "WPNAV_"))]
    # A trailing edge that goes down lifts the left wing, and pitches the nose down.
    surfaces = [(p[f"SERVO{n}_FUNCTION"], p[f"SERVO{n}_REVERSED"]) for n in (5, 6, 7)]
    assert surfaces[:2] == [(4, 0), (19, 1)] and surfaces[2][0] == 21
    greatest_lift = 2 * 9.1 * 9.81 / (1.225 * 2.4 * 0.33 * p["AIRSPEED_STALL"] ** 2)
    assert 1.2 < greatest_lift < 1.7
    assert p["AIRSPEED_STALL"] < p["AIRSPEED_MIN"] < 18 < p["AIRSPEED_MAX"]
    assert p["THR_MIN"] == p["TRIM_THROTTLE"] < 100 * p["Q_M_THST_HOVER"]
    assert p["SERVO3_MIN"] == 1000  # Level, where 1500 is upright.

    mission = Preparation(twinlift.load("tiltrotor"), None, True).mission
    assert mission.items[1].command is Command.VTOL_TAKE_OFF
    assert mission.items[-1].command is Command.VTOL_LAND
    assert mission.items[-1].place[0] == pytest.approx(36 * math.sqrt(18**2 - 5**2))


V_TAIL = {"position": [-0.9, -0.2, -0.17], "orientation": ["35 deg", "-3 deg", 0], "span": 0.5}
REFLEXED = {"position": [-0.07, -0.6, -0.08], "moment": 0.03, "lift": 0.1, "chord": 0.45}


@pytest.mark.parametrize(
    ("unset", "surfaces", "functions"),
    [
        (
            ["surfaces.fin"],
            {"tail": V_TAIL, "other": {"mirror": "tail"}},
            {"tail": 79, "other": 80},
        ),
        (
            ["surfaces.tail", "surfaces.right.control"],
            {"left": REFLEXED},
            {"left": 77, "right": 78},
        ),
    ],
)
def test_a_v_tail_and_elevons_are_known_by_their_moments(unset, surfaces, functions):
    layout = layout_for(
        twinlift.load({"extends": "tiltrotor", "unset": unset, "surfaces": surfaces})
    )
    found = {output.command: (output.function, output.direction) for output in layout.outputs}
    for name, function in functions.items():  # A trailing edge that goes up raises the nose.
        assert found[f"surfaces.{name}.deflection"] == (function, -1)


@pytest.mark.parametrize(
    ("source", "changes", "reason"),
    [
        ("flapper-averaged", {}, "flapping wings"),
        ("xv15", {}, "blade pitch"),
        ("bicopter", {"rotors.right.tilt.follows": "left"}, "1 tilt servo"),
        ("bicopter", {"rotors.left.position": [0, -0.6, 0]}, "too near the height"),
        ("bicopter", {"rotors.left.tilt.range": ["0 deg", "90 deg"]}, "tilt both ways"),
        ("bicopter", {"rotors.third": {"mirror": "right"}}, "has 3 with a throttle"),
    ],
)
def test_a_vehicle_with_no_frame_is_refused_with_the_reason(source, changes, reason, tmp_path):
    with pytest.raises(twinlift.InputError, match=reason):
        twinlift.export("ardupilot", twinlift.load(source, changes), tmp_path / "x.param")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("#NOTE: saved\r\nA_B,0.5\r\nC,3\r\n", "utf-8-sig"),
        ("A_B    0.500000 # tuned ±\nC\t1\nc=3 @READONLY\n", "utf-16"),
        ("# Vehicle-Id\n1\t1\tA_B\t0.5\t9\n1\t1\tC\t3\t2\n1\t154\tC\t7\t2\n", "ascii"),
    ],
)
def test_a_parameter_file_is_read_as_ground_stations_save_it(text, encoding, tmp_path):
    (tmp_path / "a").write_bytes(text.encode(encoding))
    assert read_parameters(tmp_path / "a") == {"A_B": 0.5, "C": 3}


@pytest.mark.parametrize("text", ["A_B,0,5", "A_B", "A_B,nan", "A B,1", "# nothing"])
def test_a_bad_parameter_file_is_refused(text, tmp_path):
    (tmp_path / "a").write_text(text)
    with pytest.raises(twinlift.InputError, match=r"line 1|no parameters"):
        read_parameters(tmp_path / "a")


def test_a_whole_file_is_flown_alone_and_wired_by_its_functions(tmp_path):
    file, scenario = tmp_path / "own.param", bicopter()
    file.write_text("ATC_RAT_RLL_P,0.2\n")
    assert Preparation(scenario, file, True).parameters["FRAME_CLASS"] == 10
    file.write_text("FRAME_CLASS,10\nSERVO1_FUNCTION,75\nSERVO4_FUNCTION,0\nSERVO9_FUNCTION,74\n")
    prepared = Preparation(scenario, file, True)
    assert "ATC_RAT_RLL_P" not in prepared.parameters
    assert prepared.channels(prepared.parameters) == [8, 1, 2, 0]
    file.write_text("FRAME_CLASS,1\n")
    with pytest.raises(twinlift.InputError, match="another airframe: FRAME_CLASS is 1, and"):
        Preparation(scenario, file, True)


def test_a_mission_keeps_its_places_on_the_earth():
    home = {"latitude": "60 deg", "longitude": "179.9999 deg", "altitude": 100}
    mission = Preparation(bicopter(8.5, {"world.home": home}), None, True).mission
    assert [item.command for item in mission.items[1:]] == [22, 178, 16, 16, 21]
    # A degree of latitude is 111.3 km, and at 60° one of longitude is half of that.
    expected = (60 + 30 / 111_319, 179.9999 + 50 / 111_319 - 360, 14 - 0.2)
    assert mission.items[4].geodetic == pytest.approx(expected, abs=1e-7)
    with pytest.raises(twinlift.InputError, match=r"mission\.0\.attitude"):
        Preparation(bicopter(8.5, {"mission": [{"attitude": [0, 0, 0]}]}), None, True)


def test_a_plan_is_placed_from_the_stated_home_wherever_that_is(tmp_path):
    """The file's own home is at its waypoint, 0.001° or 111 m north of the scenario's."""
    rows = ["0 1 0 16 0 0 0 0 47.001 8 0 1", "1 0 3 16 0 0 0 0 47.001 8 10 1"]
    (file := tmp_path / "a.waypoints").write_text("\n".join(["QGC WPL 110", *rows]))
    home = {"latitude": "47 deg", "longitude": "8 deg", "altitude": 0}
    scenario = bicopter(8.5, {"world.home": home, "mission": [{"plan": {"file": str(file)}}]})
    assert Preparation(scenario, None, True).mission.items[-1].place[0] == pytest.approx(111, abs=1)


def test_the_leg_before_a_mission_file_lasts_until_that_files_time(tmp_path):
    rows = ["0 1 0 16 0 0 0 0 47 8 0 1", "1 0 3 16 0 0 0 0 47.001 8 10 1"]
    (file := tmp_path / "a.waypoints").write_text("\n".join(["QGC WPL 110", *rows]))

    def waiting(at):
        legs = [{"at": 0, "position": [0, 0, -10]}, {"at": at, "plan": {"file": str(file)}}]
        scenario = bicopter(8.5, {"mission": legs, "run.duration": 100})
        return sum(
            item.parameters[0] for item in Preparation(scenario, None, True).mission.items[:-1]
        )

    assert waiting(50) - waiting(30) == pytest.approx(20, abs=1)


def test_an_acceleration_of_zero_stands_for_a_default(tmp_path):
    (file := tmp_path / "own.param").write_text("WPNAV_ACCEL,0\n")
    prepared = Preparation(bicopter(), file, True)
    assert prepared.parameters["WPNAV_ACCEL"] == 0 < prepared.mission.limits.acceleration


def test_a_metric_is_not_replaced_by_a_result_of_the_firmwares_flight():
    metric = {"metrics.landing_error": {"signal": "position.north", "take": "final"}}
    with pytest.raises(twinlift.InputError, match="Choose another name"):
        Preparation(twinlift.load("bicopter", metric), None, True)
