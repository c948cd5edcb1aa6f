"""The building blocks of a scenario's tables: typed, frozen, and strict about keys and units."""

from twinlift.schema.fields import (
    Angle,
    DataFile,
    Duration,
    File,
    Frequency,
    Inertia,
    Length,
    Mass,
    Pair,
    Point,
    Quantity,
    Range,
    Tensor,
    Triple,
    Vector,
)
from twinlift.schema.registry import Registry
from twinlift.schema.table import Table, by_kind, deferred_requirements, key, require, validate

__all__ = [
    "Angle",
    "DataFile",
    "Duration",
    "File",
    "Frequency",
    "Inertia",
    "Length",
    "Mass",
    "Pair",
    "Point",
    "Quantity",
    "Range",
    "Registry",
    "Table",
    "Tensor",
    "Triple",
    "Vector",
    "by_kind",
    "deferred_requirements",
    "key",
    "require",
    "validate",
]
