"""The cost of the strip model, beside that of the closed form in bench_flights.py."""

from collections.abc import Iterator

from benchmarks.harness import Row, flight


def measure() -> Iterator[Row]:
    for count in (10, 40):
        strips = {"run.duration": 70, "wings.left.aero": {"kind": "strips", "count": count}}
        yield flight(
            f"Flapper on its stand, {count} strips", "flapper-stand", strips, "flapper", None
        )
