"""The `[perturbed]` table: keys whose true values differ from what the controller assumes."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from twinlift.assembly import PARTS
from twinlift.errors import InputError
from twinlift.scenario.document import Document
from twinlift.schema.axes import COMPONENTS
from twinlift.schema.merging import flattened

PREFIX = "perturbed."


def may_perturb(key: str) -> bool:
    """Whether a key describes the vehicle, its surroundings or its start."""
    if part := PARTS.get(table := key.partition(".")[0]):
        return not part.is_software
    return table == "initial" and key != "initial.trim"


def is_perturbation(key: str) -> bool:
    """Whether a sweep hides this key from the controller. It may begin with `perturbed.`."""
    return may_perturb(key.removeprefix(PREFIX))


def perturbations(document: Document) -> dict[str, Any]:
    """The table, as overrides by dotted key."""
    table = document.data.get("perturbed", {})
    if not isinstance(table, dict):
        raise InputError(f"expected a table of keys, not {table!r}", "perturbed")
    return flattened(table, keep_empty=True)


def without_perturbations(document: Document) -> Document:
    return replace(document, data={k: v for k, v in document.data.items() if k != "perturbed"})


def separated(document: Document) -> Document:
    """Turn perturbations that cannot be hidden, such as gains, into ordinary overrides."""
    hidden, plain = dict[str, Any](), dict[str, Any]()
    for key, value in perturbations(document).items():
        if key == "unset":
            for name in value if isinstance(value, list) else [value]:
                (hidden if may_perturb(str(name)) else plain).setdefault(key, []).append(name)
        else:
            (hidden if may_perturb(key) else plain)[key] = value
    if not plain:
        return document
    nominal = without_perturbations(document).overridden(plain)
    return nominal.overridden({PREFIX + key: value for key, value in hidden.items()})


def path_of(key: str) -> tuple[str, ...]:
    """Split a key. The component names `x`, `north`, `roll` and `0` all give the same path."""
    return tuple(str(COMPONENTS.get(name, name)) for name in key.split("."))


def overriding(document: Document, key: str) -> str | None:
    """The key of `[perturbed]` that replaces whatever value this key is given, if there is one."""
    path = path_of(key)
    for name, value in perturbations(document).items():
        steps = path_of(name)
        matches = all(step in ("*", own) for step, own in zip(steps, path, strict=False))
        if matches and len(steps) <= len(path) and value != {} and name != "unset":
            return name
    return None


def set_by_user(document: Document, overrides: Mapping[str, Any]) -> Document:
    """`document.overridden`, unless `[perturbed]` would undo one of the overrides."""
    changed = document.overridden(overrides)
    if "perturbed" in changed.data:
        refuse_clashes(changed, flattened(dict(overrides)))
    return changed


def refuse_clashes(document: Document, keys: Iterable[str], flag: str = "--set") -> None:
    """Refuse to set a key of the document if `[perturbed]` would keep it from the vehicle.

    Setting both `KEY` and `perturbed.KEY` is allowed, since the difference is then intended.
    """
    expanded = [name for key in keys for name in document.expand(key)]
    meant = {path_of(key) for key in expanded if key.startswith(PREFIX) and is_perturbation(key)}
    for key in expanded:
        if (other := overriding(document, key)) and path_of(PREFIX + key) not in meant:
            cause = f"{flag} clashes with {PREFIX}{other}, which would be flown instead. "
            if may_perturb(key):
                cause += (
                    f"To change the flight, set {PREFIX}{key}. "
                    "To change what the controller assumes, set both"
                )
            else:
                cause += "Give only one of them"
            raise InputError(cause, key, document.origin(PREFIX + other))
