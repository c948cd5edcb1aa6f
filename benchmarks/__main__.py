"""Run every benchmark, or those whose module is named: `python -m benchmarks flights`."""

import platform
import sys
from importlib import import_module
from pathlib import Path

from benchmarks.harness import Row

available = sorted(p.stem.removeprefix("bench_") for p in Path(__file__).parent.glob("bench_*.py"))
if unknown := set(sys.argv[1:]) - set(available):
    sys.exit(f"No benchmark is named {', '.join(unknown)}. Choose from: {', '.join(available)}")
print(f"Python {platform.python_version()} on {platform.system()} {platform.machine()}\n")
print("| Case | Measured | Target | Met |\n| --- | --- | --- | --- |")
for name in sys.argv[1:] or available:
    row: Row
    for row in import_module(f"benchmarks.bench_{name}").measure():
        print(row, flush=True)
