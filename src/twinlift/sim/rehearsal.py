"""Fly a mission's guidance against a point that does as it is told, to foresee its setpoints."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import casadi as ca
import numpy as np

from twinlift.control.gains import limit_norm
from twinlift.control.guidance.block import Design, guidance_of
from twinlift.control.guidance.failsafe import Watch
from twinlift.control.guidance.steering import triangle
from twinlift.control.setpoints import GUIDED, SETPOINTS
from twinlift.kernel import Array, Expr, Program, Stage, column
from twinlift.kernel.block import named
from twinlift.kernel.machine import compiled
from twinlift.mechanics.rotation import from_euler, norm, rotation_matrix
from twinlift.plant.vehicle import Vehicle
from twinlift.scenario.start import hover_of, standing_down
from twinlift.schema import NED, XYZ
from twinlift.sim.plan import Plan

_LOGGED = [*SETPOINTS, "leg", "pending", "cut_short"]
_ROW_TIME, _MOST_ROWS = 0.05, 200_000
_OVERTIME = 7200.0
"""In seconds past `run.duration`: for how long an unfinished mission is followed."""


@dataclass(frozen=True)
class Rehearsal:
    times: Array
    rows: Array
    complete: bool
    """Whether it ended by landing at the end of its mission."""

    def __getitem__(self, name: str) -> Array:
        return self.rows[:, _LOGGED.index(name)]

    def sample(self, times: Array, names: Sequence[str]) -> Array:
        """As for a timetable."""
        rows = np.searchsorted(self.times, times + 1e-9, side="right") - 1
        return np.column_stack([self[name][rows] for name in names])

    @property
    def starts(self) -> dict[int, float]:
        """The time at which each leg that is reached begins."""
        legs, firsts = np.unique(self["leg"], return_index=True)
        return {int(n): float(self.times[i]) for n, i in zip(legs, firsts, strict=True) if n >= 0}


def rehearse(plan: Plan) -> Rehearsal:
    """In the mean wind, with no failsafes. It goes on past `run.duration` if it is unfinished."""
    scenario, period, duration = plan.scenario, plan.law.period, plan.scenario.run.duration
    assert plan.on_board
    design = replace(plan.on_board.design, watch=Watch())
    machine = compiled(_program(scenario.nominal.vehicle, design))
    start = hover_of(scenario)
    given = start.base | {"period": period, "duration": duration, _slot("heading"): start.heading}
    given["standing"] = min(standing_down(scenario), 0.0)
    memory = machine.slots.pack({name: v for name, v in given.items() if name in machine.slots})
    ticks = int((duration + _OVERTIME) / period)
    every = max(1, round(_ROW_TIME / period), ticks // _MOST_ROWS)
    rows = np.empty((ticks // every + 2, len(_LOGGED)))
    ports = {name: machine.table(name, table) for name, table in plan.tables.items()}
    flown = machine.bind(memory, {"fly": 1, "log": every}, ports | {"log": rows})(0, ticks)
    count = -(-flown // every)
    rows[count] = memory[machine.slots.indices(map(_slot, _LOGGED))]
    complete = bool(memory[machine.slots.index("complete")])
    return Rehearsal(
        np.append(np.arange(count) * every, flown) * period, rows[: count + 1], complete
    )


def _slot(name: str) -> str:
    return f"kept.{name}"


@lru_cache(maxsize=4)
def _program(vehicle: Vehicle, design: Design) -> Program:
    program, block = Program(), guidance_of(vehicle, design)
    memory = program.memory
    memory.include(block.memory, "guidance.")
    memory.include(block.timing)
    time, duration, standing = (memory.add(name) for name in ("time", "duration", "standing"))
    position, velocity = memory.vector("position", NED), memory.vector("velocity", NED)
    kept = {name: memory.add(_slot(name)) for name in _LOGGED}

    state = ca.SX.zeros(len(vehicle.x))
    state[vehicle.x.index("position.down")] = position[2]
    wind = ca.substitute(vehicle.ideal(vehicle.wind_W), vehicle.x.symbols, state)
    attitude = from_euler(0, 0, kept["heading"])
    readings = {"on_ground": position[2] >= standing - 1e-9}
    readings |= named("position", NED, position)
    readings |= named("velocity", NED, velocity)
    readings |= named("attitude", "wxyz", attitude)
    readings |= named("air_velocity", XYZ, rotation_matrix(attitude).T @ (velocity - wind))
    measured = column(readings.get(name, 1) for name in block.measured)  # The rest say "valid".
    names = [*_LOGGED, "complete"]
    outputs = [block.next_memory, column(block.signals[GUIDED + name].value for name in names)]
    after, values = ca.substitute(outputs, [block.measured.symbols], [measured])
    wanted = dict(zip(names, ca.vertsplit(values), strict=True))

    moved, moving = _follow(wanted, position, velocity, wind, design, block.period)
    moved[2] = ca.fmin(moved[2], standing)
    over = ca.logic_and(time >= duration, ca.logic_not(wanted["pending"]))
    updates = [
        (block.memory.symbols, after),
        (column([position, velocity, time]), column([moved, moving, time + block.period])),
        (column(kept.values()), values[:-1]),
        (memory.add("complete"), wanted["complete"]),
        (program.halt, ca.logic_or(wanted["complete"], over)),
    ]
    program.stages += [
        Stage("fly", updates, block.reads, indices=block.indices),
        Stage("log", writes={"log": column(kept.values())}),
    ]
    return program


def _follow(
    wanted: dict[str, Expr], position: Expr, velocity: Expr, wind: Expr, design: Design, dt: Expr
) -> tuple[Expr, Expr]:
    """It is at any position that is held, and takes up any other velocity at a limited rate."""
    p, v, a = (
        column(wanted[f"{name}.{c}"] for c in NED)
        for name in ("position", "velocity", "acceleration")
    )
    level = v[:2]
    if design.limits.wing and design.limits.wing.glide_sink is not None:
        v[2] = ca.fmin(v[2], design.limits.wing.glide_sink)
    if design.limits.wing:
        airspeed = norm(level, 1e-6)
        crabbing = triangle(level / airspeed, airspeed, wind[:2]).ground_speed * level / airspeed
        level = ca.if_else(wanted["holds_airspeed"], crabbing, level)
    most = 1.3 * (design.limits.acceleration + norm(a[:2], 1e-6))
    free = column([velocity[:2] + limit_norm(level - velocity[:2], dt * most), v[2]])
    moving = ca.if_else(wanted["holds_position"], v, free)
    drifted = position + dt * moving
    drifted[2] = ca.if_else(wanted["holds_height"], p[2] + dt * v[2], drifted[2])
    return ca.if_else(wanted["holds_position"], p + dt * v, drifted), moving
