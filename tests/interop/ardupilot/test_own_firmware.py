"""`sitl --autopilot`, against a stand-in for the firmware."""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import twinlift
from twinlift.interop.ardupilot import process

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux starts a firmware")
HOP = """
extends = "bicopter"
initial.position = [0, 0, 0]
mission = [{ take_off = "1.5 m" }, { land = true }]
"""


@pytest.fixture
def binary(tmp_path, monkeypatch):
    """The stand-in uses only loopback, so it may run where there are no namespaces."""
    monkeypatch.setattr(process, "has_only_loopback", lambda: True)
    path = tmp_path / "ardu copter"
    path.write_text(
        f'#!/bin/sh\nexec "{sys.executable}" "{Path(__file__).parent}/stand_in.py" "$@"'
    )
    path.chmod(0o755)
    return path


@pytest.fixture
def fly(binary, tmp_path, monkeypatch):
    (tmp_path / "hop.toml").write_text(HOP)

    def flown(flaw="", changes=None, params="", out="run", timeout=600, **options):
        monkeypatch.setenv("STAND_IN", flaw)
        (file := tmp_path / f"{out}.param").write_text(f"SCHED_LOOP_RATE,50\n{params}")
        scenario = twinlift.load(tmp_path / "hop.toml", changes)
        flight = twinlift.sitl(
            scenario,
            binary,
            params=file,
            out=tmp_path / out,
            report=False,
            timeout=timeout,
            **options,
        )
        assert not is_running(about(flight.folder)["pid"])
        return flight

    return flown


def about(folder):
    return json.loads((folder / "ardupilot" / "about.json").read_text())


def is_running(pid):
    try:
        return "Z" not in Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return False


def events(flight, kind):
    return [event["message"] for event in flight.summary["events"] if event["kind"] == kind]


def settings(flight, name):
    """The values that a parameter was given in flight, with their times."""
    lines = (flight.folder / "ardupilot" / "console.log").read_text().splitlines()
    return np.array([line.split()[2:] for line in lines if line.startswith(f"set {name} ")], float)


def test_the_command_flies_the_mission_and_leaves_a_record_and_a_report(cli, binary):
    Path("hop.toml").write_text(HOP)
    result = cli("sitl", "hop.toml", "--autopilot", binary.name, "--out", "run", "--timeout", 600)
    assert result.status == 0, result.out + result.err
    assert "ArduCopter V0.0 (stand-in)" in result.out
    flight = twinlift.read("run")
    assert -flight["position.down"].min() == pytest.approx(1.5, abs=0.15)
    assert flight["on_ground"][-1] and flight.summary["landing_error"] < 0.01
    assert events(flight, "autopilot") == ["Arming motors", "Disarming motors"]
    assert events(flight, "leg") == ["Leg 0 began: take_off.", "Leg 1 began: land."]
    assert "Arming motors" in Path("run/report.html").read_text(encoding="utf-8")
    assert cli("sitl", "hop.toml", "--autopilot", binary, "--out", "run").status == 2
    own = ["--params", "run/ardupilot/vehicle.param", "--out", "run", "--force"]
    assert "would replace it" in cli("sitl", "hop.toml", "--autopilot", binary, *own).err


@pytest.mark.parametrize(
    ("flaw", "reason", "flown"),
    [
        ("will not arm", "would not arm in 120 s. It said: Arm: Compass not calibrated", 0),
        ("is a rover", "needs ArduCopter", 0),
        ("is full", "refused 3 mission items: MAV_MISSION_NO_SPACE", 0),
        ("dies", "exited with status 1. Its last output was: PANIC: out of memory", 1),
        ("is killed", "ended by a signal (Killed)", 1),
        ("restarts", "the firmware restarted", 1),
    ],
)
def test_a_firmware_that_fails_gives_its_reason_and_the_log_is_kept(fly, flaw, reason, flown):
    summary = (flight := twinlift.read(fly(flaw).folder)).summary
    assert (summary["outcome"], summary["success"]) == ("interrupted", False)
    assert reason in summary["cause"]
    assert flight["time"][-1] == pytest.approx(flown, abs=0.1)


def test_a_firmware_that_hangs_is_ended_even_if_it_ignores_a_request(fly, monkeypatch):
    from twinlift.interop.ardupilot.autopilot import Autopilot

    def an_hour_later(self, seconds, waiting=Autopilot._waiting):
        waiting(self, seconds + 3600 * ("Stuck" in self._last_words()))

    monkeypatch.setattr(Autopilot, "_waiting", an_hour_later)
    cause = fly("hangs").summary["cause"]
    assert "fell silent for 600 s. Its last output was: Stuck in a loop" in cause


def test_a_failsafe_or_the_end_of_the_run_fails_an_unfinished_mission(fly):
    (failure,) = fly("gives up").summary["failures"]
    assert failure["requirement"] == "failsafe" and "It said: EKF Failsafe" in failure["message"]
    (failure,) = fly("", {"run.duration": 3}, force=True).summary["failures"]
    assert failure["requirement"] == "mission" and "run.duration" in failure["message"]


def test_the_verdict_sees_a_vehicle_that_the_wind_takes_off_its_path(fly):
    stated = {"air.wind": [0, 12, 0], "require": [{"signal": "position.east", "at_most": 1}]}
    summary = fly("", stated).summary
    failed = {failure["requirement"] for failure in summary["failures"]}
    assert {"cross_track", "position.east", "touchdown"} <= failed
    (found,) = summary["diagnosis"]
    assert found["kind"] == "wind" and "own controller, it fails too" in found["seen"]


def test_a_failure_that_the_scenarios_own_controller_avoids_is_put_down_to_the_firmware(fly):
    """The stand-in does not steer."""
    (found,) = fly("", {"air.wind": [0, 5, 0]}).summary["diagnosis"]
    assert found["kind"] == "autopilot" and "own controller, it succeeds" in found["seen"]


def test_faults_reach_the_firmware_in_time_and_what_cannot_act_is_named(fly):
    faults = {
        "gnss": {"kind": "outage", "target": "sensors.position", "at": 1, "duration": 2},
        "height": {"kind": "offset", "target": "sensors.barometer", "at": 2, "offset": 5},
        "echo": {"kind": "frozen", "target": "sensors.rangefinder", "at": 1},
    }
    sensors = {name: {"rate": 10} for name in ("position", "barometer", "rangefinder")}
    own = "NO_SUCH_GAIN,1\nCOMPASS_DEV_ID,7"
    flight = fly("", {"sensors": sensors, "faults": faults}, own)
    expected = np.array([[0, 1], [1, 3]])
    assert settings(flight, "SIM_GPS1_ENABLE")[1:] == pytest.approx(expected, abs=0.25)
    assert settings(flight, "SIM_BARO_GLITCH")[-1] == pytest.approx([5, 2], abs=0.25)
    notices = " ".join(f"{n['key']}: {n['message']}" for n in flight.summary["notices"])
    for said in ("faults.echo: it did NOT act", "has no NO_SUCH_GAIN", "left out COMPASS_DEV_ID"):
        assert said in notices


def test_flights_at_once_each_have_a_network_with_only_loopback(fly):
    with ThreadPoolExecutor() as pool:
        flights = list(pool.map(lambda out: fly(out=out), ("one", "two")))
    assert all(flight.succeeded for flight in flights)
    ours = str(Path("/proc/self/ns/net").readlink())
    if (theirs := about(flights[0].folder))["network"] == ours:
        pytest.skip("this machine allows no network namespace")
    # A kernel may put idle tunnel devices into every namespace.
    assert not [name for name in theirs["interfaces"] if name.startswith(("e", "w", "docker"))]


def test_without_a_private_network_the_firmware_is_not_started(fly, tmp_path, monkeypatch):
    launcher = tmp_path / "launcher.py"
    launcher.write_text("import os, sys\nos.write(int(sys.argv[1]), b'Operation not permitted')")
    monkeypatch.setattr(process, "_LAUNCHER", launcher)
    monkeypatch.setattr(process, "has_only_loopback", lambda: False)
    with pytest.raises(twinlift.InputError, match=r"private network \(Operation not permitted\)"):
        fly()
    assert not (tmp_path / "run" / "ardupilot" / "about.json").exists()


def test_the_firmware_dies_with_a_simulator_that_is_killed(tmp_path):
    code = """if True:
        import os, pathlib, sys, time
        from twinlift.interop.ardupilot import process
        process.has_only_loopback = lambda: True
        with process.started(pathlib.Path("/bin/sleep"), ["600"], pathlib.Path(sys.argv[1])) as it:
            print(it.child.pid, flush=True)
            os.kill(os.getpid(), 9)
    """
    pid = int(subprocess.run([sys.executable, "-c", code, tmp_path], capture_output=True).stdout)
    deadline = time.monotonic() + 60
    while is_running(pid) and time.monotonic() < deadline:
        time.sleep(0.01)
    assert not is_running(pid)


def test_a_file_that_is_no_program_is_refused(cli):
    Path("notes.txt").write_text("")
    for name, reason in (("nowhere", "no such program"), ("notes.txt", "not an executable")):
        result = cli("sitl", "bicopter", "--autopilot", name)
        assert result.status == 2 and reason in result.err
