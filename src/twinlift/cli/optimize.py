"""`twinlift optimize`."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from twinlift.api.optimize import optimize
from twinlift.cli.options import (
    AsJson,
    Flag,
    Force,
    ScenarioName,
    Settings,
    defaults_of,
    pairs,
    scenario_from,
)
from twinlift.cli.output import ProgressBar, aligned, show
from twinlift.cli.sweep import specs
from twinlift.cli.trim import Climb, Speed
from twinlift.units import display

_DEFAULTS = defaults_of(optimize)
Text = Annotated[str | None, Parameter(allow_leading_hyphen=True)]
_STOPPED = {
    "interrupt": "Stopped early. This is the best design so far, and no run has confirmed it.",
    "evaluations": "The search ran out of evaluations. This is the best design so far.",
}


def command(
    scenario: ScenarioName,
    /,
    *,
    vary: tuple[str, ...],
    minimize: Text = None,
    maximize: Text = None,
    subject_to: Annotated[tuple[str, ...], Parameter(allow_leading_hyphen=True)] = (),
    tie: tuple[str, ...] = (),
    speed: Speed = None,
    climb: Climb = _DEFAULTS["climb"],
    runs: int | None = None,
    accept_failures: Flag = False,
    evaluations: int | None = None,
    out: Path | None = None,
    settings: Settings = (),
    force: Force = False,
    as_json: AsJson = False,
) -> int:
    """Choose the values of some keys for the best metric of a flight or a trim.

    Args:
        vary: KEY=between(a, b) for a key to choose. Any other form is as for sweep, and makes a
            Monte Carlo set. Repeatable.
        minimize: A metric of the flight, one of a trim such as trim.power, or a varied key.
        maximize: The same, for a metric to make as large as it can be.
        subject_to: A constraint, such as "energy <= 20 kJ". Repeatable.
        tie: KEY=EXPRESSION, for a key that follows the chosen ones, such as
            "body.mass=6 kg + 0.3 kg/Ah * battery.capacity". Repeatable.
        runs: The number of flights in the Monte Carlo set. The default is 16 if a key is drawn.
        accept_failures: Count a flight that crashes or fails a requirement, with its metrics as
            they were when it ended.
        evaluations: The most designs to try. The default is 200, and 50 more for each key.
        out: The scenario file to write.
    """
    with ProgressBar("Optimising") as progress:
        result = optimize(
            scenario_from(scenario, settings),
            specs(vary),
            minimize=minimize,
            maximize=maximize,
            subject_to=subject_to,
            tie=pairs(tie, "--tie"),
            speed=speed,
            climb=climb,
            runs=runs,
            accept_failures=accept_failures,
            evaluations=evaluations,
            out=out,
            force=force,
            progress=progress,
        )
    show(result.summary, lambda: "\n".join(_lines(result.summary)), as_json)
    return 0 if result.converged else 1


def _lines(summary: Mapping[str, Any]) -> Iterator[str]:
    goal, rows = summary["goal"], [["", "Start", "Result", ""]]
    yield _headline(summary)
    for name, key in summary["keys"].items():
        ends = (display(value, key["unit"]) for value in (key["start"], summary["values"][name]))
        rows.append([name, *ends, f"at its {key['at_bound']} bound" if key["at_bound"] else ""])
    for name, key in summary["tied"].items():
        rows.append([name, "", display(key["value"], key["unit"]), "tied"])
    start = "none" if goal["start"] is None else display(goal["start"], goal["unit"])
    mean = f"the mean of {summary['runs']} runs" if summary["runs"] > 1 else ""
    if goal["metric"] not in summary["keys"]:
        rows.append([goal["metric"], start, display(summary["objective"], goal["unit"]), mean])
    yield from aligned(rows)
    if summary["constraints"]:
        yield "Constraints:"
        yield from aligned(
            [row["constraint"], display(row["value"], row["unit"]), _state(row)]
            for row in summary["constraints"]
        )
    if conflicts := summary["conflicts"]:
        yield "These cannot all hold:" if len(conflicts) > 1 else "This cannot hold:"
        yield from (f"  {conflict}" for conflict in conflicts)
    yield from (*summary["limits"], *summary["notices"])
    if (flight := summary["confirmation"]) and flight["success"]:
        yield "An ordinary run of this scenario succeeded."
    elif flight:
        yield f"An ordinary run of this scenario failed. {flight['failures'][0]['message']}"
        if summary["feasible"]:
            yield 'To choose only among designs that fly it, add --subject-to "success = 1".'
    if summary["file"]:
        yield f"Wrote {summary['file']}"


def _headline(summary: Mapping[str, Any]) -> str:
    count = f"{summary['evaluations']} designs"
    if summary["stopped_by"]:
        return _STOPPED[summary["stopped_by"]]
    if not summary["feasible"]:
        return f"None of {count} meets every constraint. This one comes nearest."
    if summary["converged"]:
        return f"Converged after {count}."
    return f"The search did not converge. This is the best of {count}."


def _state(row: Mapping[str, Any]) -> str:
    return "fails" if not row["satisfied"] else "binds" if row["binds"] else "holds"
