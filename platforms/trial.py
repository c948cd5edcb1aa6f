"""Use the command as a user would, in a folder with an awkward name, and print some figures."""

import io
import json
import subprocess
import sys
from contextlib import chdir, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import fmpy

from twinlift.cli import main
from twinlift.scenario.document import built_ins

_DURATIONS = {"x-wing": 1, "flapper": 1, "flapper-stand": 0.2, "ornithopter": 2}
"""In seconds. Emulation is slow."""


def twinlift(*words: str) -> Any:
    with redirect_stdout(io.StringIO()) as printed:
        # A flight that is cut short fails its mission, and so exits with 1.
        assert main([*words, "--json"]) in (0, 1), printed.getvalue()
    return json.loads(printed.getvalue())


def figures(folder: Path) -> dict[str, float]:
    found = {}
    for name in built_ins():
        scenario, out = folder / f"机 {name}.toml", f"飞行 {name}"
        duration = _DURATIONS.get(name, 8)
        scenario.write_text(f'# 试飞\nextends = "{name}"\nrun.duration = {duration}\n', "utf-8")
        summary = twinlift("run", scenario.name, "--out", out, "--no-report")
        assert summary["outcome"] == "completed", summary
        found[name] = summary["final"]["position.down"]
    for precision in ("float64", "float32"):
        varied = ["--vary", "body.mass=uniform(8 kg, 9 kg)", "--precision", precision]
        out = ["--out", f"扫描 {precision}", "--runs", "40", "--threads", "2"]
        summary = twinlift("sweep", "机 bicopter.toml", *varied, *out)
        found[f"sweep in {precision}"] = summary["success_rate"]
        assert "<html" in (folder / out[1] / "report.html").read_text("utf-8")
    twinlift("report", "飞行 tiltrotor", "--out", "报告 1.html")
    assert "机 tiltrotor" in (folder / "报告 1.html").read_text("utf-8")
    # A new process writes its summary to a pipe, in the system's code page.
    command = [sys.executable, "-m", "twinlift", "run", "机 bicopter.toml"]
    done = subprocess.run(command, input=b"", capture_output=True)
    assert done.returncode == 0, done.stderr
    return found


def fmu_figures(file: Path, folder: Path) -> dict[str, float]:
    """Run the rotors up for a second, in turbulence."""
    unpacked, description = fmpy.extract(file, folder / "fmu"), fmpy.read_model_description(file)
    instance = fmpy.instantiate_fmu(unpacked, description)
    names = [v.name for v in description.modelVariables]
    inputs = {n: 50.0 for n in names if n.startswith("command.") and n.endswith(".thrust")}
    log = fmpy.simulate_fmu(unpacked, stop_time=1, fmu_instance=instance, start_values=inputs)
    instance.freeInstance()
    return {f"FMU's {name}": float(log[name][-1]) for name in ("position.down", "measured.rate.x")}


if __name__ == "__main__":
    fmu = Path("tiltrotor.fmu").resolve()
    with TemporaryDirectory(prefix="双升力 试验 ") as scratch, chdir(scratch):
        print(json.dumps(figures(Path(scratch)) | fmu_figures(fmu, Path(scratch))))
