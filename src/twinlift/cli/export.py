"""`twinlift export`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from twinlift.api.export import export, law_warnings
from twinlift.cli.options import AsJson, Flag, Force, Settings, scenario_from
from twinlift.cli.output import ProgressBar, show
from twinlift.errors import InputError
from twinlift.scenario.scenario import Scenario
from twinlift.sim.plan import plan_of
from twinlift.views.summary import collapsed


def command(
    kind: Literal["ardupilot", "c", "fmu", "mjcf", "csv", "mat"],
    source: str,
    /,
    *,
    out: Path,
    precision: Literal["float32", "float64"] | None = None,
    controller_only: Flag = False,
    parameters: Annotated[tuple[str, ...], Parameter(name="--parameter")] = (),
    platforms: Annotated[
        tuple[Literal["linux", "windows", "macos"], ...], Parameter(name="--platform")
    ] = (),
    settings: Settings = (),
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Write a scenario or a run in another tool's format.

    Args:
        kind: ardupilot exports a parameter file for that firmware, c the autopilot, fmu and mjcf
            the vehicle, and csv and mat the signals of a run.
        source: A scenario or, for csv and mat, a saved run.
        out: The file to write or, for c, the folder.
        precision: For c: float32 (float, the default) or float64 (double).
        controller_only: For c: leave out the estimator and the guidance.
        parameters: For fmu: a scenario key to expose as a parameter. Repeatable.
        platforms: For fmu: build the binary only for this platform. Repeatable.
    """
    of_run = kind in ("csv", "mat")
    if of_run and settings:
        raise InputError("a run has been flown already, so this has no effect", "--set")
    options: dict[str, Any] = {
        "precision": precision,
        "parameters": parameters,
        "platforms": platforms,
    }
    options["controller_only"] = controller_only
    given = {name: value for name, value in options.items() if value}
    subject = source if of_run else scenario_from(source, settings)
    with ProgressBar("Exporting"):
        path = export(kind, subject, out, force=force, **given)
    summary: dict[str, Any] = {"file": str(path)}
    lines = [f"Wrote {path}"]
    if kind == "c" and isinstance(subject, Scenario):
        from twinlift.interop.board.source import firmware_estimates

        summary["warnings"] = law_warnings(subject)
        summary["reads_truth"] = names = firmware_estimates(plan_of(subject), controller_only)
        lines.append(
            f"No sensor supplies these inputs, so the firmware must estimate them: "
            f"{collapsed(names)}."
            if names
            else "A sensor supplies every measured input."
        )
    if kind == "ardupilot" and isinstance(subject, Scenario):
        from twinlift.interop.ardupilot.export import layout_for, parameters_of

        written, firmware = parameters_of(subject), layout_for(subject).firmware
        summary |= {"firmware": firmware, "parameters": written.values}
        summary["warnings"] = written.warnings
        lines[0] += f": {len(written.values)} parameters for {firmware}."
        lines += [f"Note: {warning}." for warning in written.warnings]
    show(summary, lambda: "\n".join(lines), as_json)
