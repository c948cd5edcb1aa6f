"""Write scenario-reference.md from the schema: `python docs/make_reference.py`."""

import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from twinlift.assembly import PARTS
from twinlift.control import CONTROLLERS
from twinlift.scenario.metrics import Metric
from twinlift.scenario.scenario import TABLES
from twinlift.schema import Quantity, Table
from twinlift.schema.table import tables_in
from twinlift.units import display

INTRODUCTION = """# Scenario reference

This page is generated from the schema by `python docs/make_reference.py`. A bare number is in the
unit shown; see [units](frames.md#units). A key whose default is blank may be left out. The
top-level keys `format`, `name`, `extends`, `unset` and `perturbed`, and `mirror` in any named
part, are explained in [Scenarios and runs](scenarios.md).
"""


def nested(annotation: Any) -> Iterator[Any]:
    yield annotation
    for argument in get_args(annotation):
        yield from nested(argument)


def row(name: str, field: FieldInfo) -> str:
    parts = [*field.metadata, *nested(field.annotation)]
    unit = next((part.unit for part in parts if isinstance(part, Quantity)), "")
    choices = [f"`{c}`" for part in parts if get_origin(part) is Literal for c in get_args(part)]
    default = "required" if field.is_required() else shown(field.default, unit)
    meaning = (field.description or "").replace("|", "\\|")
    return f"| `{name}` | {', '.join(choices) or unit.replace('*', '·')} | {default} | {meaning} |"


def shown(value: Any, unit: str) -> str:
    if isinstance(value, tuple):
        return ", ".join(shown(item, unit) for item in value) if all(map(is_plain, value)) else ""
    if isinstance(value, float):
        return display(value, unit if unit.startswith("rad") else "")
    return str(value).lower() if is_plain(value) else ""


def is_plain(value: Any) -> bool:
    return isinstance(value, float | int | str)


def section(path: str, model: type[Table], seen: dict[type, str], level: int) -> Iterator[str]:
    kind = model.model_fields.get("kind")
    title = f"`{path}`" + (f", kind `{kind.default}`" if kind and is_plain(kind.default) else "")
    if model in seen:
        yield f"\n{title} has the keys of {seen[model]}."
        return
    seen[model] = title
    yield f"\n{'#' * level} {title}\n"
    if summary := inspect.cleandoc(vars(model).get("__doc__") or "").partition("\n\n")[0]:
        yield f"{summary}\n"
    yield "| Key | Unit or choices | Default | Meaning |\n| --- | --- | --- | --- |"
    fields = {n: f for n, f in model.model_fields.items() if n != "kind" or f.description}
    if path == "control" and (base := model.__base__) in seen:
        fields = {n: f for n, f in fields.items() if n not in base.model_fields}
        yield f"| | | | Also the keys of {seen[base]} |"
    yield from (row(name, field) for name, field in fields.items())
    for name, field in fields.items():
        for inner in dict.fromkeys(tables_in(field.annotation)):
            many = ".NAME" if get_origin(field.annotation) is dict else ""
            yield from section(f"{path}.{name}{many}", inner, seen, 3)


def reference() -> str:
    parts = sorted(PARTS.all().items(), key=lambda item: (item[1].order, item[0]))
    tables: list[tuple[str, type[Table]]] = [
        *((f"{name}.NAME" if part.named else name, part) for name, part in parts),
        *(("control", control) for _, control in sorted(CONTROLLERS.all().items())),
        *((f"{name}.NAME" if table is Metric else name, table) for name, table in TABLES.items()),
    ]
    lines, seen = [INTRODUCTION.rstrip()], {}
    for path, model in tables:
        if model.__module__.startswith("twinlift."):
            lines += section(path, model, seen, 2)
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("scenario-reference.md").write_text(reference(), encoding="utf-8")
