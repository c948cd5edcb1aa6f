"""Write a scenario as a TOML file that stands alone, with each key explained."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_origin

import tomlkit

from twinlift.assembly import PARTS
from twinlift.files import claim, refuse_input
from twinlift.scenario.document import FORMAT, files_in
from twinlift.scenario.metrics import Metric
from twinlift.scenario.scenario import TABLES, Scenario
from twinlift.schema import Table
from twinlift.schema.table import table_for, tables_in

_CHOICES = {
    "defaults": "The default values of the keys that are not set above, by type of table.",
    "derived": "Values derived from the keys above. They apply only while those are unchanged.",
}


def files_read(scenario: Scenario) -> list[Path]:
    """Its own files, its data, a model's meshes, and the code of its parts and its controller."""
    files = [*scenario.document.files, *map(Path, files_in(scenario.document.data))]
    for part in scenario.parts.values():
        files += part.included_files()
    for table in (*scenario.parts.values(), scenario.control):
        if code := getattr(sys.modules.get(type(table).__module__), "__file__", None):
            files.append(Path(code))
    return files


def claim_beside(scenario: Scenario, path: str | Path, force: bool) -> Path:
    """Claim a file for a result of this scenario. It may not be one that was read."""
    refuse_input(path, files_read(scenario))
    return claim(path, force)


def flown_toml(scenario: Scenario, about: Mapping[str, Any]) -> str:
    """The scenario as a record states it, with paths that lead from the record's folder."""
    heading = "The scenario as it was flown, with everything that it inherited."
    data = {key: value for key, value in about["scenario"].items() if key != "format"}
    text = to_toml(scenario, heading, data)
    for name, meaning in _CHOICES.items():
        if about[name]:
            lines = (
                f"{tomlkit.key(key.split('.')).as_string()} = {tomlkit.item(value).as_string()}\n"
                for key, value in about[name].items()
            )
            text += f"\n# {meaning}\n[{name}]\n{''.join(lines)}"
    return text


def to_toml(scenario: Scenario, heading: str = "", data: Mapping[str, Any] | None = None) -> str:
    """Every key that the scenario and the files it extends have set, or else those of `data`."""
    models = {**PARTS.loaded(), **TABLES, "control": type(scenario.control)}
    document = tomlkit.document()
    for line in heading.splitlines():
        document.add(tomlkit.comment(line))
    document["format"] = FORMAT
    for name, value in (data or scenario.document.data).items():
        model = models.get(name)
        if isinstance(value, list | tuple) and model and value:
            tables = tomlkit.aot()
            tables.extend(_table(item, model) for item in value)
            document[name] = tables
        elif model is Metric or getattr(model, "named", False):
            document[name] = _table({part: _table(v, model) for part, v in value.items()}, None)
        else:
            document[name] = _table(value, model) if isinstance(value, dict) else value
    return tomlkit.dumps(document)


def _table(data: Mapping[str, Any], model: type[Table] | None) -> Any:
    table, fields = tomlkit.table(), model.model_fields if model else {}
    for name, value in sorted(data.items(), key=lambda item: isinstance(item[1], dict)):
        field = fields.get(name)
        if type(value) is dict:
            annotation = field.annotation if field else None
            if get_origin(annotation) is dict and tables_in(annotation):
                value = {n: _table(v, table_for(annotation, v)) for n, v in value.items()}
                annotation = None
            table[name] = _table(value, table_for(annotation, value))
            continue
        item = tomlkit.item(value)
        if field and field.description:
            item.comment(field.description)
        table[name] = item
    return table
