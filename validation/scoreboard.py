"""Tables of scores, in Markdown."""

from collections.abc import Iterable, Sequence

import numpy as np

from validation.data_sets import Case, Score

Scored = Sequence[tuple[Case, list[Score]]]
HEADINGS = ["Force, mean", "Force, worst", "Power or drag, worst", "Least correlation"]


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    for row in (headings, ["---"] * len(headings), *rows):
        print(f"| {' | '.join(row)} |")
    print(flush=True)


def totals(scored: Scored) -> list[str]:
    """A cell for each of `HEADINGS`."""
    force, power, trace = (
        [score.value for _, scores in scored for score in scores if score.kind == kind]
        for kind in ("force", "power", "trace")
    )
    return [
        f"{np.abs(force).mean():.1%}",
        *(f"{max(errors, key=abs):+.1%}" if errors else "" for errors in (force, power)),
        f"{min(trace):.3f}" if trace else "",
    ]


def overall(scored: Scored) -> list[str]:
    """The totals of the cases that the aims are for."""
    return totals([pair for pair in scored if not pair[0].supporting])


def report(scored: Scored) -> None:
    """Each case, and then each data set."""
    table(
        ["Data set", "Case", *HEADINGS[1:]],
        ([case.title, case.name, *totals([(case, scores)])[1:]] for case, scores in scored),
    )
    names = dict.fromkeys(case.title for case, _ in scored)
    rows = [[name, *totals([s for s in scored if s[0].title == name])] for name in names]
    if not all(case.supporting for case, _ in scored):
        rows.append(["All", *overall(scored)])
    table(["Data set", *HEADINGS], rows)
