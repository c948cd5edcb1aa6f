"""Stability and control derivatives, and the neutral point.

They are quasi-steady: servos, rotor speeds and inflows have settled after each small change.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import casadi as ca
import numpy as np

from twinlift.aero.atmosphere import SEA_LEVEL_DENSITY
from twinlift.assembly import Role
from twinlift.assembly.declarations import Load
from twinlift.kernel import Array
from twinlift.mechanics.rotation import Y
from twinlift.parts.surface.part import FLYING_LOAD
from twinlift.parts.surface.strips import MainWing
from twinlift.parts.world import EARTH_GRAVITY
from twinlift.plant.beat_model import without_wind
from twinlift.plant.equilibrium import RATE, VELOCITY
from twinlift.plant.linear import error_state, linear_model, sensitivity
from twinlift.plant.vehicle import Vehicle

LOADS, MOTIONS = "XYZLMN", "uvwpqr"
COEFFICIENTS = ("CD", "CY", "CL", "Cl", "Cm", "Cn")
FLOWS = ("alpha", "beta", "p", "q", "r")
_FLYING_ANGLE = math.radians(20)
"""A wing flies only where the air comes from within this angle of straight ahead."""

Values = Mapping[str, float]


@dataclass(frozen=True)
class Derivatives:
    values: dict[str, float] = field(default_factory=dict)
    """Such as `Z_w`, for each unit of mass or inertia, and `Cm_alpha`, which has no unit."""
    neutral_point: float | None = None
    """Along the body's x axis, from its origin."""
    static_margin: float | None = None
    """How far the neutral point lies behind the centre of mass, in mean chords."""
    reference: dict[str, float] | None = None
    """The area, span and mean aerodynamic chord of the largest wing."""

    @property
    def summary(self) -> dict[str, Any]:
        of_wing = {name: value for name, value in vars(self).items() if name != "values"}
        return {"derivatives": self.values} | (of_wing if self.reference else {})


def derivatives_of(vehicle: Vehicle, state: Values, commands: Values) -> Derivatives:
    """A held vehicle is taken as free, where it is. One that flaps has no steady derivatives."""
    if vehicle.periodic:
        return Derivatives()
    held, free = not vehicle.floating, vehicle.freed
    if held:
        pose = [name for name in free.named(Role.BASE) if name in vehicle.signals]
        values = ca.vertcat(*(vehicle.signals[name].value for name in pose))
        base = dict(zip(pose, vehicle.value(values, state, commands).ravel(), strict=True))
        state = free.at_rest(commands, base) | {n: state[n] for n in state if n in free.x}
    point = _Point(free, state, commands, [load for load in free.loads if load.from_air])
    whole, variables = free.inertia(), [*MOTIONS, *free.u]
    inertias = np.r_[[free.mass] * 3, np.diag(free.value(whole.central_tensor, state, commands))]
    found = _named(LOADS, variables, point.slopes / inertias[:, None])
    if not (wing := free.shared(MainWing)).area:
        return Derivatives(found)

    weight = free.mass * float(free.gravity)
    ahead = point.velocity[0] > math.cos(_FLYING_ANGLE) * point.speed
    if ahead and (held or point.pressure * wing.area > FLYING_LOAD * weight):
        found |= _named(COEFFICIENTS, [*FLOWS, *free.u], point.coefficients(wing))
    else:
        point = _gliding(free)
    center = float(free.value(whole.center[0], point.state, point.commands).item())
    force, moment = (point.slopes[:, :3] @ point.turn(Y))[[2, 4]]
    reference = {"area": wing.area, "span": wing.span, "chord": wing.chord}
    if not force < -0.01 * point.pressure * wing.area:  # Fins alone, or a stalled wing.
        return Derivatives(found, reference=reference)
    behind = float(moment / force)
    return Derivatives(found, center - behind, behind / wing.chord, reference)


class _Point:
    """The air's force and moment about the centre of mass in body axes, and their slopes."""

    def __init__(
        self, vehicle: Vehicle, state: Values, commands: Values, loads: Sequence[Load]
    ) -> None:
        self.state, self.commands = state, commands
        wrench, center = vehicle.wrench(loads), vehicle.inertia().center

        def value(expression: ca.SX) -> Array:
            return vehicle.value(expression, state, commands).squeeze()

        self.wrench = value(wrench)
        self.velocity = value(vehicle.free_stream_velocity(vehicle.root, center))
        self.speed = float(np.linalg.norm(self.velocity))
        self.pressure = 0.5 * float(value(vehicle.density)) * self.speed**2

        names, R_WB = error_state(vehicle).names, value(vehicle.R_WB)
        moving = [names.index(name) for name in VELOCITY + RATE]
        inner = [names.index(n) for n in vehicle.named(Role.ACTUATOR, Role.FREE, Role.INFLOW)]
        x, u = vehicle.x.pack(state), vehicle.u.pack(commands)
        C, D = (matrix.full() for matrix in sensitivity(vehicle, wrench)(x, u))
        model = linear_model(vehicle, state, commands)
        forcing = np.hstack([model.A[np.ix_(inner, moving)], model.B[inner]])
        settled = np.linalg.lstsq(model.A[np.ix_(inner, inner)], -forcing, rcond=None)[0]
        self.slopes = np.hstack([C[:, moving], D]) + C[:, inner] @ settled
        # The states hold the velocity of the origin, in the world's axes.
        self.slopes[:, :3] = self.slopes[:, :3] @ R_WB
        self.slopes[:, 3:6] += self.slopes[:, :3] @ value(ca.skew(center))

    def turn(self, axis: Sequence[float] | Array) -> Array:
        """The change of the air velocity as the body turns a radian about an axis."""
        return np.cross(self.velocity, axis)

    def coefficients(self, wing: MainWing) -> Array:
        """The slopes of `COEFFICIENTS` with `FLOWS` and the commands, in stability axes."""
        forward = self.velocity * [1, 0, 1] / math.hypot(*self.velocity[::2])
        R_SB = np.array([forward, Y, np.cross(forward, Y)])
        lengths = np.array([wing.span, wing.chord, wing.span])
        slopes = np.column_stack(
            [
                self.slopes[:, :3] @ self.turn(Y),
                self.slopes[:, :3] @ self.turn(-R_SB[2]),
                self.slopes[:, 3:6] @ R_SB.T * (2 * self.speed / lengths),
                self.slopes[:, 6:],
            ]
        )
        # The stability axes turn with the angle of attack.
        slopes[:, 0] += np.cross(Y, self.wrench.reshape(2, 3)).ravel()
        scales = self.pressure * wing.area * np.r_[-1, 1, -1, lengths]
        return np.kron(np.eye(2), R_SB) @ slopes / scales[:, None]


def _gliding(vehicle: Vehicle) -> _Point:
    """Without its rotors, at no angle of attack, and about as fast as its wing would fly."""
    calm = without_wind(vehicle)
    idle = calm.within_limits({})
    speed = math.sqrt(
        4 * calm.mass * EARTH_GRAVITY / (SEA_LEVEL_DENSITY * calm.shared(MainWing).area)
    )
    return _Point(calm, calm.at_rest(idle, {"velocity.north": speed}), idle, calm.gliding_loads)


def _named(rows: Sequence[str], columns: Sequence[str], matrix: Array) -> dict[str, float]:
    pairs = np.ndenumerate(matrix)
    return {f"{rows[i]}_{columns[j]}": float(value) + 0.0 for (i, j), value in pairs}
