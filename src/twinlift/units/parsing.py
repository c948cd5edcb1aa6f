"""Read a number with its unit."""

import math
import re
from functools import cache, lru_cache
from importlib.metadata import version
from itertools import product
from pathlib import Path
from typing import Any

from twinlift.kernel import cache as disk

_BASE_UNITS = {
    "[mass]": "kg",
    "[length]": "m",
    "[time]": "s",
    "[current]": "A",
    "[temperature]": "K",
    "[angle]": "rad",
}
INCH = 0.0254
_DEFINITIONS = Path(__file__).with_name("definitions.txt")
_QUANTITY = re.compile(r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*(.*?)\s*", re.I | re.S)
_SERVO_SPEED = re.compile(r"(?:s|sec)\s*/\s*([1-9]\d*)\s*(?:deg|°|º)")
_SPELLINGS = str.maketrans(
    {
        "·": "*",
        "⋅": "*",
        "・": "*",
        "∙": "*",
        "•": "*",
        "×": "*",
        "°": "deg",
        "º": "deg",
        "%": "pct",
        "\N{OHM SIGN}": "\N{GREEK CAPITAL LETTER OMEGA}",
    }
)
_ANGLES = {"rad": "deg", "rad/s": "deg/s", "rad/s^2": "deg/s^2"}
_LONGEST_UNIT = 60
_MASS = re.compile(r"\b(k?g|lb|oz)\b")
MISTAKEN_MEGA = re.compile(
    r"(?<![A-Za-z])M(?=(?:m|s|sec|g|gf|A|Ah|V|H|rad|Nm|N[*·⋅. ]m)(?![A-Za-z]))"
)
"""No aircraft is measured in megametres or megaseconds: the writer meant milli."""
_GARBLED = {
    garbled: sign
    for sign in (
        "·m",
        "·s",
        "µs",
        "μs",
        "µm",
        "°C",
        "°]",
        "²]",
        "³]",
        "·",
        "・",
        "°",
        "²",
        "³",
        *"αρω",
    )
    for written, read in product(("utf_8", "cp1252", "gbk", "cp932"), ("cp1252", "gbk", "cp932"))
    if (garbled := sign.encode(written, "replace").decode(read, "replace")) != sign
    and not {"?", "\ufffd"} & set(garbled)
}
"""A unit's signs as they look in the wrong code page, such as `NÂ·m`. Spreadsheets save them
so, and in a file of numbers one such sign is too little to tell its code page by."""


@cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry(_DEFINITIONS)


@cache
def _rules() -> bytes:
    """All that the meaning of a unit depends on."""
    return Path(__file__).read_bytes() + _DEFINITIONS.read_bytes() + version("pint").encode()


def legible(unit: str) -> str:
    """Repair symbols in a unit that were decoded with the wrong code page."""
    for garbled in [] if unit.isascii() else sorted(_GARBLED, key=len, reverse=True):
        unit = unit.replace(garbled, _GARBLED[garbled])
    return unit


@lru_cache(maxsize=1024)
def _root(unit: str) -> tuple[float, dict[str, float]]:
    """A unit's size in base units, and its dimensions.

    They are kept on disk, since importing Pint takes longer than most flights.
    """
    size, powers = disk.remembered(_rules() + ascii(unit).encode(), lambda: _parsed(unit))
    return size, powers


def _parsed(unit: str) -> tuple[float, dict[str, float]]:
    text = re.sub(r"(?<=[A-Za-z])[.-](?=[A-Za-zµμ])", "*", unit.translate(_SPELLINGS))
    text = re.sub(r"(?<=[A-Za-z])(-?[1-4])\b", r"^\1", text).replace("**", "^")
    text = "1" + text if text.startswith("/") else text
    try:
        if len(text) > _LONGEST_UNIT or re.search(r"\^[^A-Za-z]*\^", text):
            raise ValueError(text)
        parsed = _registry().parse_units(text)
        if not 0 < (size := float(_registry().get_root_units(parsed)[0])) < math.inf:
            raise ValueError(text)
        return size, dict(parsed.dimensionality)
    except Exception:  # Pint's tokeniser lets many kinds of error through.
        raise ValueError(f"'{unit}' is not a unit that Twinlift knows") from None


def dimensions(unit: str) -> dict[str, float]:
    """The powers of `[length]`, `[mass]` and so on in a unit."""
    return dict(_root(unit)[1])


def base_powers(unit: str) -> dict[str, float]:
    """The powers of `m`, `kg` and so on in a unit."""
    return {_BASE_UNITS.get(name, name): power for name, power in dimensions(unit).items()}


def in_base_units(unit: str) -> str:
    """The SI unit of the same dimension, as a product of powers."""
    return "*".join(f"{base}^{power:g}" for base, power in base_powers(unit).items())


@cache
def factor(unit: str, target: str) -> float:
    """The factor that converts a number in `unit` to one in `target`."""
    if unit == target:
        return 1.0
    size, target_size = _root(unit)[0], _root(target)[0]
    has, needs = dimensions(unit), dimensions(target)
    angle, target_angle = has.pop("[angle]", 0), needs.pop("[angle]", 0)
    # Builders leave the radian out of compound units such as N*m*s, but never out of an angle.
    implied = not angle and target not in _ANGLES
    if has != needs or not (angle == target_angle or implied):
        cause = f"'{unit}' has the wrong dimension: it does not convert to {target or 1}"
        weight = _MASS.sub(r"\1f", unit, count=1)
        if weight != unit and dimensions(weight) == needs:
            cause += f". For the weight of that mass, write '{weight}'"
        raise ValueError(cause)
    if implied and "Hz" in target:
        target_size /= math.tau**target_angle
    return size / target_size


def to_si(value: object, unit: str) -> float:
    """A bare SI number, or a string with any unit of the right dimension, as a number in `unit`."""
    if isinstance(value, str):
        number, given = _split(value)
    elif isinstance(value, int | float) and not isinstance(value, bool):
        number, given = float(value) if abs(value) < 1e308 else math.nan, ""
    else:
        example = f' or a string such as "1 {unit}"' if unit else ""
        raise ValueError(f"expected a number{example}, not {value!r}")
    if not given and number and math.isfinite(number) and unit in _ANGLES:
        raise ValueError(
            f'a bare angle is ambiguous. Write "{number:g} {_ANGLES[unit]}" or "{number:g} {unit}"'
        )
    if unit == "rad/s" and number and (servo := _SERVO_SPEED.fullmatch(given)):
        number = math.radians(float(servo[1])) / number
    elif MISTAKEN_MEGA.search(given):
        meant = MISTAKEN_MEGA.sub("m", given)
        raise ValueError(f"the capital M in '{given}' means a million. Did you mean '{meant}'?")
    elif given:
        number *= factor(given, unit)
    if not math.isfinite(number):
        raise ValueError(f"{value} is not a finite number")
    return number


def _split(text: str) -> tuple[float, str]:
    match = _QUANTITY.fullmatch(text.replace("−", "-"))
    if not match:
        raise ValueError(f"'{text}' does not start with a finite number")
    if re.match(r",\d", match[2]):
        raise ValueError(f"the comma in '{text}' is ambiguous. Use a decimal point and no commas")
    return float(match[1]), legible(match[2])


def negated(value: Any) -> Any:
    """The opposite of a quantity, in the form in which it was written."""
    if isinstance(value, str):
        number, unit = _split(value)
        return f"{-number + 0.0!r} {unit}".strip()
    return 0 - value
