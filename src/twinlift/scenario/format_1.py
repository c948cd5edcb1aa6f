"""Migrate scenarios from format 1 to the current format, without changing their meaning."""

import tomllib
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from twinlift.scenario.missing_units import with_si_units
from twinlift.schema.kinds import with_kinds
from twinlift.schema.merging import flattened

_KINDS = {
    "wings.*.aero": "closed-form",
    "wings.*.outline": "drawn",
    "wings.*.stroke": "sine",
    "wings.*.feather": "hinge",
    "model.wings.*.aero": "closed-form",
    "model.wings.*.outline": "drawn",
    "model.wings.*.stroke": "sine",
    "model.wings.*.feather": "hinge",
    "model.joints.*.drive": "servo",
    "control": "open-loop",
}
_ALWAYS_THERE = ("aero", "control")
_FLAT = -1e-9
"""Keeps a thrust that was flown as a constant from falling as a typical one does."""


@cache
def _defaults() -> dict[str, Any]:
    text = Path(__file__).with_name("format_1.toml").read_text(encoding="utf-8")
    return flattened(tomllib.loads(text))


def migrated(data: Mapping[str, Any], flown: bool) -> tuple[dict[str, Any], dict[str, str]]:
    """A scenario in today's format, and notices of how it was read.

    One that was `flown` belongs to a record, and keeps the defaults of format 1. Any other leaves
    its unwritten keys to today's defaults.
    """
    data, notices = with_si_units(data)
    if flown:
        kinds = {
            path: kind
            for pattern, kind in _KINDS.items()
            for path in _paths(data, pattern.split("."))
        }
        data = with_kinds(data, kinds) | {"defaults": _defaults()}
        for path in _paths(data, ["rotors", "*", "propeller"]):
            rotor = data["rotors"][name := path[1]]
            if list(thrust := rotor["propeller"].get("thrust") or [])[1:] == [0, 0]:
                propeller = rotor["propeller"] | {"thrust": [thrust[0], 0, _FLAT]}
                data["rotors"] = data["rotors"] | {name: rotor | {"propeller": propeller}}
    return data, notices


def found(name: str, folder: Path, notices: dict[str, str]) -> str:
    """Find a record's data file: at its stored path, or near the record if both were moved."""
    from twinlift.readers.model.paths import around, located

    if (folder / name).exists() or not (near := located(name, around(folder.absolute()))):
        return name
    notices[Path(name).name] = f"it is no longer at {name}, so {near} was read"
    return near.as_posix()


def _paths(table: Any, names: list[str]) -> Iterator[tuple[str, ...]]:
    """Yield the path of each table that matches a pattern."""
    if not names:
        yield ()
    elif isinstance(table, dict):
        for name in table if names[0] == "*" else names[:1]:
            if name in table or name in _ALWAYS_THERE:
                yield from ((name, *rest) for rest in _paths(table.get(name), names[1:]))
