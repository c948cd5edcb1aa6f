"""Read a scenario from a file, a built-in or a saved run."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from twinlift.scenario.document import built_ins, read_document
from twinlift.scenario.perturbations import set_by_user
from twinlift.scenario.scenario import Scenario
from twinlift.sim.records.choices import tell_notices, with_stated_defaults
from twinlift.sim.records.record import OTHER_CONTROLLER, SUFFIXES, naming_plugins, stored_document


def read_scenario(source: Any, overrides: Mapping[str, Any]) -> Scenario:
    if isinstance(source, Scenario):
        return Scenario(set_by_user(source.document, overrides)) if overrides else source
    if _is_run(source):
        scenario = _of_run(Path(source), overrides)
    else:
        scenario = with_stated_defaults(set_by_user(read_document(source), overrides))
    tell_notices(scenario.document, but=OTHER_CONTROLLER)
    return scenario


def _is_run(source: Any) -> bool:
    if isinstance(source, Mapping) or source in built_ins():
        return False
    path = Path(str(source))
    return os.path.isdir(path) or path.suffix in SUFFIXES  # noqa: PTH112


def _of_run(path: Path, overrides: Mapping[str, Any]) -> Scenario:
    from twinlift.sim.records import storage

    record = storage.read(path)
    with naming_plugins(record.about, record.home):
        document = stored_document(record.about, record.home, record.summary["step"])
        document = replace(document, files=record.files)
        if controller := record.about.get("controller"):
            name, file = controller["name"], controller["file"]
            flown_by = "a board" if "link" in record.summary else f"the function {name}"
            flown_by = "ArduPilot" if "autopilot" in record.summary else flown_by
            text = f"the saved run was flown by {flown_by}, and this by the scenario's controller"
            if file:
                text += f". If you trust the record's copy, pass {record.home / file}:{name}"
            document = replace(document, notices={**document.notices, OTHER_CONTROLLER: text})
        return with_stated_defaults(set_by_user(document, overrides))
