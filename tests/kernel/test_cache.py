"""Whatever state the cache is in, the code that runs is right."""

import errno
import math
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import twinlift
from twinlift.kernel import Program, Stage, cache, native
from twinlift.kernel.machine import compiled


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TWINLIFT_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def compilations(monkeypatch):
    """For each time that the stage of `cube` is compiled, whether it is optimised."""
    calls, compile_ = [], native._compile

    def counted(assembly, optimised):
        calls.extend([optimised] * ("%pool, i64 0" in assembly))
        return compile_(assembly, optimised)

    monkeypatch.setattr(native, "_compile", counted)
    return calls


def growth(base, plus=0, stages=()):
    """A machine, as a new process would get it."""
    native._code.cache_clear()
    program = Program()
    x = program.memory.add("x", 1)
    program.stages += [Stage("grow", [(x, base * x + plus)]), *stages]
    return compiled(program)


def cube(*arguments, **options):
    machine = growth(*arguments, **options)
    machine.bind(memory := machine.slots.pack(), {"grow": 1})(0, 3)
    return memory[1]


def test_a_graph_is_compiled_once_for_any_numbers_and_another_graph_anew(compilations):
    assert [cube(3), cube(3), cube(4)] == [27, 27, 64]
    assert len(compilations) == 1
    assert cube(3, plus=4) == 79 and len(compilations) == 2


def test_loops_share_the_code_of_a_stage(compilations):
    assert [cube(3), cube(4, stages=[Stage("idle")])] == [27, 64]
    assert len(compilations) == 1


def test_a_stage_is_lowered_once_whatever_follows_it_and_again_if_its_slots_move(monkeypatch):
    lowered, outline = [], native._outline
    monkeypatch.setattr(native, "_outline", lambda lower: lowered.append(1) or outline(lower))

    def tripled(*names):
        program, before = Program(), len(lowered)
        slots = {name: program.memory.add(name, 5 if name == "x" else 1) for name in names}
        program.stages.append(Stage("triple", [(slots["y"], 3 * slots["x"])]))
        machine = compiled(program)
        machine.bind(memory := machine.slots.pack(), {"triple": 1})(0, 1)
        return machine.slots.unpack(memory)["y"], len(lowered) - before

    assert tripled("x", "a", "y")[0] == 15
    assert tripled("x", "a", "y", "later") == (15, 0)
    assert [tripled(*names) for names in ("axy", "xya", "yax")] == [(15, 1)] * 3


@pytest.mark.parametrize("steps", [1, 5000, 20_000])
def test_a_stage_is_optimised_once_it_runs_often_and_stays_so(compilations, monkeypatch, steps):
    monkeypatch.setattr(native, "RUNS_TO_OPTIMISE", 8000)
    machine = growth(1, plus=3)
    machine.bind(memory := machine.slots.pack(), {"grow": 10})(0, 20_000)
    assert compilations == [False]
    run = machine.bind(memory, {"grow": 1})
    for first in range(0, 20_000, steps):
        run(first, steps)
    assert compilations == [False, True] and memory[1] == 1 + 3 * 22_000
    growth(1, plus=5).bind(memory, {"grow": 1})(0, 20_000)
    assert compilations == [False, True] and memory[1] == 1 + 3 * 22_000 + 5 * 20_000


def test_a_flight_has_the_same_bits_in_plain_and_in_optimised_code(compilations, monkeypatch):
    native._code.cache_clear()
    logs, scenario = [], twinlift.load("bicopter", {"body.mass": "8.517 kg"})  # Flown only here.
    for runs, optimised in ((math.inf, False), (1, True)):
        monkeypatch.setattr(native, "RUNS_TO_OPTIMISE", runs)
        logs.append(
            {n: values.tobytes() for n, values in dict(twinlift.simulate(scenario)).items()}
        )
        assert any(compilations) == optimised
    assert logs[0] == logs[1]


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:-9], lambda b: b[:99] + bytes([b[99] ^ 1]) + b[100:]]
)
def test_a_damaged_entry_is_built_again_and_mended(folder, compilations, damage):
    cube(3)
    for entry in folder.iterdir():
        entry.write_bytes(damage(entry.read_bytes()))
    assert [cube(3), cube(3)] == [27, 27]
    assert len(compilations) == 2


def test_an_entry_under_the_name_of_another_is_not_run(folder):
    cube(3), cube(4)
    entries = list(folder.iterdir())
    contents = [entry.read_bytes() for entry in entries]
    for entry, other in zip(entries, contents[1:] + contents[:1], strict=True):
        entry.write_bytes(other)
    assert [cube(3), cube(4)] == [27, 64]


def test_a_cache_that_cannot_be_made_costs_only_time(folder):
    folder.write_text("a file is in the way")
    assert cube(3) == 27


@pytest.mark.parametrize("fault", [errno.ENOSPC, errno.EROFS])
def test_a_full_or_read_only_cache_keeps_no_scraps(folder, monkeypatch, fault):
    write = Path.write_bytes

    def failing(path, data):
        write(path, data[:10])
        raise OSError(fault, "refused")

    monkeypatch.setattr(Path, "write_bytes", failing)
    assert cube(3) == 27
    assert not list(folder.iterdir())


def test_writers_that_share_a_cache_never_show_half_an_entry(folder):
    versions = [bytes([n]) * 200_000 for n in range(4)]
    cache.write("key", versions[0])

    def churn(code):
        return [cache.write("key", code) or cache.read("key") in versions for _ in range(20)]

    with ThreadPoolExecutor(4) as pool:
        assert all(map(all, pool.map(churn, versions)))
    assert [path.name for path in folder.iterdir()] == ["key"]


def key(number):
    return f"{number:064x}"


@pytest.mark.parametrize("size", [10, 3000], ids=["many entries", "large entries"])
def test_the_cache_stays_within_its_limits(folder, monkeypatch, size):
    monkeypatch.setattr(cache, "MOST_BYTES", 100_000)
    monkeypatch.setattr(cache, "MOST_ENTRIES", 50)
    for number in range(150):
        cache.write(key(number), bytes(size))
        sizes = [path.stat().st_size for path in folder.iterdir()]
        assert len(sizes) <= 50 and sum(sizes) <= 100_000
    assert len(sizes) > 25 and cache.read(key(149)) == bytes(size)


def test_pruning_keeps_what_is_in_use_and_what_is_not_ours(folder, monkeypatch, compilations):
    cube(3)
    in_use = len(list(folder.iterdir()))
    abandoned = [folder / key(n) for n in range(30)] + [folder / f"{key(0)}.{'a' * 32}"]
    for path in (*abandoned, folder / "notes.txt"):
        path.write_text("old")
    for path in folder.iterdir():
        os.utime(path, (0, 2 if path in abandoned[:-1] else 1))
    monkeypatch.setattr(cache, "MOST_ENTRIES", 10)
    cube(3)
    assert all(path.exists() for path in abandoned), "a warm start does not prune"
    cache.write(key(99), b"new")
    assert sum(path.exists() for path in abandoned) == 9 - in_use and not abandoned[-1].exists()
    assert (folder / "notes.txt").exists()
    assert (cube(3), len(compilations)) == (27, 1)


def test_an_entry_that_others_prune_is_whole_or_missing(monkeypatch):
    monkeypatch.setattr(cache, "MOST_ENTRIES", 4)

    def churn(writer):
        code = bytes([writer]) * 50_000
        keys = [key(100 * writer + n) for n in range(40)]
        return all(cache.write(k, code) or cache.read(k) in (code, None) for k in keys)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(churn, range(4)))
