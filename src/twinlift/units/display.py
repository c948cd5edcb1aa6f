"""Format SI values for display, with angles in degrees and a battery's capacity in mAh."""

import math


def shown_in(unit: str) -> tuple[float, str]:
    """The factor and unit in which to show a value held in the SI `unit`."""
    if unit.startswith("rad"):
        return math.degrees(1), "°" + unit.removeprefix("rad")
    if unit == "A*s":
        return 1 / 3.6, "mAh"
    return 1.0, unit.replace("*", "·")


def display(value: float, unit: str, digits: int = 4) -> str:
    scale, shown = shown_in(unit)
    space = " " if shown and not shown.startswith("°") else ""
    number = float(f"{value * scale + 0.0:.{digits}g}")
    return f"{number:.12g}{space}{shown}"


def display_large(value: float, unit: str, digits: int = 4) -> str:
    """From ten thousand on, it takes the prefix k."""
    factor, unit = kilo(unit, abs(value))
    return display(value * factor, unit, digits)


def kilo(unit: str, peak: float) -> tuple[float, str]:
    """The factor and unit for values up to `peak`, of a unit that takes the prefix k."""
    return (1e-3, f"k{unit}") if peak >= 1e4 else (1.0, unit)


def headed(name: str, unit: str) -> str:
    """The heading of a column or an axis."""
    return f"{name} ({unit})" if unit else name


def round_number(value: float) -> float:
    """The nearest of 1, 2 and 5 times a power of ten, or 1 for a value that is not positive."""
    if not value > 0:
        return 1.0
    decade = 10.0 ** math.floor(math.log10(value))
    return min((decade * n for n in (1, 2, 5, 10)), key=lambda n: abs(math.log(n / value)))
