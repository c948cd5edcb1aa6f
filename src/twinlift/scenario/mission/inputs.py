"""Test inputs, each added to one command or setpoint."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from twinlift.control.guidance.inputs import chirp, doublet, ramp
from twinlift.errors import InputError, blaming, suggestion
from twinlift.kernel import Array
from twinlift.schema import Duration, Frequency, Quantity, Table, key


class Ramp(Table):
    FINAL: ClassVar[float] = 1.0
    """The value of `shape` after the input has ended."""

    on: str = key("The command or setpoint to which it is added, such as `attitude.pitch`")
    size: Any = key("Total change of a ramp, or else the amplitude, in the signal's unit")
    duration: Duration = key("Duration of the input. After it, a ramp holds its final value")

    def size_among(self, units: Mapping[str, str]) -> float:
        """Its size in SI, given the unit of each signal that it may be added to."""
        if self.on not in units:
            raise InputError(f"no such signal. {suggestion(self.on, units)}", "on")
        with blaming("size"):
            return Quantity(units[self.on]).read(self.size)

    def shape(self, t: Array) -> Array:
        """The input divided by its size."""
        return ramp(t, self.duration, np)


class Doublet(Ramp):
    FINAL = 0.0

    def shape(self, t: Array) -> Array:
        return doublet(super().shape(t) + 5e-10)  # An edge on a tick must not miss it by rounding.


class Chirp(Ramp):
    FINAL = 0.0

    start: Frequency = key("Initial frequency of the logarithmic sweep")
    end: Frequency = key("Final frequency of the sweep")

    @property
    def growth(self) -> float:
        """The rate at which the logarithm of the frequency rises."""
        return math.log(self.end / self.start) / self.duration

    def shape(self, t: Array) -> Array:
        return chirp(super().shape(t), self.duration, self.start, self.growth, np)
