"""`python -m platforms linux|windows FOLDER`."""

import argparse
import json
import math
import shutil
import subprocess
import sys
from pathlib import Path

import twinlift
from platforms.emulation import CHECKOUT, Emulator

CORE = [
    "tests/kernel",
    "tests/mechanics",
    "tests/plant",
    "tests/units",
    "tests/sim/test_flights.py",
]
_HAS_AVX2 = "from twinlift.kernel.native import best_lanes; assert best_lanes('float64') == 4"
_TOLERANCE = 1e-6


def trial(python: str | Path, folder: Path) -> dict[str, float]:
    # Wine needs pipes for all three streams.
    script = shutil.copy(CHECKOUT / "platforms/trial.py", folder)
    done = subprocess.run([python, Path(script).name], cwd=folder, input=b"", capture_output=True)
    if done.returncode:
        sys.exit(done.stderr.decode(errors="replace"))
    return json.loads(done.stdout.splitlines()[-1])  # FMPy may print before it.


def windows(emulator: Emulator) -> int:
    twinlift.export("fmu", "tiltrotor", emulator.folder / "tiltrotor.fmu", force=True)
    theirs, ours = (trial(p, emulator.folder) for p in (emulator.windows(), sys.executable))
    for name, value in ours.items():
        print(f"{name}: {theirs[name]:.9g} on Windows, {value:.9g} here")
    return not all(math.isclose(theirs[n], ours[n], abs_tol=_TOLERANCE) for n in ours)


def linux(emulator: Emulator) -> int:
    subprocess.run([python := emulator.linux(), "-c", _HAS_AVX2], check=True)
    return subprocess.call([python, "-m", "pytest", "-q", *CORE], cwd=CHECKOUT)


parser = argparse.ArgumentParser(description="Try Twinlift on x86-64, under emulation.")
parser.add_argument("system", choices=["linux", "windows"])
parser.add_argument("folder", type=Path, help="it is kept for the next time")
arguments = parser.parse_args()
sys.exit(
    {"linux": linux, "windows": windows}[arguments.system](Emulator(arguments.folder.resolve()))
)
