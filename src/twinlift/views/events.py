"""A flight's events: as marks for its plots, and as the timeline at the top of its report."""

from collections import Counter
from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

from twinlift.sim.records.record import Record
from twinlift.views.chart import BAD, GREY, Mark
from twinlift.views.legs import MOST_LEGS, legs_of
from twinlift.views.summary import is_alarm, seconds

_MOST_MARKS, _MOST_LISTED = 60, 1000


def _foremost(record: Record, most: int) -> Sequence[Mapping[str, Any]]:
    """If there are too many, the first ones of each kind, so that none crowds out another."""
    events, seen, turns = record.summary.get("events", ()), Counter[str](), []
    for event in events:
        seen[event["kind"]] += 1
        turns.append(seen[event["kind"]])
    return [events[i] for i in sorted(sorted(range(len(events)), key=turns.__getitem__)[:most])]


def marks(record: Record, start: float, end: float, most: int = _MOST_MARKS) -> list[Mark]:
    """The events between two times."""
    return [
        Mark(
            event["time"],
            event["kind"],
            f"{seconds(event['time'])}: {event['message']}",
            BAD if is_alarm(event) else GREY,
        )
        for event in _foremost(record, most)
        if start <= event["time"] <= end
    ]


def markup(record: Record) -> str:
    """A strip of the legs with a mark for each event, over a list. Each sends the replay there."""
    if not (events := _foremost(record, _MOST_LISTED)):
        return ""
    end = record.summary["duration"] or 1

    def button(kind: str, time: float, title: str, text: str = "", length: float = 0) -> str:
        style = f"left:{time / end:.3%}" + f";width:{length / end:.3%}" * bool(length)
        about = f'data-time="{time}" title="{escape(title)}" style="{style}" tabindex="-1"'
        return f'<button class="{kind}" {about}>{escape(text)}</button>'

    def tone(event: Mapping[str, Any]) -> str:
        return "bad" if is_alarm(event) else "plain"

    legs = (leg for leg in legs_of(record)[:MOST_LEGS] if leg.end > leg.start)
    strip = [button("leg", leg.start, leg.name, leg.name, leg.end - leg.start) for leg in legs]
    strip += [button(f"mark {tone(e)}", e["time"], e["message"]) for e in events]
    items = [
        f'<li class="{tone(event)}"><button class="link" data-time="{event["time"]}">'
        f"{seconds(event['time'])}</button><span>{escape(event['message'])}</span></li>"
        for event in events
    ]
    if more := len(record.summary["events"]) - len(events):
        items.append(f"<li><span></span><span>{more:,} more are in summary.json.</span></li>")
    return (
        f'<section class="events card" aria-label="Events"><div class="strip" data-end="{end}">'
        f'{"".join(strip)}<div class="cursor"></div></div><ol>{"".join(items)}</ol></section>'
    )
