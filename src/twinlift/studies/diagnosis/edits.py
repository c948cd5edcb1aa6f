"""Read and change the checked values of a scenario, by dotted key.

Mirrors, units and `[perturbed]` are already resolved here. The results are flown, never saved.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from copy import copy
from typing import Any, get_args

from twinlift.scenario.scenario import Scenario
from twinlift.schema import Quantity, Table
from twinlift.schema.table import split_key
from twinlift.units import display

Edit = Callable[[Any], Any]

RESIDUE = 0.0301
"""The fraction of a suspect that is left when it is removed.

The equations keep their form, so their compiled code is used again. And a disturbance that only
sets off an unstable loop still does so, and is not blamed. No round number is used, since two
equal constants would change that form too.
"""


def tables_of(scenario: Scenario) -> dict[str, Any]:
    """The parts, and the other tables that shape a flight."""
    own = ("control", "initial", "mission", "run")
    return {**scenario.parts, **{name: getattr(scenario, name) for name in own}}


def members(value: Any) -> dict[str, Any] | None:
    """What a table, or a list of tables, holds. None for any other value."""
    if isinstance(value, Table):
        return {name: getattr(value, name) for name in type(value).model_fields}
    if isinstance(value, tuple) and value and isinstance(value[0], Table):
        return {str(index): item for index, item in enumerate(value)}
    return value if isinstance(value, dict) else None


def _walk(key: str, value: Any, unit: str) -> Iterator[tuple[str, Any, str]]:
    yield key, value, unit
    fields = type(value).model_fields if isinstance(value, Table) else {}
    for name, inner in (members(value) or {}).items():
        notes = [*fields[name].metadata, fields[name].annotation] if name in fields else []
        yield from _walk(f"{key}.{name}", inner, _unit(notes))


def _unit(notes: Iterable[Any]) -> str:
    """The unit in a field's annotation, which an optional field holds further inside."""
    units = (note.unit if isinstance(note, Quantity) else _unit(get_args(note)) for note in notes)
    return next(filter(None, units), "")


class Values(dict[str, Any]):
    """Every table and value of a scenario, by key."""

    def __init__(self, scenario: Scenario) -> None:
        self.units: dict[str, str] = {}
        for name, table in tables_of(scenario).items():
            for key, value, unit in _walk(name, table, ""):
                self[key], self.units[key] = value, unit

    def shown(self, key: str, value: Any = ...) -> str:
        """The key's value, or another one in its unit, as a message gives it."""
        value = self.get(key) if value is ... else value
        if isinstance(value, float | int) and not isinstance(value, bool):
            return display(value, self.units.get(key, ""), 3)
        if isinstance(value, tuple) and members(value) is None:
            return f"[{', '.join(self.shown(key, item) for item in value)}]"
        return "unset" if value is None else "set" if members(value) is not None else str(value)


def edited(scenario: Scenario, edits: Mapping[str, Edit], hidden: bool = False) -> Scenario:
    """A copy in which each key that exists is edited. A `hidden` edit is as in `[perturbed]`."""
    tables = tables_of(scenario)
    for key, edit in edits.items():
        name, path = split_key(key, tables)
        if name:
            tables[name] = _with(tables[name], path, edit)
        elif hidden:
            tables[key] = edit(None)
    result = copy(scenario)
    for name in tables_of(scenario).keys() - scenario.parts.keys():
        setattr(result, name, tables.pop(name))
    result.parts = {name: part for name, part in tables.items() if part is not None}
    if not hidden:
        same = scenario.nominal is scenario
        result.nominal = result if same else edited(scenario.nominal, edits)
    return result


def _with(value: Any, path: list[str], edit: Edit) -> Any:
    if not path:
        return edit(value)
    if (inner := members(value)) is None or path[0] not in inner:
        return value
    inner = inner | {path[0]: _with(inner[path[0]], path[1:], edit)}
    if isinstance(value, Table):  # Not `model_copy`, which would keep cached properties.
        return type(value).model_construct(value.model_fields_set, **inner)
    return tuple(inner.values()) if isinstance(value, tuple) else inner


def to(value: Any) -> Edit:
    return lambda _: value


def times(factor: float) -> Edit:
    """Scale a number or a vector. A key that is unset stays so."""

    def scaled(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(scaled, value))
        return None if value is None else value * factor

    return scaled


nearly_nothing = times(RESIDUE)
