"""The report of one flight, or of several overlaid."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from twinlift.errors import InputError, suggestion
from twinlift.scenario.writing import to_toml
from twinlift.sim.records.record import Record
from twinlift.views import events, legs, picker, replay, timeline, wingbeat
from twinlift.views.chart import Chart
from twinlift.views.labels import differing_keys
from twinlift.views.page import Page, Tone
from twinlift.views.scales import scale_for
from twinlift.views.signals import Signals
from twinlift.views.summary import covered_figures, findings, length, notes, truth_read
from twinlift.views.topics import Topic, matching, report_topics

_ROW_HEIGHT = 116
_LONGEST_LISTING, _LONGEST_CELL = 100_000, 200
"""In characters. A scenario may hold whole meshes and tables."""
_MOST_BYTES = 9_700_000
_BEAT_PLOTS = ("", ".angles", ".angle_of_attack", ".force", ".outline")


def page(record: Record) -> Page:
    signals = Signals(record)
    made = Page(record.name, length(record), record.verdict, _tone(record))
    _add_findings(made, record)
    made.markup(events.markup(record))
    with made.within("beside flight"):
        with made.within("in-sight"):
            made.markup(replay.markup(signals), *replay.SCRIPTS).figures(_figures(signals))
        with made.within("column"):
            if table := legs.table(signals):
                with made.within("legs"):
                    made.table(table[0], table[1:], legs.CAPTION)
            charts = timeline.charts(signals, report_topics(signals))
            charts = charts or timeline.charts(signals, matching("position", signals))
            made.timeline(charts, height=_ROW_HEIGHT, controls=picker.CONTROLS)
            if beat := wingbeat.charts(signals):
                made.heading("The last whole wingbeat").plots(beat, height=200)
            if _turns(signals):
                made.plots([timeline.track({record.name: signals})], height=340)
    if remarks := truth_read(record):
        made.callout("What the controller knew", *remarks, tone="plain")
    versions = ", ".join(f"{name} {number}" for name, number in record.about["versions"].items())
    scenario = to_toml(record.scenario, f"Flown with {versions}.")
    made.listing("The scenario as it was flown", _cut(scenario, _LONGEST_LISTING))
    return made.markup(picker.markup(signals, _ROW_HEIGHT, _MOST_BYTES - made.size()), "picker.js")


def _add_findings(made: Page, record: Record, prefix: str = "") -> None:
    """The first failure and the first cause, and then the rest, folded away."""
    found = findings(record)
    cause = len(found) - len(record.summary.get("diagnosis", ()))
    foremost = [finding for index, finding in enumerate(found) if index in (0, cause)]
    for title, *paragraphs in foremost:
        made.callout(prefix + title, *paragraphs)
    if rest := [finding for finding in found if finding not in foremost]:
        with made.section(f"{prefix}Also: {'; '.join(title for title, *_ in rest)}"):
            for title, *paragraphs in rest:
                made.callout(title, *paragraphs)
    if remarks := notes(record):
        made.callout(f"{prefix}Notes", *remarks, tone="plain")


def overlay(records: Mapping[str, Record]) -> Page:
    """The report of several runs, given by label."""
    runs = {label: Signals(record) for label, record in records.items()}
    made = Page(f"{len(runs)} runs compared", "; ".join(runs))
    for label, record in records.items():
        _add_findings(made, record, f"{label}: ")
    made.table(["", *runs], _side_by_side([_results(signals) for signals in runs.values()]))
    add_differences(made, runs, differing_keys(list(records.values())))
    if charts := timeline.overlaid(runs, _merged(map(_report_topics, runs.values()))):
        made.timeline(charts, height=_ROW_HEIGHT + 30)
    if any(map(_turns, runs.values())):
        made.plots([timeline.track(runs)], height=340)
    return made


def add_differences(
    made: Page, labels: Iterable[str], changes: Mapping[str, Sequence[str]]
) -> None:
    if changes:
        rows = ([key, *(_cut(v, _LONGEST_CELL) for v in row)] for key, row in changes.items())
        made.heading("Keys that differ").table(["Key", *labels], rows)


def _results(signals: Signals) -> dict[str, str]:
    record = signals.record
    results = {"Verdict": record.verdict, "Duration": length(record)}
    if record.folder:
        results["Folder"] = record.folder.resolve().name
    return results | {
        label: f"{value} ({covers})" for label, (value, covers) in _figures(signals).items()
    }


def chosen(runs: Mapping[str, Signals], names: Sequence[str]) -> list[Chart]:
    """The charts with these names, or of these signals; with no names, all those against time."""
    first, stories = next(iter(runs.values())), _merged(map(_report_topics, runs.values()))

    def against_time(topics: Sequence[Topic]) -> list[Chart]:
        return timeline.charts(first, topics) if len(runs) == 1 else timeline.overlaid(runs, topics)

    def named(name: str) -> list[Chart]:
        if name == "track":
            return [timeline.track(runs)]
        if name in beat_plots:
            return [chart for chart in _last_beats(runs) if name in ("wingbeat", chart.name)]
        topics = [topic for topic in stories if topic.name == name]
        if topics := topics or _merged((run, matching(name, run)) for run in runs.values()):
            return against_time(topics)
        logged = (signal for signals in runs.values() for signal in signals.units)
        known = ["track", *(topic.name for topic in stories), *beat_plots, *logged]
        raise InputError(f"no plot or signal is named '{name}'. {suggestion(name, known)}")

    beat_plots = [f"wingbeat{part}" for part in _BEAT_PLOTS]
    charts = [chart for name in names for chart in named(name)] if names else against_time(stories)
    if not charts:
        raise InputError("nothing moves in this flight; name a signal to plot")
    return charts


def _last_beats(runs: Mapping[str, Signals]) -> list[Chart]:
    """The last whole beat of each run, with the charts of one kind next to each other."""
    made: list[Chart] = []
    for label, signals in runs.items():
        if not (charts := wingbeat.charts(signals)):
            start, end = signals.time[[0, -1]]
            cause = f"has no whole wingbeat from {start:g} s to {end:g} s. Plot a longer time"
            if not signals.vehicle.periodic or signals.beats:
                cause = "has no wings whose beat is resolved"
            raise InputError(f"'{label}' {cause}", "--plot wingbeat")
        made += [replace(c, note=f"{label}: {c.note}") if len(runs) > 1 else c for c in charts]
    kinds = [chart.name for chart in made]
    return sorted(made, key=lambda chart: kinds.index(chart.name))


def _tone(record: Record) -> Tone:
    """A record of format 1 was never judged, so it cannot be shown as a success."""
    if not record.succeeded:
        return "bad"
    return "good" if "success" in record.summary else "plain"


def _figures(signals: Signals) -> dict[str, tuple[str, str]]:
    """One figure that takes the whole log to find, and then the summary's."""
    figures = {}
    if "position_error" in signals:
        error = signals["position_error"]
        rms, most = np.sqrt(np.nanmean(error**2)), np.nanmax(error)
        factor, unit = scale_for("m", max(most, 1e-3))
        text = f"{factor * rms:.2f} {unit} RMS, {factor * most:.2f} at most"
        figures["Distance from the wanted position"] = (text, "over the whole flight")
    return figures | covered_figures(signals.record)


def _turns(signals: Signals) -> bool:
    """Whether its track over the ground is more than a line to the north or the east."""
    extents = [np.ptp(signals[f"position.{c}"]) for c in ("north", "east")]
    return signals.vehicle.floating and bool(min(extents) > 1e-4 + 0.01 * max(extents))


def _report_topics(signals: Signals) -> tuple[Signals, list[Topic]]:
    return signals, report_topics(signals)


def _merged(runs: Iterable[tuple[Signals, Sequence[Topic]]]) -> list[Topic]:
    """Each topic that any run has, once, with each signal that any run has in it."""
    merged: dict[tuple[str, str, str], Topic] = {}
    for signals, topics in runs:
        for topic in topics:
            key = (topic.name, topic.note, signals.units[topic.lines[0].signal])
            lines = {line.signal: line for line in [*merged.get(key, topic).lines, *topic.lines]}
            merged[key] = replace(topic, lines=list(lines.values()))
    return list(merged.values())


def _side_by_side(tables: Sequence[Mapping[str, str]]) -> list[list[str]]:
    names = dict.fromkeys(name for table in tables for name in table)
    return [[name, *(table.get(name, "") for table in tables)] for name in names]


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}…"
