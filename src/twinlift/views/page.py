"""One HTML file that needs nothing else. All text given to it stays text."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from html import escape
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path
from typing import Any, Literal, Self

from twinlift import files
from twinlift.views.chart import Chart, Plot, stacked
from twinlift.views.interactive import figure_json
from twinlift.views.summary import seconds

Tone = Literal["good", "bad", "plain"]

_ASSETS = Path(__file__).with_name("assets")
_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline' blob:; style-src 'unsafe-inline'; "
    "img-src data: blob:; connect-src 'self'"
)
_RUN_PLOTLY = (
    'document.head.appendChild(document.createElement("script"))'
    '.text = document.getElementById("plotly").text;'
)
"""Chromium need not compile such a script again when a page is written anew and reloaded."""
_ZOOM = (
    '<button data-zoom="1" title="Zoom in" aria-label="Zoom in">+</button>'
    '<button data-zoom="-1" title="Zoom out" aria-label="Zoom out">&minus;</button>'
    '<button data-zoom="-99" title="Show the whole time">All</button>'
)


@dataclass(frozen=True)
class Moment:
    """A cell that sends the replay to a time. Its note is that time, unless it is given."""

    time: float
    text: str
    note: str = ""


@dataclass(frozen=True)
class Code:
    """A cell that one click selects whole, such as a command."""

    text: str


Cell = str | Moment | Code


def _cell(cell: Cell) -> str:
    if isinstance(cell, Moment):
        note = f"<small>{escape(cell.note or f'at {seconds(cell.time)}')}</small>"
        return f'<button class="link" data-time="{cell.time}">{escape(cell.text)}{note}</button>'
    return f"<code>{escape(cell.text)}</code>" if isinstance(cell, Code) else escape(cell)


def asset(name: str) -> str:
    return (_ASSETS / name).read_text(encoding="utf-8")


@cache
def _plotly_js() -> str:
    package = find_spec("plotly")
    assert package and package.origin
    return (
        Path(package.origin).with_name("package_data").joinpath("plotly.min.js").read_text("utf-8")
    )


def embedded(data: Any, css_class: str) -> str:
    """Data for the page's scripts. With no `<` left in it, nothing can end the element early."""
    text = json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
    return f'<script type="application/json" class="{css_class}">{text}</script>'


def _scene_parts() -> str:
    """What `scene.js` needs beside itself: its styles, three.js, and the code that uses that."""
    modules = {name: asset(f"three/three.{name}.min.js") for name in ("core", "module")}
    library = embedded(modules | {"licence": asset("three/LICENSE")}, "three")
    return f"<style>{asset('scene.css')}</style>{library}<script>{asset('world.js')}</script>"


class Page:
    """A heading and then blocks, in the order in which they are added."""

    def __init__(
        self, title: str, subtitle: str = "", badge: str = "", tone: Tone = "plain"
    ) -> None:
        self._title, self._scripts, self._has_plots = title, ["data.js"], False
        mark = f'<span class="badge {tone}">{escape(badge)}</span>' if badge else ""
        self._blocks = [f"<header><h1>{escape(title)}</h1>{mark}<p>{escape(subtitle)}</p></header>"]

    def markup(self, html: str, *scripts: str) -> Self:
        """Add HTML as it is, and the assets that it needs. Never pass users' text."""
        self._blocks.append(html)
        self._scripts += [name for name in scripts if name not in self._scripts]
        return self

    def heading(self, text: str) -> Self:
        return self.markup(f"<h2>{escape(text)}</h2>")

    def text(self, text: str) -> Self:
        return self.markup(f"<p>{escape(text)}</p>")

    def callout(self, title: str, *paragraphs: str, tone: Tone = "bad") -> Self:
        """A finding that the reader must not miss."""
        body = "".join(f"<p>{escape(text)}</p>" for text in paragraphs)
        return self.markup(f'<aside class="{tone}"><h3>{escape(title)}</h3>{body}</aside>')

    def figures(self, figures: Mapping[str, str | tuple[str, str]]) -> Self:
        """A row of labelled values, each perhaps with what it covers."""
        cards = []
        for label, figure in figures.items():
            value, covers = (figure, "") if isinstance(figure, str) else figure
            note = f"<small>{escape(covers)}</small>" if covers else ""
            cards.append(f"<div><dt>{escape(label)}</dt><dd>{escape(value)}{note}</dd></div>")
        return self.markup(f"<dl>{''.join(cards)}</dl>")

    def table(
        self, head: Sequence[Cell], rows: Iterable[Sequence[Cell]], caption: str = ""
    ) -> Self:
        def line(cells: Sequence[Cell], tag: str) -> str:
            return "<tr>" + "".join(f"<{tag}>{_cell(cell)}</{tag}>" for cell in cells) + "</tr>"

        body = "".join(line(row, "td") for row in rows)
        below = f"<p><small>{escape(caption)}</small></p>" if caption else ""
        table = f'<div class="rows"><table>{line(head, "th")}{body}</table></div>'
        return self.markup(f'<div class="card">{table}{below}</div>')

    @contextmanager
    def within(self, css_class: str) -> Iterator[None]:
        """Group the blocks that are added meanwhile."""
        self.markup(f'<div class="{css_class}">')
        yield
        self.markup("</div>")

    @contextmanager
    def section(self, title: str, *, unfolded: bool = False) -> Iterator[None]:
        """Fold away the blocks that are added meanwhile. Plots are drawn when it is opened."""
        summary = f'<summary class="card">{escape(title)}</summary>'
        self.markup(f'<details class="section"{" open" * unfolded}>{summary}')
        with self.within("column"):
            yield
        self.markup("</details>")

    def listing(self, title: str, text: str) -> Self:
        """Preformatted text, folded away under its title."""
        body = f"<summary>{escape(title)}</summary><pre>{escape(text)}</pre>"
        return self.markup(f'<details class="card">{body}</details>')

    def plots(self, plots: Iterable[Plot], *, height: int = 260) -> Self:
        """Plots in a grid. Those charts of a stack that share their x axis zoom together."""
        with self.within("grid"):
            for plot in plots:
                with self.within("stack"):
                    for _, group in groupby(stacked(plot), lambda chart: chart.x_label):
                        charts = list(group)
                        if len(charts) > 1 and not any(c.to_scale for c in charts):
                            self.timeline(charts, height=height)
                        else:
                            self._figures(charts, height)
        return self

    def timeline(self, charts: Sequence[Chart], *, height: int, controls: str = "") -> Self:
        """One column of charts that zoom together. `controls` is HTML: never users' text."""
        with self.within("timeline card"):
            self.markup(f'<div class="picker">{controls}{_ZOOM}<output></output></div>')
            self._figures(charts, height)
        return self.markup("", "timeline.js")

    def _figures(self, charts: Sequence[Chart], height: int) -> None:
        self._has_plots = True
        for chart in charts:
            data = embedded(figure_json(chart, height), "figure")
            name = escape(chart.name or chart.title)
            self.markup(f'<figure data-name="{name}">{data}</figure>', "plots.js")

    def size(self) -> int:
        """In bytes, so far. A script is encoded in parts, since all at once takes much memory."""
        step = 100_000
        parts = (
            piece[i : i + step] for piece in self._pieces() for i in range(0, len(piece), step)
        )
        return sum(len(part.encode()) for part in parts)

    def _pieces(self) -> Iterator[str]:
        yield from [
            '<!doctype html><html lang="en"><head><meta charset="utf-8">',
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f'<title>{escape(self._title)} · Twinlift</title><link rel="icon" href="data:,">',
            f"<style>{asset('page.css')}</style></head><body><main>",
            *self._blocks,
            "</main>",
        ]
        if "scene.js" in self._scripts:
            yield _scene_parts()
        if self._has_plots:
            yield from ('<script type="text/plain" id="plotly">', _plotly_js(), "</script>\n")
        for script in [_RUN_PLOTLY] * self._has_plots + [asset(name) for name in self._scripts]:
            yield from ("<script>", script, "</script>\n")
        yield "</body></html>\n"

    def html(self) -> str:
        return "".join(self._pieces())

    def save(self, path: str | Path, force: bool = False) -> Path:
        return files.write_text(path, self._pieces(), force)

    def _repr_html_(self) -> str:
        """Show the page in an iframe, to isolate it from a notebook's styles and scripts."""
        frame = 'sandbox="allow-scripts allow-downloads" style="width:100%;height:720px;border:0"'
        return f'<iframe {frame} srcdoc="{escape(self.html())}"></iframe>'
