"""The tables of a mission, as the exported C declares and holds them."""

from dataclasses import dataclass

from twinlift.control import Law
from twinlift.control.guidance.tables import LegRow, Segment
from twinlift.interop.cgen import Member, Precision, identifiers
from twinlift.sim.plan import Plan


@dataclass(frozen=True)
class MissionTable:
    name: str
    row: str
    """The name of a row's struct."""
    columns: list[Member]
    index: int
    """The place in the law's memory of the state that picks the row."""
    rows: list[list[float]]

    def initialisers(self, precision: Precision) -> list[str]:
        return [", ".join(precision.literal(x) if x else "0" for x in row) for row in self.rows]


def mission_tables(plan: Plan, law: Law) -> list[MissionTable]:
    """Those that the law reads, in the order of its `indices`."""
    slots = [symbol.element_hash() for symbol in law.memory.symbols.nonzeros()]
    kinds, tables = {row.TABLE: row for row in (LegRow, Segment)}, []
    for name, index in law.indices.items():
        names, notes = zip(*kinds[name].columns(), strict=True)
        columns = list(map(Member, identifiers(list(names)), names, notes))
        place, rows = slots.index(index.element_hash()), plan.tables[name].tolist()
        tables.append(MissionTable(name, name.removesuffix("s"), columns, place, rows))
    return tables
