"""Merge one TOML document over another."""

from typing import Any

from twinlift.errors import InputError
from twinlift.schema.axes import COMPONENTS


def merged(base: Any, over: Any, at: str = "") -> Any:
    """Tables merge key by key. A list, or a table of another kind, replaces the base value."""
    if not isinstance(over, dict):
        return over
    if isinstance(base, list | tuple):
        return _with_components(list(base), over, at)
    if not isinstance(base, dict) or over.get("kind", base.get("kind")) != base.get("kind"):
        base = {}
    prefix = f"{at}." if at else ""
    return base | {name: merged(base.get(name), v, prefix + name) for name, v in over.items()}


def _with_components(items: list[Any], over: dict[str, Any], at: str) -> list[Any]:
    for name, value in over.items():
        is_place = name.isdecimal() and len(name) < 10
        index = int(name) if is_place else COMPONENTS.get(name, len(items))
        if index >= len(items):
            raise InputError(
                f"this is a list of {len(items)}. Name an item by x, y or z, "
                "or by its index, counting from 0",
                f"{at}.{name}",
            )
        # On a matrix, x, y and z name the diagonal.
        diagonal = name in COMPONENTS and isinstance(items[index], list)
        items[index] = merged(items[index], {name: value} if diagonal else value, f"{at}.{name}")
    return items


def nested(key: str, value: Any) -> dict[str, Any]:
    """The document that holds only `value`, at a dotted key."""
    for name in reversed(key.split(".")):
        value = {name: value}
    return dict(value)


def flattened(
    document: dict[str, Any], prefix: str = "", keep_empty: bool = False
) -> dict[str, Any]:
    """Every value that is not a table, by its dotted key. Empty tables may be kept too."""
    flat: dict[str, Any] = {}
    for name, value in document.items():
        inner = isinstance(value, dict) and (value or not keep_empty)
        flat |= (
            flattened(value, f"{prefix}{name}.", keep_empty) if inner else {prefix + name: value}
        )
    return flat
