import itertools
import random
import signal
import socket
from pathlib import Path

import numpy as np
import pytest
from interop.board.boards import LOOPBACK, desktop_board, farthest, make, wire

import twinlift
from twinlift.interop.board.frames import Decoder, Frame, Kind
from twinlift.sim.interrupts import termination_as_interrupt

HOP = {"run.duration": "1 s", "mission": [{"at": 0, "position": [1, 1, -11]}]}
BRIEF = ("--set", "run.duration=0.5 s", "--set", "mission=[]")


@pytest.fixture(scope="module")
def board(exported):
    with desktop_board(exported("bicopter", "float64")) as url:
        yield url


@pytest.fixture(scope="module")
def hop():
    return twinlift.load("bicopter", HOP)


def changing(numbers, change):
    return lambda number, frame: change(frame) if number in numbers else frame


def lost(frame):
    return b""


def flipped(frame):
    return frame[:9] + bytes([frame[9] ^ 0x10]) + frame[10:]


def test_frames_survive_any_chunking_and_no_damaged_one_is_taken():
    draw = random.Random(0)
    for _ in range(300):
        payloads = [bytes(draw.choices(b"\xc0\xdb\xdc\xdd\0a", k=draw.randrange(20))) for _ in "ab"]
        first, second = (Frame(Kind.INPUTS, draw.getrandbits(32), p) for p in payloads)
        damaged = bytearray(first.encoded())
        damaged[draw.randrange(1, len(damaged) - 1)] ^= 1 << draw.randrange(8)
        stream, decoder = first.encoded() + damaged + second.encoded(), Decoder()
        cut = draw.randrange(len(stream))
        assert decoder.feed(stream[:cut]) + decoder.feed(stream[cut:]) == [first, second]
        assert decoder.corrupt >= 1


def test_lockstep_over_a_serial_device_gives_the_simulators_record(board, hop):
    with wire(board, terminal=True) as device:
        flight = twinlift.hil(hop, device, timeout=30)
    pure = twinlift.simulate(hop)
    assert flight.units == pure.units
    for name in pure:
        assert flight[name] == pytest.approx(pure[name], abs=1e-9), name
    link = flight.summary["link"]
    assert link["ticks"] == 100 and link["jitter"] > 0
    assert 0 < link["latency"]["median"] <= link["latency"]["p99"] <= link["latency"]["max"]


def test_a_flight_with_a_board_is_on_disk_as_it_flies_and_ends_on_sigterm(board, tmp_path):
    def terminate(_):
        if (tmp_path / "flown.toml").exists() and twinlift.read(tmp_path)["time"][-1] > 0:
            signal.raise_signal(signal.SIGTERM)

    scenario = twinlift.load("bicopter", HOP | {"run.duration": "1 h"})
    with termination_as_interrupt(then_exit=False):
        twinlift.hil(scenario, board, out=tmp_path, report=False, progress=terminate)
    summary = twinlift.read(tmp_path).summary
    assert "stopped by SIGTERM" in summary["cause"] and summary["link"]["ticks"] > 1


@pytest.mark.parametrize("direction", ["to_board", "to_computer"])
@pytest.mark.parametrize("fault", [lost, flipped, lambda frame: frame[:20]])
def test_lockstep_recovers_from_a_bad_frame_without_a_trace(board, hop, direction, fault):
    with wire(board, **{direction: changing({0, 30}, fault)}) as url:
        flight = twinlift.hil(hop, url, timeout=1)
    assert flight.summary["link"]["resent_frames"] >= 1
    assert flight.summary["link"]["missed_deadlines"] >= 1
    assert farthest(flight, twinlift.simulate(hop)) < 1e-9


def test_noise_and_echoes_between_frames_change_nothing(board, hop):
    draw = random.Random(2)

    def noisy(number, frame):
        return draw.randbytes(draw.randrange(900)) + frame * (1 + number % 2)

    with wire(board, noisy, noisy) as url:
        flight = twinlift.hil(hop, url, timeout=30)
    assert flight.summary["link"]["corrupt_frames"] > 100
    assert farthest(flight, twinlift.simulate(hop)) < 1e-9


@pytest.mark.parametrize("pacing", [(), ("--paced",)])
def test_a_board_that_falls_silent_times_out_and_the_log_is_kept(cli, board, pacing):
    with wire(board, to_computer=changing(range(21, 10**6), lost)) as url:
        result = cli("hil", "bicopter", "--port", url, "--timeout", 1, "--out", "run", *pacing)
    assert result.status == 1 and "time-out. The board gave no answer for 1 s" in result.out
    kept = twinlift.read("run")
    assert kept.summary["outcome"] == "interrupted" and kept.summary["link"]["missed_deadlines"]
    assert 0.2 <= kept["time"][-1] < 1.5 and kept["position.down"] == pytest.approx(-10)


def test_a_cut_wire_ends_the_flight_and_the_log_is_kept(board, hop):
    with wire(board, to_board=changing({41}, lambda frame: None)) as url:
        flight = twinlift.hil(hop, url, timeout=30)
    assert "the link to the board broke" in flight.summary["cause"]
    assert flight["time"][-1] == pytest.approx(0.4, abs=0.002)


def test_a_board_that_forgets_the_greeting_does_not_fly_on_from_a_blank_state(board, hop):
    other_hello = Frame(Kind.HELLO, 0, bytes(4)).encoded()
    with wire(board, to_board=changing({11}, lambda frame: other_hello + frame)) as url:
        assert "the board restarted" in twinlift.hil(hop, url, timeout=30).summary["cause"]


def test_a_controller_that_meets_nan_ends_the_flight(board, hop):
    def all_nan(encoded):
        (frame,) = Decoder().feed(encoded)
        return frame._replace(payload=b"\xff" * len(frame.payload)).encoded()

    with wire(board, to_board=changing({11}, all_nan)) as url:
        assert "NaN or infinity" in twinlift.hil(hop, url, timeout=30).summary["cause"]


def test_paced_flight_holds_the_commands_through_a_lost_frame(board, hop):
    with wire(board, to_computer=changing({31}, lost)) as url:
        flight = twinlift.hil(hop, url, paced=True, timeout=30)
    link, thrust = flight.summary["link"], flight["command.rotors.left.thrust"]
    assert flight.summary["outcome"] == "completed" and link["resent_frames"] == 0
    assert link["deadlines_met"] <= 0.99 and link["missed_deadlines"] >= 1
    assert np.count_nonzero(np.diff(thrust[:-1]) == 0) >= 1
    assert "late or lost" in flight.summary["notices"][-1]["message"]
    assert farthest(flight, twinlift.simulate(hop)) < 0.05


def test_paced_at_a_kilohertz_reports_the_share_of_deadlines_met(cli):
    fast = ("bicopter", *BRIEF, "--set", "control.rate=1 kHz")
    cli("export", "c", *fast, "--out", "board")
    with desktop_board(Path("board").absolute()) as url:
        summary = cli("hil", *fast, "--port", url, "--paced", "--no-report", "--json").json
    link = summary["link"]
    assert (summary["outcome"], link["mode"], link["ticks"]) == ("completed", "paced", 500)
    assert link["deadlines_met"] == pytest.approx(1 - link["missed_deadlines"] / 500)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["control.rate=200 Hz"], "every 10 ms, not"),
        (["unset=rotors.right", "rotors.other.mirror=left"], "names, units or order differ"),
    ],
)
def test_the_handshake_refuses_a_board_built_for_other_signals(cli, board, settings, message):
    options = [word for setting in settings for word in ("--set", setting)]
    result = cli("hil", "bicopter", "--port", board, "--timeout", 30, *options)
    assert result.status == 2 and "built for other signals" in result.err and message in result.err
    assert not list(Path().glob("runs/*"))


def test_a_board_that_never_answers_and_a_port_that_is_not_there_are_named(cli):
    with socket.create_server((LOOPBACK, 0)) as mute:
        url = f"socket://{LOOPBACK}:{mute.getsockname()[1]}"
        silent = cli("hil", "bicopter", "--port", url, "--timeout", 0.1)
    assert silent.status == 1 and "nothing came" in silent.err
    for port in (Path("no-such-device").absolute(), "sockt://here"):
        missing = cli("hil", "bicopter", "--port", port)
        assert missing.status == 2 and "cannot open" in missing.err


@pytest.mark.parametrize("name", ["summary.json", "report.html"])
def test_an_existing_run_is_refused_before_the_flight(cli, name):
    Path("run").mkdir()
    Path("run", name).write_text("mine")
    assert "--force" in cli("hil", "bicopter", "--port", "loop://", "--out", "run").err


def test_a_board_that_fails_a_requirement_exits_1_with_the_verdict_first(cli, board):
    never = ["--set", "require=[{signal = 'position.down', at_most = '-20 m'}]"]
    result = cli("hil", "bicopter", *BRIEF, *never, "--port", board, "--timeout", 30, "--no-report")
    assert result.status == 1 and result.out.startswith("bicopter: failure; completed")
    assert result.out.index("Failed position.down at 0 s") < result.out.index("Link:")


def test_a_controller_that_is_exported_alone_is_sent_the_estimates(tmp_path):
    scenario = twinlift.load("bicopter", {"estimator.kind": "ekf", "run.duration": 6})
    folder = twinlift.export("c", scenario, tmp_path / "board", controller_only=True)
    assert "covariance" not in (folder / "controller.h").read_text()
    assert "passed: 600 steps" in make(folder, "test")
    with desktop_board(folder) as url:
        flight = twinlift.hil(scenario, url, controller_only=True)
    assert farthest(flight, twinlift.simulate(scenario)) < 0.01


def test_a_board_that_is_still_starting_is_greeted_again_and_again(board, hop):
    """It misses more greetings than the ten tries that any other question gets."""
    sent = itertools.count()
    with wire(board, to_board=lambda _, frame: frame * (next(sent) >= 12)) as url:
        assert twinlift.hil(hop, url, timeout=30).summary["outcome"] == "completed"
