import gc
import json
import os
from dataclasses import dataclass
from random import Random
from tempfile import TemporaryDirectory

import pytest

import twinlift
from twinlift.cli import main
from twinlift.kernel import native
from twinlift.kernel.cores import cores
from twinlift.plant import vehicle
from twinlift.scenario.document import built_ins

FIRST = ("test_docs.py", "test_in_browser.py", "test_live_in_browser.py")
"""These files hold the longest tests. One that began last would leave the other cores idle."""


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than the cores, since a worker often waits for a browser, a board or the disk."""
    return cores() + 1


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    """In a fresh clone, workers that import the files in one order would each compile them all."""
    report = yield
    if isinstance(collector, pytest.Directory) and (worker := os.getenv("PYTEST_XDIST_WORKER")):
        Random(worker).shuffle(report.result)
    return report


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: (item.path.name not in FIRST, item.path.parts))


def pytest_collection_finish():
    """Modules and tests stay to the end, so the collector need not look through them each time."""
    gc.freeze()


def pytest_configure(config):
    """Tests never touch the user's own cache. Parallel workers inherit this one."""
    gc.set_threshold(100_000)
    # Optimised code repays its cost after about this many runs. A user's cache keeps it for later
    # flights, so the product's threshold is lower. Both forms of the code give the same bits.
    native.RUNS_TO_OPTIMISE = 500_000
    if "TWINLIFT_CACHE" not in os.environ:
        folder = TemporaryDirectory(prefix="twinlift-cache-", ignore_cleanup_errors=True)
        config.add_cleanup(folder.cleanup)
        os.environ["TWINLIFT_CACHE"] = folder.name


@pytest.fixture(scope="session", autouse=True)
def built_ins_are_kept():
    """Many files fly them, and between two files thousands of variants would push them out."""
    recent = vehicle._assembled.get
    common = [twinlift.load(name).parts for name in built_ins()]
    # A flapper's law is designed without the wind, and many tests take the wind away.
    common += [vehicle.Parts({n: p.without_wind() for n, p in parts.items()}) for parts in common]
    for calm in ({}, {"air.turbulence.intensity": 0}):
        common.append(twinlift.load("tiltrotor-ideal", {"air.wind": [0, 0, 0], **calm}).parts)
    kept = dict.fromkeys(parts.identity for parts in common)

    def get(identity, make):
        if identity not in kept:
            return recent(identity, make)
        with vehicle._assembled._lock:
            kept[identity] = kept[identity] or make()
        return kept[identity]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(vehicle._assembled, "get", get)
        yield


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Call the command in this process, from an empty folder."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        status = main([str(argument) for argument in arguments])
        return Result(status, *capsys.readouterr())

    return call
