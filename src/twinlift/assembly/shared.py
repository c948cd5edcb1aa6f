"""A place where the parts of one vehicle reach each other."""

from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from twinlift.assembly.assembly import Assembly

T = TypeVar("T")
_instances: WeakKeyDictionary[Assembly, dict[type, Any]] = WeakKeyDictionary()


def shared(vehicle: Assembly, kind: type[T]) -> T:
    """The vehicle's one instance of a class."""
    instance: T = _instances.setdefault(vehicle, {}).setdefault(kind, kind())
    return instance
