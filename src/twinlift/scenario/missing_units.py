"""Find the bare numbers of a scenario that need their unit."""

from collections.abc import Callable, Mapping
from typing import Any

from twinlift.assembly import PARTS
from twinlift.control import CONTROLLERS
from twinlift.errors import blaming
from twinlift.schema.bare_numbers import UnitRule, is_bare, unit_rule
from twinlift.schema.table import field_unit, tables_in


def refuse_bare_numbers(data: Mapping[str, Any]) -> None:
    def refuse(key: str, value: Any, rule: UnitRule) -> None:
        with blaming(key):
            rule.check(value)

    _replaced(data, refuse)


def with_si_units(data: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
    """The data with the SI unit written after each such number, and a notice for each key."""
    notices: dict[str, str] = {}

    def complete(key: str, value: Any, rule: UnitRule) -> str:
        notices.setdefault(
            key,
            f"the bare {value} was read as {value} {rule.si}, since format 1 uses SI. "
            f'If you meant {rule.usual}, write "{value} {rule.usual}"',
        )
        return f"{value} {rule.si}"

    return _replaced(data, complete), notices


def _replaced(data: Mapping[str, Any], replace: Callable[[str, Any, UnitRule], Any]) -> Any:
    def visit(value: Any, key: str, like: str) -> Any:
        if isinstance(value, list | tuple):
            return [
                visit(item, f"{key}.{place}" if isinstance(item, dict) else key, like)
                for place, item in enumerate(value)
            ]
        if not isinstance(value, dict):
            rule = is_bare(value) and unit_rule(like, _declared_unit(key))
            return replace(key, value, rule) if rule and rule.is_ambiguous(value) else value
        # A test input's `size` and a calibration's `values` are in the unit of their command.
        command = value.get("on", value.get("command"))
        table = {}
        for name, item in value.items():
            inner = f"{key}.{name}" if key else name
            like = command if name in ("size", "values") and isinstance(command, str) else inner
            table[name] = visit(item, inner, like)
        return table

    return visit(dict(data), "", "")


def _declared_unit(key: str) -> str:
    """The unit of a part's or a controller's key, or an empty text if it declares none."""
    table, *names = key.removeprefix("perturbed.").split(".")
    part = PARTS.get(table)
    models: list[Any] = list(CONTROLLERS.all().values()) if table == "control" else [part]
    fields = []
    for name in names[bool(part and part.named) :]:
        if found := [m.model_fields[name] for m in models if m and name in m.model_fields]:
            fields, models = found, [t for field in found for t in tables_in(field.annotation)]
    return next(filter(None, map(field_unit, fields)), "")
