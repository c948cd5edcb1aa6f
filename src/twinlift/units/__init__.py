"""Quantities as builders write them, to SI numbers and back to what people like to read."""

from twinlift.units.display import display, shown_in
from twinlift.units.parsing import dimensions, factor, negated, to_si

__all__ = ["dimensions", "display", "factor", "negated", "shown_in", "to_si"]
