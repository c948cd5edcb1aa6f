"""The 3D scene of a vehicle, and its pose for any logged state. `assets/scene.js` draws it."""

import math
from collections.abc import Callable
from typing import Any

import casadi as ca
import numpy as np

from twinlift.aero.inflow import STILL
from twinlift.aero.wake import Wake
from twinlift.assembly import Role
from twinlift.kernel import Array, Expr, column
from twinlift.mechanics.link import Link
from twinlift.mechanics.rotation import Z, vector
from twinlift.plant.equilibrium import POSITION, QUATERNION
from twinlift.plant.vehicle import Vehicle
from twinlift.schema import NED
from twinlift.views.interactive import packed
from twinlift.views.solids import Disc, Geometry

Columns = Callable[[str], Array]
"""The values of a signal in some rows of a log."""

PLACE = POSITION + QUATERNION
"""The signals that place the root link in the world."""


def _as_logged(vehicle: Vehicle, expression: Expr) -> Expr:
    """An expression in symbols that bear the names of logged signals.

    Held values are not logged. Their ideals serve, but would leave out the ground, the time of a
    gust or fault, and the turbulence, which is what the logged wind has beyond the rest.
    """
    if "idealised" in vehicle.held:
        expression = ca.substitute(expression, vehicle.held["idealised"], 0)
    if (turbulence := vehicle.turbulence_W) is not None:
        logged = column(ca.SX.sym(f"wind.{axis}") for axis in NED)
        rest = ca.substitute(vehicle.wind_W, turbulence, ca.SX.zeros(3))
        expression = ca.substitute(expression, turbulence, logged - rest)
    return vehicle.ideal(ca.substitute(expression, vehicle.time, ca.SX.sym("time")))


def _wake(vehicle: Vehicle, disc: Disc) -> Expr:
    """The direction of a rotor's wake in its link's axes, and how strongly it is drawn.

    The strength is from 0 to 1: the induced velocity's share of the flow through the disc.
    Momentum theory gives it for every rotor, whether or not that has a model of its inflow.
    """
    velocity = vehicle.free_stream_velocity(disc.shape.link, disc.hub.tolist())
    thrust = ca.fmax(vehicle.signals[disc.shape.thrust].value, 0)
    hover_squared = thrust / (math.tau * ca.fmax(vehicle.density, STILL) * disc.radius**2)
    half = ca.sumsqr(velocity) / 2
    induced = ca.sqrt(ca.fmax(ca.hypot(half, hover_squared) - half, 0))
    flow = ca.norm_2(induced * vector(Z) - velocity)
    return column([Wake(disc.radius, induced, velocity).direction, induced / ca.fmax(flow, 1)])


class Scene:
    def __init__(self, vehicle: Vehicle, in_numbers: Vehicle | None = None) -> None:
        self._vehicle, self._geometry = vehicle, Geometry(vehicle, in_numbers)
        self.size = self._geometry.size
        self._links = list(dict.fromkeys(solid.link for solid in self._geometry.solids))
        forces: dict[tuple[Link, str], Expr] = {}
        for load in vehicle.loads:
            forces[load.link, load.source] = forces.get((load.link, load.source), 0) + load.force
        self._arrows = len(forces)

        frames = [column([ca.vec(link.R_root), link.point_in_root()]) for link in self._links]
        arrows = [
            column([link.point_in_root(self._geometry.anchor(link, source)), link.to_root(force)])
            for (link, source), force in forces.items()
        ]
        wakes = [_wake(vehicle, disc) for disc in self._geometry.rotors]
        limbs = _as_logged(vehicle, column([*frames, vehicle.wind_W, *wakes, *arrows]))
        inputs = ca.symvar(limbs)
        self._signals = [symbol.name() for symbol in inputs]
        self._limbs = ca.Function("limbs", [column(inputs)], [ca.densify(limbs)], {"cse": True})
        self.width, self.cost = limbs.numel(), self._limbs.n_instructions()
        """The numbers in a row of `limbs`, and the operations that one row takes."""

    def limbs(self, columns: Columns, rows: int) -> Array:
        """For each row: each link's axes and origin, the wind, each wake, and each arrow.

        An arrow is a start and a force. Links and arrows are in the root's frame, and the wind in
        the world's.
        """
        inputs = np.empty((rows, len(self._signals)))
        for index, name in enumerate(self._signals):
            try:
                inputs[:, index] = columns(name)
            except KeyError:
                # A record of format 1 may have been flown with no inflow, which is one of zero.
                if name not in self._vehicle.named(Role.INFLOW):
                    raise
                inputs[:, index] = 0
        outputs = np.empty((rows, self.width))
        # Through buffers, since converting to and from CasADi's matrices takes longest of all.
        buffer, evaluate = self._limbs.map(rows).buffer()
        buffer.set_arg(0, inputs.data)
        buffer.set_res(0, outputs.data)
        evaluate()
        return np.nan_to_num(outputs, posinf=0, neginf=0)

    def strong_force(self, limbs: Array) -> float:
        """A force that the strongest arrow in these rows seldom passes."""
        forces = limbs[:, self.width - 6 * self._arrows :].reshape(len(limbs), self._arrows, 6)
        strongest = np.abs(forces[..., 3:]).max(axis=(1, 2), initial=0)
        return float(np.percentile(strongest, 90))

    def model(self, force: float) -> dict[str, Any]:
        """All that does not move. `force` gets an arrow of a third of the vehicle's size."""
        solids = [
            {
                "link": self._links.index(solid.link),
                "color": solid.color,
                "opacity": solid.opacity,
                "corners": packed(np.vstack(solid.faces)),
                "counts": [len(face) for face in solid.faces],
            }
            for solid in self._geometry.solids
            if solid.faces
        ]
        return {
            "solids": solids,
            "links": len(self._links),
            "rotors": [
                {"link": self._links.index(d.shape.link), "hub": d.hub.tolist(), "radius": d.radius}
                for d in self._geometry.rotors
            ],
            "size": self.size,
            "center": self._geometry.center.tolist(),
            "force": float(f"{force:.1g}") or 1.0,
            "onStand": not self._vehicle.floating,
        }
