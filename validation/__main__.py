"""Fly the flapping cases of docs/validation.md, and print their scores."""

import argparse

from twinlift.views.chart import INK, Chart, Series
from twinlift.views.output import save
from validation import data_sets
from validation.data_sets import BEAT, Lift
from validation.scoreboard import HEADINGS, overall, report, table

MODELS = {
    **{kind: {"kind": kind} for kind in ("unsteady", "strips", "closed-form")},
    **{name: {"kind": "strips", "coefficients": name} for name in ("lee", "dickinson")},
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m validation", description=__doc__)
    parser.add_argument("picture", nargs="?", help="a new .svg, .png, .pdf or .html file")
    parser.add_argument("--model", action="append", choices=MODELS, help="by default, all")
    options = parser.parse_args()
    if not data_sets.DATA.is_dir():
        parser.error(f"the reference data is not at {data_sets.DATA}")

    rows, traces = [], dict[str, list[Series]]()
    for model in options.model or MODELS:
        scored = []
        for case in data_sets.cases(MODELS[model], data_sets.UNSEEN_SEEDS):
            loads = data_sets.flown(case.scenario)
            scored.append((case, case.score(loads)))
            if isinstance(case.score, Lift) and not case.supporting:
                measured = Series("Measured", BEAT, case.score.measured, "dashed", color=INK)
                series = traces.setdefault(f"{case.data_set}, {case.name}", [measured])
                series.append(Series(model, BEAT, loads.lift))
        print(f"{model}\n")
        report(scored)
        lifts = (data_sets.flappy(volts, MODELS[model]) for volts in (8, 12, 16))
        rows.append([model, *overall(scored), *(f"{a:.3f} N ({a / b - 1:+.0%})" for a, b in lifts)])
    table(["Model", *HEADINGS, "Flappy, 8 V", "12 V", "16 V"], rows)
    if options.picture:
        labels = "Share of the beat", "Lift of one wing, N"
        save([Chart(name, *labels, series) for name, series in traces.items()], options.picture)


main()
