"""What a plot shows, as plain data. `interactive` draws it for a screen, and `paper` for print."""

from collections.abc import Sequence
from colorsys import hls_to_rgb
from dataclasses import dataclass
from typing import Literal

from numpy.typing import ArrayLike

from twinlift.units import headed

# Hues that stay apart for colour-blind readers, and on white.
PALETTE = ("#1f6fb5", "#e07b1a", "#1a9876", "#b5559b", "#56a9dd", "#8a6d3b", "#5b4fc4", "#7f8c1e")
INK, GREY, GRID = "#1c2733", "#66727f", "#e6eaee"
BAD = "#c8372d"
BAND_OPACITY, SHADE_OPACITY, MARK_OPACITY = 0.2, 0.13, 0.45
MARKERS_A_LINE = 9


def distinct(count: int) -> list[str]:
    """Return this number of distinct colours."""
    if count <= len(PALETTE):
        return list(PALETTE[:count])
    hues = (hls_to_rgb(0.7 * (1 - i / count), 0.42, 0.7) for i in range(count))
    return ["#" + bytes(round(255 * part) for part in rgb).hex() for rgb in hues]


@dataclass(frozen=True)
class Series:
    """Values in the units that the chart's labels name. NaN leaves a gap."""

    name: str
    x: ArrayLike
    """Numbers, or for bars perhaps names."""
    y: ArrayLike
    kind: Literal["line", "dashed", "dotted", "points", "crosses", "bars", "dots", "estimate"] = (
        "line"
    )
    """`dots` are a faint cloud behind other series. An `estimate` has its `band` along x."""
    color: int | str | None = None
    """A place in the palette, or `#rrggbb`; by default, its place in the chart."""
    band: tuple[ArrayLike, ArrayLike] | None = None
    """A range to fill around a line: the least and the greatest value at each x."""
    listed: bool = True
    """Whether it is in the legend."""
    runs: ArrayLike | None = None
    """For the points of a sweep, the number of each one's run."""


@dataclass(frozen=True)
class Cells:
    """A heat map. Its tables have a row for each `y`, and a column for each `x`."""

    x: Sequence[str]
    y: Sequence[str]
    values: ArrayLike
    unit: str
    runs: Sequence[Sequence[int | None]]
    """The number of the run in a cell that has only one."""
    limits: tuple[float, float] | None = None
    color: str = PALETTE[0]


@dataclass(frozen=True)
class Mark:
    """An event, on an axis of time."""

    time: float
    kind: str
    text: str
    color: str = GREY


@dataclass(frozen=True)
class Rule:
    """A dotted line right across a chart, such as a limit."""

    axis: Literal["x", "y"]
    value: float
    label: str = ""
    color: str = GREY


@dataclass(frozen=True)
class Shading:
    """Intervals of the x axis, such as the times at which an actuator was at its limit."""

    name: str
    spans: Sequence[tuple[float, float]]
    color: str = BAD
    listed: bool = True


@dataclass(frozen=True)
class Chart:
    """One pair of axes. All its text is plain, and never read as markup."""

    title: str
    x_label: str
    y_label: str
    series: Sequence[Series]
    rules: Sequence[Rule] = ()
    shadings: Sequence[Shading] = ()
    note: str = ""
    """A few words after the title."""
    log_x: bool = False
    to_scale: bool = False
    """Whether a unit is as long on one axis as on the other."""
    name: str = ""
    """The name by which a user selects this chart."""
    quantity: str = ""
    """What the y axis measures, if its label is only a unit."""
    marks: Sequence[Mark] = ()
    cells: Cells | None = None
    """Drawn only on a screen."""
    rows: Sequence[str] = ()
    """Names for y = 0, 1, 2 and so on, from the top down."""
    beside: bool = False
    """Whether it goes to the right of the chart before it, in print."""

    @property
    def y_title(self) -> str:
        return headed(self.quantity, self.y_label) if self.quantity else self.y_label

    def symbols(self) -> list[int | None]:
        """A number for the marker of each series, so that several differ by more than colour."""
        listed = [c for s, c in self.colored() if s.listed and s.kind in ("line", "points")]
        colors = list(dict.fromkeys(listed))
        return [
            colors.index(color) if len(colors) > 1 and color in colors else None
            for _, color in self.colored()
        ]

    def colored(self) -> list[tuple[Series, str]]:
        places = [i if s.color is None else s.color for i, s in enumerate(self.series)]
        colors = [p if isinstance(p, str) else PALETTE[p % len(PALETTE)] for p in places]
        return list(zip(self.series, colors, strict=True))

    @property
    def names_series(self) -> bool:
        """Whether the legend names the series. For a lone one, the title is enough."""
        return sum(series.listed for series in self.series) > 1


Plot = Chart | Sequence[Chart]
"""One chart, or a stack of them. Neighbours whose x labels are the same share that axis."""


def stacked(plot: Plot) -> Sequence[Chart]:
    return [plot] if isinstance(plot, Chart) else plot


def axis_owners(charts: Sequence[Chart]) -> list[int]:
    """For each chart of a stack, the lowest one with which it shares its x axis."""
    owners = list(range(len(charts)))
    for row in reversed(range(len(charts) - 1)):
        if charts[row].x_label == charts[row + 1].x_label and not charts[row].rows:
            owners[row] = owners[row + 1]
    return owners
