"""What defaults chose for a flight. A record states it, and is flown with it ever after.

`defaults` are the constants that tables declare, by the type of table: `rotors.motor.efficiency`,
or `control.cascade.rate` for a table that has a kind. `derived` are the gains, the step and the
log's rate, which follow from the scenario, and so hold only while that is unchanged.

A stated choice is written into a scenario only where today's default differs from it.
"""

import json
import logging
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache, lru_cache
from hashlib import sha256
from itertools import chain
from pathlib import PurePosixPath
from typing import Any

from twinlift.errors import InputError, TwinliftError
from twinlift.scenario.document import Document, with_files
from twinlift.scenario.scenario import Scenario, completed
from twinlift.schema import Table
from twinlift.schema.kinds import with_kinds
from twinlift.schema.merging import flattened
from twinlift.schema.table import field_unit, leaves, written_default
from twinlift.sim.engine import Engine
from twinlift.sim.plan import Plan, plan_of

_NO_EFFECT = {
    "control": ("name", "run.", "perturbed.", "metrics."),
    "run": ("name", "run.duration", "run.seed", "metrics."),
}
"""For the derived keys of each table, the keys on which they do not depend."""


def stating(scenario: Scenario, plan: Plan | None = None) -> Document:
    """The scenario's document, with its kinds written out and its other choices beside it."""
    kinds, defaults = {}, dict[str, Any]()
    for sort, table in all_tables(scenario):
        defaults |= {f"{sort}.{name}": value for name, value in _unwritten(table).items()}
    for path, _, table in tables_of(scenario.nominal):
        if hasattr(table, "kind") and "kind" not in table.model_fields_set:
            kinds[path] = table.kind
    data = with_kinds(completed(scenario.document.data), kinds)
    derived: dict[str, Any] = {}
    for name, values in (_derived(plan) if plan else {}).items():
        if values:
            derived[f"{name}.digest"] = _digest(data, name)
            derived |= {f"{name}.{key}": value for key, value in values.items()}
    return replace(scenario.document, data=data, defaults=defaults, derived=derived)


def with_stated_defaults(document: Document) -> Scenario:
    """The scenario of a document, with each default that has changed since as the record had it."""
    scenario = Scenario(document)
    changed = {
        ".".join((*path, name)): stated
        for path, sort, table in (tables_of(scenario.nominal) if document.defaults else ())
        for name in type(table).model_fields.keys() - table.model_fields_set
        if (stated := document.defaults.get(f"{sort}.{name}")) is not None
        and stated != _declared(type(table)).get(name)
    }
    for key in sorted(changed):
        with suppress(InputError):  # A table refuses a key that would have no effect in it.
            scenario = Scenario(scenario.document.overridden({key: changed[key]}))
    if not changed:
        return scenario
    # What was derived belongs to this scenario still, as it is the one that was flown.
    digests = {
        f"{name}.digest": _digest(scenario.document.data, name)
        for name in _NO_EFFECT
        if _holds(document, name)
    }
    return Scenario(replace(scenario.document, derived={**document.derived, **digests}))


def with_stated_design(scenario: Scenario, engine_of: Callable[[Scenario], Engine]) -> Scenario:
    """With the gains, step and log rate of its record, where today's would be others."""
    document = scenario.document
    if not (tables := [name for name in _NO_EFFECT if _holds(document, name)]):
        return scenario
    # Some commands need no plan, and those that do will meet the error again. A stated step is
    # given up only if it is too long for today's model.
    with suppress(TwinliftError):
        today = _derived(plan_of(scenario, engine_of(scenario)))
        for name in tables:
            values = {f"{name}.{key}": value for key, value in today[name].items()}
            stated = {key: (document.derived.get(key), value) for key, value in values.items()}
            changed = {key: then for key, (then, now) in stated.items() if _differ(then, now)}
            if changed and name == "run":  # Rows lie whole steps apart, so the two go together.
                changed = {key: then for key, (then, _) in stated.items() if then is not None}
            if changed:
                pinned = scenario.changed(changed)
                plan_of(pinned, engine_of(pinned))
                scenario = pinned
    return Scenario(replace(scenario.document, derived={}))


def _differ(then: Any, now: Any) -> bool:
    """By more than the rounding in which two computers may differ."""
    if then is None or then == now:
        return False
    try:
        first, second = (float(str(value).partition(" ")[0]) for value in (then, now))
    except ValueError:
        return True
    return not math.isclose(first, second, rel_tol=1e-12)


def tell_notices(document: Document, but: str = "") -> None:
    for key, message in document.notices.items():
        if key != but:
            logging.getLogger("twinlift").warning(
                "note: %s: %s: %s.", document.source, key, message
            )


def stated_step(document: Document, step: float) -> Document:
    """For a record that states no choices, but whose summary tells its step."""
    derived = {"run.digest": _digest(document.data, "run"), "run.step": f"{step!r} s"}
    return replace(document, derived=derived)


def _derived(plan: Plan) -> dict[str, dict[str, Any]]:
    scenario, timing, gains = plan.scenario, plan.timing, {}
    keys = leaves(scenario.control, "control")
    unset = {key: field for key, field, value in keys if value is None}
    for name, value in plan.loop.law.gains.defaults.items():
        if field := unset.get(f"control.{name}"):
            gains[name] = f"{value!r} {unit}" if (unit := field_unit(field)) else value
    run = {} if scenario.run.step else {"step": f"{timing.step!r} s"}
    if not scenario.run.log_rate:
        run["log_rate"] = f"{1 / (timing.step * timing.periods['log'])!r} Hz"
    return {"control": gains, "run": run}


def _holds(document: Document, table: str) -> bool:
    stated = document.derived.get(f"{table}.digest")
    return stated is not None and stated == _digest(document.data, table)


def _digest(data: Mapping[str, Any], table: str) -> str:
    """Of the keys from which a table's derived keys follow. It survives a move of the record."""
    keys = flattened(with_files(data, lambda name: PurePosixPath(name).name))
    kept = {key: value for key, value in keys.items() if not key.startswith(_NO_EFFECT[table])}
    return sha256(json.dumps(kept, sort_keys=True, default=repr).encode()).hexdigest()[:16]


def all_tables(scenario: Scenario) -> Iterator[tuple[str, Table]]:
    """Each table with its type, as it is flown and as the controller knows it."""
    for each in dict.fromkeys((scenario, scenario.nominal)):
        yield from ((sort, table) for _, sort, table in tables_of(each))


@lru_cache(maxsize=4)
def tables_of(scenario: Scenario) -> tuple[tuple[tuple[str, ...], str, Table], ...]:
    """Each table, with its path and its type: the path without the names that the user chose."""

    def within(value: Any, path: tuple[str, ...], sort: str) -> Iterator[Any]:
        if isinstance(value, Table):
            sort += f".{value.kind}" if hasattr(value, "kind") else ""
            yield path, sort, value
            for name, item in vars(value).items():
                if isinstance(item, dict | tuple | Table) and name in type(value).model_fields:
                    yield from within(item, (*path, name), f"{sort}.{name}")
        elif isinstance(value, dict | tuple):
            for place, item in value.items() if isinstance(value, dict) else enumerate(value):
                if isinstance(item, Table):
                    yield from within(item, (*path, str(place)), sort)

    own = {
        name: getattr(scenario, name)
        for name in ("control", "initial", "run", "mission", "guidance", "failsafe")
    }
    tables = {**scenario.parts, **own}.items()
    walks = (within(table, tuple(key.split(".")), key.partition(".")[0]) for key, table in tables)
    return tuple(chain.from_iterable(walks))


@cache
def _declared(model: type[Table]) -> dict[str, Any]:
    fields = {name: written_default(field) for name, field in model.model_fields.items()}
    return {name: value for name, value in fields.items() if value is not None and name != "kind"}


def _unwritten(table: Table) -> dict[str, Any]:
    declared = _declared(type(table))
    return {name: declared[name] for name in declared if name not in table.model_fields_set}
