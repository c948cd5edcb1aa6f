"""The report of a sweep: what was varied, what failed and why, and what drives each metric."""

from collections.abc import Callable, Mapping, Sequence
from itertools import chain

from twinlift.kernel import Array
from twinlift.views import sweep_charts
from twinlift.views.chart import Chart
from twinlift.views.page import Code, Page, Tone, embedded
from twinlift.views.scales import PERCENT, Scale
from twinlift.views.sweep import notices, spreads, success
from twinlift.views.sweep_comparison import Compared, caption, table
from twinlift.views.sweep_failures import Summary, groups, joint_causes, worst_runs
from twinlift.views.sweep_figures import by_group
from twinlift.views.sweep_sample import Sample, Varied, metric_scale, varying

_MOST_DRIVERS, _MOST_RANKED, _MOST_METRICS, _MOST_VALUES = 8, 3, 30, 12
_LEAST_SHARE, _CLEAR_TREND = 0.005, 0.7
_ANY_RUN = 10**15
"""Stands for the number of a run in a command."""


def sweep_page(
    summary: Summary,
    columns: Mapping[str, Array],
    units: Mapping[str, str],
    axes: Sequence[Varied],
    command: Callable[[int], str],
    comparisons: Sequence[Compared] = (),
) -> Page:
    """`command` gives the text that flies a run again."""
    control = "redesigned for each vehicle" if summary["redesign"] else "nominal"
    subtitle = f"{summary['runs']:,} runs in {summary['precision']}. The controller is {control}."
    tone: Tone = "good" if summary["successes"] == summary["runs"] else "bad"
    if tone == "good" and (notices(summary) or not summary["judged"]):
        tone = "plain"
    page = Page(f"Sweep of {summary['name']}", subtitle, success(summary), tone)
    page.figures({name.capitalize(): f"{n:,}" for name, n in summary["outcomes"].items()})
    page.markup(embedded(command(_ANY_RUN).split(str(_ANY_RUN)), "command"))
    sample = Sample(columns, units, axes)

    page.heading("What was varied")
    if axes:
        page.table(
            ["Key", "Values"], ([axis.key, asked_of(axis, sample.scale(axis.key))] for axis in axes)
        )
    else:
        page.text("Only the seed of the turbulence and of the sensors' noise.")
    for index, compared in enumerate(comparisons):
        names = compared.metrics()
        with page.section(f"By {compared.figures['key']}", unfolded=not index):
            add_comparison(page, compared, names, by_group(compared, names))
    _add_failures(page, summary, units, sample)
    if worst := worst_runs(summary):
        numbers = [run["run"] for run in summary["worst"]]
        settings = [map(sample.scale(key).text, columns[key][numbers]) for key in sample.axes]
        rows = zip(worst, *settings, strict=True)
        page.heading("The worst runs").table(
            ["Run", "Verdict", *sample.axes, "To fly it again"],
            ([run, fate, *values, Code(text)] for (run, fate, text), *values in rows),
        )
    if noticed := notices(summary):
        page.table(["Notice", "Runs"], [[text, f"{n:,}"] for text, n in noticed.items()])
    _add_drivers(page, summary, sample)
    _add_metrics(page, summary, units, sample)
    return page


def add_comparison(
    page: Page, compared: Compared, names: Sequence[str], charts: Sequence[Chart]
) -> None:
    def lines(blocks: Sequence[Sequence[list[str]]]) -> list[list[str]]:
        """A page would drop the spaces that indent a difference."""
        rows = chain.from_iterable(blocks)
        return [[first.replace("  minus", "\N{EM SPACE}minus"), *rest] for first, *rest in rows]

    head, *rows = lines(table(compared, names))
    page.table(head, rows, caption(compared))
    across = 1 + any(chart.beside for chart in charts)
    for first in range(0, len(charts), across):
        page.plots(charts[first : first + across], height=40 * len(charts[first].rows) or 240)
    if others := [name for name in compared.varying if name not in names]:
        with page.section("The other metrics"):
            page.table(head, lines(table(compared, others)[2:]))


def asked_of(axis: Varied, scale: Scale) -> str:
    if axis.form == "pitch":
        return "that of an attitude drawn at random"
    values = list(map(scale.text, axis.arguments[: _MOST_VALUES + 1]))
    if axis.form == "uniform":
        return "uniform, from {} to {}".format(*values)
    if axis.form == "normal":
        return "normal, with a mean of {} and a standard deviation of {}".format(*values)
    if len(values) <= _MOST_VALUES:
        return ", ".join(values)
    last = scale.text(axis.arguments[-1])
    return f"{len(axis.arguments):,} values: {', '.join(values[:3])}, …, {last}"


def _add_failures(page: Page, summary: Summary, units: Mapping[str, str], sample: Sample) -> None:
    if summary["failures"] or summary["causes"]:
        page.heading("Failures, by cause")
    for title, *sentences in groups(summary):
        page.callout(title, *sentences)
    for keys, sentence in joint_causes(summary, units):
        page.callout(f"Only together: {keys}", sentence)
    if causes := summary["causes"]:
        page.table(["Why a run was cut short", "Runs"], [[c, f"{n:,}"] for c, n in causes.items()])


def _add_drivers(page: Page, summary: Summary, sample: Sample) -> None:
    if not (drivers := summary["drivers"]):
        return
    page.heading("What drives failure").table(
        ["Key", "Share"],
        [[driver["key"], f"{driver['explained']:.0%}"] for driver in drivers],
        "The share of the variance in failure that each key explains by itself.",
    )
    charts = [sweep_charts.failure_rate(sample, driver) for driver in drivers[:_MOST_DRIVERS]]
    if len(keys := [d["key"] for d in drivers if d["key"] in sample.grid][:2]) == 2:
        failed = sweep_charts.heat_map(sample, keys, "Runs that failed", sample.failed, PERCENT)
        page.plots([failed])
    page.plots(charts, height=200)


def _add_metrics(page: Page, summary: Summary, units: Mapping[str, str], sample: Sample) -> None:
    head, *rows = spreads(summary, units)
    differing = varying(summary, units)
    names = [name for name, *_ in rows if name in differing]
    names.sort(key=lambda name: (name not in ("tracking_error", "mean_lift"), "final." in name))
    rankings = {name: sample.ranking(sample.metric(name)) for name in names}
    if names and sample.axes:
        places = ["First", "Second", "Third"][: len(sample.axes)]
        page.heading("What drives each metric").table(
            ["Metric", *places],
            ([name, *map(_ranked, rankings[name][:_MOST_RANKED])] for name in names),
            "The share of each metric's variance, over the completed runs, that a key explains by "
            "itself. The metric rises (↑) or falls (↓) as the key grows."
            + f" From a sample of {len(sample.runs):,} runs."
            * (not sample.is_whole),
        )
    if rows:
        page.heading("Distributions")
    if names:
        page.table(
            head, sorted((r for r in rows if r[0] in names), key=lambda r: names.index(r[0]))
        )
    if same := [f"{name} = {median}" for name, _, _, median, *_ in rows if name not in names]:
        page.text(f"The same in every completed run, apart from rounding: {'; '.join(same)}.")
    for index, name in enumerate(names[:_MOST_METRICS]):
        values, scale = sample.metric(name), metric_scale(summary, units, name)
        keys = [key for key, *_ in rankings[name]]
        shown = keys[: _MOST_RANKED if index else _MOST_DRIVERS]
        charts = [sweep_charts.scatter(sample, key, name, values, scale) for key in shown]
        if len(listed := [key for key in keys if key in sample.grid][:2]) == 2:
            charts.insert(0, sweep_charts.heat_map(sample, listed, name, values, scale))
        with page.section(name, unfolded=not index):
            page.plots([*charts, sweep_charts.histogram(name, values, scale)], height=220)


def _ranked(entry: tuple[str, float, float]) -> str:
    key, share, trend = entry
    clear = share >= _LEAST_SHARE and abs(trend) >= _CLEAR_TREND
    return f"{key}: {share:.0%}" + (" ↑" if trend > 0 else " ↓") * bool(clear)
