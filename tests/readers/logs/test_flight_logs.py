"""Autopilots' logs and motion-capture exports give our signals, in our axes and units."""

import re
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from readers.logs import loggers
from readers.logs.loggers import BOOT, Motion
from scipy.spatial.transform import Rotation
from studies.compare.logs import OPEN, STAND, write
from support import NED, fly, shared, stack

import twinlift
from twinlift import InputError
from twinlift.readers.logs import Source, open_log
from twinlift.readers.logs.dataflash import read_messages

FILES = Path(__file__).parent / "files"
MISSION = [{"at": 0.5, "position": [4, -3, -12], "heading": "-120 deg"}]
MISSION += [{"at": 4, "position": [0, 2, -9], "heading": "160 deg"}]
AUTOPILOTS = {
    "px4.ulg": loggers.ulog,
    "ardupilot.bin": loggers.dataflash,
    "tailsitter.bin": partial(loggers.dataflash, tailsitter=True),
    "betaflight.bbl": loggers.blackbox,
    "viewer.csv": loggers.blackbox_viewer,
    "decoded.csv": loggers.blackbox_decode,
}
CAPTURES = {
    "motive.csv": loggers.motive,
    "motive-xyz.csv": partial(loggers.motive, rotation="XYZ"),
    "motive-yzx.csv": partial(loggers.motive, rotation="YZX"),
    "tracker.csv": loggers.vicon,
    "tracker-quaternion.csv": partial(loggers.vicon, quaternion=True),
    "nexus.csv": partial(loggers.vicon, nexus=True),
}
WRITERS = AUTOPILOTS | CAPTURES


@pytest.fixture(scope="module")
def flight():
    return fly("bicopter", {"mission": MISSION, "run.duration": 8, "run.log_rate": "200 Hz"})


@pytest.fixture(scope="module")
def motion(flight):
    return Motion.of(flight)


def signal(log, name, unit=""):
    channel = log.read(Source(name), unit)
    return channel.time, channel.values


def gyro_error(log, start, end):
    """How far the integrated gyro ends from the logged attitude, and how far that turned."""
    times, _ = signal(log, "attitude.w")
    first, last = np.searchsorted(times, [start, end])
    logged = Rotation.from_quat(np.column_stack([signal(log, f"attitude.{c}")[1] for c in "xyzw"]))
    edges = np.linspace(times[first], times[last], 1000)
    middles, turned = (edges[1:] + edges[:-1]) / 2, logged[first]
    rates = np.column_stack([np.interp(middles, *signal(log, f"rate.{c}", "rad/s")) for c in "xyz"])
    for step in rates * (edges[1] - edges[0]):
        turned = turned * Rotation.from_rotvec(step)
    return [(other.inv() * logged[last]).magnitude() for other in (turned, logged[first])]


@pytest.mark.parametrize("name", WRITERS)
def test_a_flight_agrees_with_its_own_log_without_a_map(flight, motion, tmp_path, name):
    path = WRITERS[name](tmp_path / name, motion)
    summary = twinlift.compare(flight, path).summary
    (log,) = summary["logs"]
    vectors = {"attitude", "euler", "position" if name in CAPTURES else "rate"}
    vectors |= {"position", "velocity"} if name.endswith((".ulg", ".bin")) else set()
    assert {signal.partition(".")[0] for signal in log["signals"]} == vectors
    assert len(log["signals"]) == 3 * len(vectors) + 1
    assert log["offset"] == pytest.approx(BOOT, abs=1e-3)
    # Betaflight leaves w out, so near half a turn its rounding gives up to 2 √(2 / 32767) rad.
    rounding = 0.016 * (log["format"] == "Betaflight")
    for signal, errors in log["signals"].items():
        assert errors["max_error"] < 2e-3 + rounding * signal.startswith(("attitude", "euler"))
    assert summary["notes"] == []


@pytest.mark.parametrize("name", AUTOPILOTS)
def test_the_integrated_gyro_gives_the_logged_attitude(motion, tmp_path, name):
    log = open_log(AUTOPILOTS[name](tmp_path / name, motion))
    error, turn = gyro_error(log, BOOT + 0.4, BOOT + 2.5)
    assert error < 0.003 and turn > 1


@pytest.mark.parametrize("name", ["betaflight.bbl", "viewer.csv", "decoded.csv"])
def test_betaflight_gives_volts_pulses_and_a_force_that_points_up(motion, tmp_path, name):
    pulses = np.tile([1100, 1900], (len(motion.time), 1))
    log = open_log(AUTOPILOTS[name](tmp_path / name, replace(motion, pulses=pulses)))
    assert signal(log, "battery.voltage", "V")[1] == pytest.approx(16.2)
    assert signal(log, "output2", "s")[1] == pytest.approx(1.9e-3, abs=1e-6)
    force = np.column_stack([signal(log, f"specific_force.{c}", "m/s^2")[1] for c in "xyz"])
    assert np.abs(motion.attitude.apply(force) - [0, 0, -9.807]).max() < 0.01


def test_the_sample_of_px4_reads_as_pyulog_reads_it():
    from pyulog import ULog

    path = shared("data/logs/sample_log_small.ulg")
    log, theirs, gyro = open_log(path), ULog(str(path)), "vehicle_angular_velocity"
    for name, unit, topic, field, size in [
        *((f"rate.{c}", "rad/s", gyro, f"xyz[{i}]", 1) for i, c in enumerate("xyz")),
        *((f"attitude.{c}", "", "vehicle_attitude", f"q[{i}]", 1) for i, c in enumerate("wxyz")),
        ("position.down", "m", "vehicle_local_position", "z", 1),
        ("specific_force.z", "m/s^2", "sensor_combined", "accelerometer_m_s2[2]", 1),
        ("battery.voltage", "V", "battery_status", "voltage_v", 1),
        ("output3", "s", "actuator_outputs", "output[2]", 1e-6),
        ("vehicle_air_data.rho", "", "vehicle_air_data", "rho", 1),
    ]:
        data, (time, values) = theirs.get_dataset(topic).data, signal(log, name, unit)
        assert time == pytest.approx(data["timestamp"] / 1e6, abs=1e-9)
        assert values == pytest.approx(size * data[field], rel=1e-6)
    assert not log.find("position.north")  # PX4 marks it as not valid.
    # It stands still while its filter corrects the heading. A reversed axis would miss by more.
    error, turn = gyro_error(log, 21, 22)
    assert error < 0.5 * turn


def test_the_sample_of_ardupilot_reads_as_pymavlink_reads_it():
    from pymavlink.DFReader import DFReader_binary

    path = shared("data/logs/test.BIN")
    log = open_log(path)
    with DFReader_binary(str(path)) as reader:
        messages = list(iter(reader.recv_msg, None))
    for name, unit, kind, field, size in [
        *((f"rate.{c}", "rad/s", "IMU", f"Gyr{c.upper()}", 1) for c in "xyz"),
        *((f"position.{c}", "m", "NKF1", f"P{c[0].upper()}", 1) for c in NED),
        ("euler.roll", "rad", "ATT", "Roll", np.pi / 180),
        ("euler.pitch", "rad", "ATT", "Pitch", np.pi / 180),
        ("battery.current", "A", "BAT", "Curr", 1),
        ("output2", "s", "RCOU", "C2", 1e-6),
        ("GPS.Lat", "", "GPS", "Lat", 1),
    ]:
        own, (time, values) = [m for m in messages if m.get_type() == kind], signal(log, name, unit)
        assert time == pytest.approx([m.TimeUS / 1e6 for m in own], abs=1e-9)
        assert values == pytest.approx([size * getattr(m, field) for m in own], rel=1e-9)
    assert log.notes == []
    for kind, messages_of_kind in read_messages(path)[0].items():
        own = [m for m in messages if m.get_type() == kind]
        assert len(messages_of_kind.raw(own[0].fmt.columns[0])) == len(own)
    times = signal(log, "attitude.w")[0]
    assert gyro_error(log, times[1], times[-2])[0] < np.radians(0.5)


def test_ardupilots_own_fields_have_the_units_that_its_log_states(motion, tmp_path):
    log = open_log(loggers.dataflash(tmp_path / "a.bin", motion))
    time, roll = signal(log, "ATT.Roll", "rad")
    assert roll == pytest.approx(motion.attitude.as_euler("ZYX")[::4, 2], abs=1e-4)
    assert signal(log, "ATT.TimeUS", "s")[1] == pytest.approx(time)
    assert signal(log, "IMU[1].GyrX")[1] == pytest.approx(9)


def test_an_indexed_heading_is_a_name_and_a_unit(cli):
    arguments = ("compare", FILES / "turn.toml", FILES / "log-indexed-headings.csv", "--json")
    (log,) = cli(*arguments, "--map", "rate.z=gyroADC[2]").json["logs"]
    assert log["offset"] == pytest.approx(5, abs=0.02)
    assert log["signals"]["rate.z"]["relative_error"] < 0.02
    # This file's yaw rate is positive to the right, and that of a real Betaflight is not.
    assert "rate.z is opposite to its column" in cli(*arguments).json["notes"][-1]


def test_stacked_headings_name_each_column(cli):
    arguments = ("compare", FILES / "turn.toml", FILES / "log-motion-capture.csv", "--json")
    for options in ([], ["--map", "position.down=-Position Y"]):
        height = cli(*arguments, *options, "--offset", "0").json["logs"][0]["signals"][
            "position.down"
        ]
        assert (height["measured_mean"], height["rms_error"] < 0.05) == (-10, True)


@pytest.mark.parametrize(
    ("headings", "rate", "height"),
    [
        ("t [ms],gyro[2] [deg/s],pos[2] (cm)", "gyro[2]", "pos[2]"),
        (",Gyro,Position\nTime (ms),Z (deg/s),Z (cm)", "Gyro Z", "Position Z"),
    ],
)
def test_any_loggers_indexed_or_stacked_headings_are_mapped(
    flight, tmp_path, headings, rate, height
):
    columns = 1e3 * flight["time"], np.degrees(flight["rate.z"]), -100 * flight["position.down"]
    path = tmp_path / "a.csv"
    np.savetxt(path, np.column_stack(columns), "%.9f", ",", header=headings, comments="")
    result = twinlift.compare(flight, path, columns={"rate.z": rate, "position.down": f"-{height}"})
    signals = result.summary["logs"][0]["signals"]
    assert [s["max_error"] < 1e-4 for s in signals.values()] == [True, True]


def test_a_rigid_body_and_the_axes_are_asked_for_where_they_are_in_doubt(flight, motion, tmp_path):
    path = loggers.motive(tmp_path / "a.csv", motion, axes=loggers.FLU, bodies=("wand", "craft"))
    with pytest.raises(InputError, match="tracks 'wand', 'craft'"):
        twinlift.compare(flight, path)
    with pytest.raises(InputError, match="below the floor"):
        twinlift.compare(flight, path, select="craft")
    with pytest.raises(InputError, match="right-handed"):
        twinlift.compare(flight, path, select="craft", axes="x,y,-z")
    result = twinlift.compare(flight, path, select="craft", axes="x,-y,-z", only=["position"])
    signals = result.summary["logs"][0]["signals"]
    assert [s["max_error"] < 1e-3 for s in signals.values()] == [True] * 3


def test_a_blackbox_gives_its_longest_flight_even_if_the_power_failed(motion, tmp_path):
    whole, path = loggers.blackbox_bytes(motion), tmp_path / "a.bbl"
    path.write_bytes(whole[:3000] + whole[:-40])
    longest, first = open_log(path), open_log(path, select="1")
    assert len(signal(longest, "time")[0]) > 0.99 * len(motion.time) > len(signal(first, "time")[0])
    assert "--select 2" in longest.notes[0]


def test_blackbox_frames_that_follow_lost_ones_are_left_out(motion, tmp_path):
    data, path = loggers.blackbox_bytes(motion), tmp_path / "a.bbl"
    for place in range(9000, 3000, -700):
        data = data[:place] + data[place + 45 :]
    path.write_bytes(data)
    time, rate = signal(open_log(path), "rate.z", "rad/s")
    assert len(time) > 0.8 * len(motion.time)
    assert np.abs(rate - np.interp(time - BOOT, motion.time, motion.rate[:, 2])).max() < 2e-3


@pytest.mark.parametrize(
    "name",
    ["px4.ulg", "ardupilot.bin", "betaflight.bbl", "tracker.csv", "motive.csv", "viewer.csv"],
)
def test_a_damaged_log_gives_a_result_or_a_message(tmp_path, name):
    short = Motion.of(fly("bicopter", {"run.duration": 0.5}))
    data, random = WRITERS[name](tmp_path / name, short).read_bytes(), np.random.default_rng(0)
    read = 0
    for trial in range(40):
        damaged = np.frombuffer(data, np.uint8)[: random.integers(8, 2 * len(data))].copy()
        damaged[random.integers(0, len(damaged), 3)] = random.integers(0, 128, 3)
        (path := tmp_path / f"{trial}-{name}").write_bytes(damaged.tobytes())
        try:
            log = open_log(path)
            found = {n: s for n in ("attitude.w", "position.down") if (s := log.find(n))}
            read += bool(log.sample(found, {"attitude.w": "", "position.down": "m"}).values)
        except InputError as error:
            assert str(path) in str(error)
    assert read > 5 or name.endswith(".csv")  # A damaged cell is refused, with its line.


@pytest.mark.parametrize("name", ["px4.ulg", "ardupilot.bin", "betaflight.bbl"])
def test_a_log_that_is_cut_short_gives_its_beginning(motion, tmp_path, name):
    path = AUTOPILOTS[name](tmp_path / name, motion)
    data, (_, whole) = path.read_bytes(), signal(open_log(path), "rate.z", "rad/s")
    for size in np.random.default_rng(0).integers(len(data) // 10, len(data), 6):
        (cut := tmp_path / f"{size}-{name}").write_bytes(data[:size])
        _, rate = signal(open_log(cut), "rate.z", "rad/s")
        assert len(rate) / len(whole) == pytest.approx(size / len(data), abs=0.03)
        assert (rate == whole[: len(rate)]).all()
    (cut := tmp_path / f"head-{name}").write_bytes(data[:200])
    with pytest.raises(InputError, match=r"damaged|no data"):
        open_log(cut)


@pytest.mark.parametrize("junk", [bytes(512), b"\xa3\x95\xee" * 170])
def test_ardupilots_log_is_read_past_a_damaged_block(motion, tmp_path, capfd, junk):
    data = bytearray(loggers.dataflash(tmp_path / "a.bin", motion).read_bytes())
    for place in range(5000, len(data) - 5000, 20_011):
        data[place : place + len(junk)] = junk
    (path := tmp_path / "b.bin").write_bytes(data)
    log = open_log(path)
    time, rate = signal(log, "rate.z", "rad/s")
    assert len(time) > 0.95 * len(motion.time)
    assert np.abs(rate - np.interp(time - BOOT, motion.time, motion.rate[:, 2])).max() < 1e-6
    assert ("damaged" in log.notes[0], capfd.readouterr().err) == (True, "")


def test_a_wild_time_stamp_does_not_stretch_px4s_log(motion, tmp_path):
    data = loggers.ulog(tmp_path / "a.ulg", motion).read_bytes()
    stamp = int(motion.micros[400]).to_bytes(8, "little")
    (path := tmp_path / "b.ulg").write_bytes(data.replace(stamp, stamp[:6] + b"\x07\0"))
    time, _ = signal(open_log(path), "rate.z", "rad/s")
    assert time == pytest.approx(BOOT + np.delete(motion.time, 400))


def test_a_ulog_whose_definitions_run_past_its_end_is_refused(tmp_path):
    skipped, too_long = b"\x01\0z?" * 5000, b"\x11\x27z"
    (path := tmp_path / "a.ulg").write_bytes(
        b"ULog\x01\x12\x35\x01" + bytes(8) + skipped + too_long + b"??"
    )
    with pytest.raises(InputError, match="damaged"):
        open_log(path)


@pytest.mark.parametrize("name", ["viewer.csv", "decoded.csv"])
def test_a_blackbox_export_may_have_its_headings_in_capitals(motion, tmp_path, name):
    path = AUTOPILOTS[name](tmp_path / name, motion)
    text = re.sub(r"\b(time|\w+(?=\[))", lambda match: match[0].upper(), path.read_text())
    (retyped := tmp_path / "retyped.csv").write_text(text)
    time, rate = signal(open_log(retyped), "rate.z", "rad/s")
    assert time == pytest.approx(BOOT + motion.time)
    assert rate == pytest.approx(motion.rate[:, 2], abs=1e-3)


@pytest.mark.parametrize(
    ("name", "content"), [("a.tlog", b"\0\5\xfd"), ("a.log", b"FMT, 128, 89, FMT, BBnNZ\n")]
)
def test_a_ground_stations_log_points_to_the_autopilots_own(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=r"does not read\. Use the .*\.bin"):
        open_log(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "library"),
    [
        ("px4.ulg", "pyulog"),
        ("ardupilot.bin", "pymavlink.DFReader"),
        ("betaflight.bbl", "orangebox"),
    ],
)
def test_a_missing_library_names_its_extra(motion, tmp_path, monkeypatch, name, library):
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(InputError, match="the 'logs' extra"):
        open_log(AUTOPILOTS[name](tmp_path / name, motion))


PWM = {
    "pwm.motor": {"command": "rotors.left.thrust", "values": [0, 20, 80]},
    "pwm.motor.pulses": ["1000 us", "1500 us", "2000 us"],
    "pwm.output3": {"command": "rotors.left.tilt", "values": ["-30 deg", "30 deg"]},
    "pwm.output3.pulses": ["2000 us", "1000 us"],
}


@pytest.fixture(scope="module")
def stand():
    """A test of the left rotor, and the pulses that `PWM` would give for it."""
    flown = fly("bicopter", STAND | {"run.log_rate": "500 Hz"})
    thrust, tilt = (flown[f"command.rotors.left.{name}"] for name in ("thrust", "tilt"))
    motor = np.interp(thrust, [0, 20, 80], [1000, 1500, 2000])
    pulses = np.column_stack([motor, 0 * motor + 1000, 1500 - np.degrees(tilt) * 500 / 30])
    return flown, Motion.of(flown, pulses)


@pytest.mark.parametrize("name", ["px4.ulg", "ardupilot.bin", "betaflight.bbl"])
def test_outputs_are_replayed_through_the_scenarios_calibration(stand, tmp_path, name):
    flown, motion = stand
    path = AUTOPILOTS[name](tmp_path / name, motion)
    result = twinlift.compare(twinlift.load("bicopter", OPEN | {"body.fixed": True} | PWM), path)
    (log,) = result.summary["logs"]
    assert log["replayed"] == ["command.rotors.left.thrust", "command.rotors.left.tilt"]
    again = twinlift.simulate(result.overlays[0].case.scenario.changed({"run.log_rate": 500}))
    for signal, slack in (("rotors.left.thrust", 0.1), ("rotors.left.tilt", 1e-3)):
        assert np.interp(flown["time"], again["time"], again[signal]) == pytest.approx(
            flown[signal], abs=slack
        )


def test_a_replay_leg_takes_the_outputs_through_the_scenarios_calibration(stand, tmp_path):
    flown, motion = stand
    leg = {"at": 0, "replay": {"file": str(loggers.ulog(tmp_path / "a.ulg", motion))}}
    again = fly("bicopter", STAND | PWM | {"mission": [leg], "run.log_rate": "500 Hz"})
    assert again["rotors.left.thrust"] == pytest.approx(flown["rotors.left.thrust"], abs=0.01)


def test_a_mission_replays_an_output_and_says_what_it_lacks(stand, tmp_path):
    flown, motion = stand
    path = loggers.ulog(tmp_path / "a.ulg", motion)

    def replayed(column):
        leg = {"at": 0, "replay": {"file": str(path), "columns": {"rotors.left.thrust": column}}}
        return fly("bicopter", STAND | {"mission": [leg], "run.log_rate": "500 Hz"})

    again = replayed("output1, from=1000 1500 2000, to=0 20 80")
    assert again["rotors.left.thrust"] == pytest.approx(flown["rotors.left.thrust"], abs=0.01)
    with pytest.raises(InputError, match="Calibrate it"):
        replayed("output1")
    with pytest.raises(InputError, match="calibration covers 0 to 1"):
        replayed("output1, from=0 1, to=0 80")
    notes = twinlift.compare(twinlift.load("bicopter", STAND), path).summary["notes"]
    assert "outputs were not replayed" in notes[0]


@pytest.fixture(scope="module")
def followed(motion, tmp_path_factory):
    """A flight along the exact track, given as a plain table."""
    columns = {"time": motion.time, **dict(zip(NED, motion.position.T, strict=True))}
    path = write(tmp_path_factory.mktemp("track") / "track.csv", columns)
    leg = {"at": 0, "trajectory": {"file": str(path)}}
    return fly("bicopter", {"mission": [leg], "run.duration": 8, "run.log_rate": "200 Hz"})


@pytest.mark.parametrize("name", ["px4.ulg", "ardupilot.bin", "motive.csv", "tracker.csv"])
def test_a_noisy_track_is_flown_as_a_smooth_trajectory(followed, motion, tmp_path, name):
    noise = 0.002 * np.random.default_rng(0).standard_normal(motion.position.shape)
    path = WRITERS[name](tmp_path / name, replace(motion, position=motion.position + noise))
    leg = {"at": 0, "trajectory": {"file": str(path)}}
    again = fly("bicopter", {"mission": [leg], "run.duration": 8, "run.log_rate": "200 Hz"})
    assert np.abs(stack(again, "wanted.position") - motion.position).max() < 0.02
    assert np.abs(stack(again, "wanted.velocity") - motion.velocity)[100:-100].max() < 0.1
    assert (
        np.abs(stack(again, "position") - stack(followed, "position")).max() < 0.05
    )  # 1% of the way


def test_a_track_that_dips_below_its_origin_is_raised_onto_the_ground(motion, tmp_path):
    path = loggers.ulog(tmp_path / "a.ulg", replace(motion, position=motion.position + 10.5))
    leg = twinlift.load("bicopter", {"mission": [{"at": 0, "trajectory": {"file": str(path)}}]})
    down = leg.mission[0].trajectory.path(np.zeros(3), 0)(motion.time)[:, 2]
    assert down == pytest.approx(motion.position[:, 2] - motion.position[:, 2].max(), abs=0.01)


def test_a_log_without_a_position_is_no_trajectory(motion, tmp_path):
    leg = {"at": 0, "trajectory": {"file": str(loggers.blackbox(tmp_path / "a.bbl", motion))}}
    with pytest.raises(InputError, match=r"no position\.north"):
        fly("bicopter", {"mission": [leg]})


def test_betaflights_gps_gives_metres_from_the_first_fix(tmp_path):
    """At 45°, a degree is 111,132 m to the north and 78,847 m to the east."""
    step = np.arange(5)
    columns = {"time": 1e6 * step, "gyroADC[0]": 0 * step, "GPS_coord[0]": 45e7 + 1000 * step}
    columns |= {"GPS_coord[1]": 7e7 - 1000 * step, "GPS_altitude": 2000 + 10 * step}
    columns |= {"GPS_speed": 0 * step + 1000, "GPS_ground_course": 0 * step + 2700}
    log = open_log(write(tmp_path / "a.csv", columns))
    place = [signal(log, f"position.{axis}", "m")[1][1] for axis in NED]
    assert place == pytest.approx([11.1132, -7.8847, -1], abs=1e-3)
    assert signal(log, "velocity.east", "m/s")[1] == pytest.approx(-10)
