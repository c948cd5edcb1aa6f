"""Convert quantities with units to SI numbers, and SI numbers to readable text."""

from twinlift.units.display import display, display_large, headed, kilo, round_number, shown_in
from twinlift.units.headings import heading_factor, is_unit
from twinlift.units.parsing import (
    INCH,
    base_powers,
    dimensions,
    factor,
    in_base_units,
    legible,
    negated,
    to_si,
)
