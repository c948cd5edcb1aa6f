"""Write a scenario or a run in another tool's format."""

import logging
from collections.abc import Callable
from inspect import signature
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from twinlift.api.flights import flight_of
from twinlift.api.scenarios import load
from twinlift.errors import InputError, TwinliftError, suggestion, without_file
from twinlift.files import refuse_input
from twinlift.plant.keeping import kept
from twinlift.readers.model.library import require_mujoco
from twinlift.scenario.scenario import Scenario
from twinlift.scenario.writing import files_read
from twinlift.sim.plan import plan_of
from twinlift.sim.records import exports

_SCENARIO_WRITERS = {
    "ardupilot": "ardupilot.export:write_parameters",
    "c": "board.source:write_controller",
    "fmu": "fmu.archive:write_fmu",
    "mjcf": "mujoco.mjcf:write_mjcf",
}
_RUN_WRITERS: dict[str, Callable[..., Path]] = {"csv": exports.to_csv, "mat": exports.to_mat}


def export(kind: str, source: Any, out: str | Path, *, force: bool = False, **options: Any) -> Path:
    """Export a scenario as `ardupilot`, `c`, `fmu` or `mjcf`, or a run as `csv` or `mat`.

    `c` takes the options `precision` and `controller_only`. `fmu` takes `platforms`, and
    `parameters`, which are the scenario keys to expose in addition to the default ones.
    If the law in the C does not hold the vehicle, or has poor margins, a warning is logged.
    """
    if kind not in (kinds := [*_SCENARIO_WRITERS, *_RUN_WRITERS]):
        raise InputError(f"cannot export '{kind}'. {suggestion(kind, kinds)}")
    if kind == "mjcf":
        require_mujoco()
    writer = _RUN_WRITERS.get(kind) or resolve_name(f"twinlift.interop.{_SCENARIO_WRITERS[kind]}")
    for option in options.keys() - signature(writer).parameters:
        raise InputError(f"this has no effect on `export {kind}`. Leave it out", option)
    if kind in _RUN_WRITERS:
        return writer(flight_of(source), Path(out), force)
    refuse_input(out, files_read(scenario := load(source)))
    path = writer(scenario, Path(out), force, **options)
    for warning in law_warnings(scenario) if kind == "c" else ():
        logging.getLogger("twinlift").warning("warning: %s", warning)
    return path


@kept
def law_warnings(scenario: Scenario) -> list[str]:
    """What `check` finds of the closed loop. The C's self-test replays a bad law just as well."""
    from twinlift.studies.check import Verdict, loop

    verdict = Verdict(scenario.vehicle.mass)
    try:
        loop.check_stability(plan_of(scenario), verdict)
    except TwinliftError as error:
        verdict.warn("control", f"Its stability could not be judged: {without_file(error)}")
    return [f"{finding.key}: {finding.message}" for finding in verdict.findings]
