"""The hardware link on loopback, against the exported controller as a process."""

import subprocess
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import twinlift
from benchmarks.harness import Row

_FIRMWARE = Path(__file__).parents[1] / "examples" / "firmware"


def measure() -> Iterator[Row]:
    scenario = twinlift.load("bicopter", {"control.rate": "1 kHz"})
    with TemporaryDirectory() as folder:
        twinlift.export("c", scenario, folder)
        make = ["make", "--silent", "-C", str(_FIRMWARE), f"CONTROLLER={folder}", "desktop"]
        subprocess.run(make, check=True)
        with subprocess.Popen([Path(folder, "desktop")], stdout=subprocess.PIPE) as board:
            try:
                assert board.stdout
                url = board.stdout.readline().decode().strip()
                link = twinlift.hil(scenario, url, paced=True).summary["link"]
            finally:
                board.kill()
    latency = ", ".join(f"{name} {1e6 * t:,.0f} µs" for name, t in link["latency"].items())
    yield Row(
        "`hil --paced`, bicopter at 1 kHz on loopback",
        f"{link['deadlines_met']:.2%} of {link['ticks']:,} deadlines met; latency {latency}; "
        f"jitter {1e6 * link['jitter']:,.0f} µs",
    )
