"""The faces that stand for a vehicle: its own shapes, and plain ones where it declares none."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import casadi as ca
import numpy as np

from twinlift.assembly import Shape
from twinlift.assembly.payloads import Carried, Payloads
from twinlift.kernel import Array, Expr
from twinlift.mechanics.link import Link
from twinlift.parts.world import EARTH_GRAVITY
from twinlift.plant.vehicle import Vehicle
from twinlift.views import faces

_BODY, _NOSE, _FRAME, _BLADE, _SKIN = "#dfe5ec", "#f0a04b", "#56616e", "#2f86d0", "#6fb1e6"
_PAYLOAD, _PAYLOAD_DENSITY = "#b5559b", 500.0
"""A payload is drawn as a ball of this density, in kg/m³."""
_FRAMED = 3.0
_MOST_MESH_FACES = 6000
_DISC_LOADING = 250.0
"""Weight over disc area in N/m², usual for small rotors. It sizes one that states no radius."""
_PACKED = 0.75
"""A body is drawn smaller than the even ellipsoid of its inertia, which its outliers swell."""


@dataclass(frozen=True)
class Solid:
    link: Link
    faces: Sequence[Array]
    """Polygons, in the link's axes."""
    color: str
    opacity: float = 1.0


@dataclass(frozen=True)
class Disc:
    """A rotor's disc, as it is drawn."""

    shape: Shape
    hub: Array
    radius: float


def _numbers(points: Sequence[Sequence[Expr]]) -> Array:
    return np.array(points, dtype=float).reshape(-1, 3)


class Geometry:
    """A vehicle's solids, with its joints as they stand at rest."""

    def __init__(self, vehicle: Vehicle, in_numbers: Vehicle | None = None) -> None:
        """If some keys of the vehicle are symbols, `in_numbers` is the same with their values."""
        self._vehicle = vehicle
        self._commands = vehicle.within_limits({})
        self._state = (in_numbers or vehicle).at_rest(self._commands)
        self._meshed = {shape.link for shape in vehicle.shapes if shape.kind == "mesh"}
        self._plated = {shape.link for shape in vehicle.shapes if shape.kind == "plate"}
        self.rotors: list[Disc] = []
        hulls = [solid for link in vehicle.links.values() for solid in self._hull(link)]
        self.solids = hulls + [solid for shape in vehicle.shapes for solid in self._own(shape)]
        corners = np.vstack([self._in_root(s.link, np.vstack(s.faces)) for s in self.solids])
        self.size = float(np.ptp(corners, axis=0).max())
        self.solids += [solid for link in vehicle.links.values() for solid in self._struts(link)]
        for payload in vehicle.shared(Payloads).values():
            self.solids += self._payload(payload)
            # The camera takes in a load that hangs near, but not one on a very long line.
            below = self._value(payload.hook + payload.offset_W).T
            if np.linalg.norm(below) < _FRAMED * self.size:
                corners = np.vstack([corners, below])
        self.center = (corners.min(axis=0) + corners.max(axis=0)) / 2
        self.size = float(np.ptp(corners, axis=0).max())

    def anchor(self, link: Link, source: str = "") -> Array:
        """Where a load is drawn: amid the shape of its name, or at the link's centre of mass."""
        for shape in self._vehicle.shapes:
            if shape.link is link and shape.name == source:
                points = _numbers(shape.points)
                return (points.min(axis=0) + points.max(axis=0)) / 2
        massive = self._value(link.inertia.mass).item() > 0
        return self._value(link.inertia.center).ravel() if massive else np.zeros(3)

    def _value(self, expression: Expr) -> Array:
        return self._vehicle.value(expression, self._state, self._commands)

    def _in_root(self, link: Link, points: Array) -> Array:
        return points @ self._value(link.R_root).T + self._value(link.point_in_root()).ravel()

    def _hull(self, link: Link) -> Iterator[Solid]:
        """An ellipsoid for mass that has no shape. Beside meshes, only the root needs one."""
        mass = self._value(link.inertia.mass).item()
        shaped = self._meshed or any(shape.link is link for shape in self._vehicle.shapes)
        if mass <= 0 or link.name in self._vehicle.shared(Payloads):
            return
        if link in self._meshed or (link.parent and shaped):
            return
        moments, axes = np.linalg.eigh(self._value(link.inertia.central_tensor))
        radii = _PACKED * np.sqrt(np.maximum(2.5 * (moments.sum() - 2 * moments) / mass, 0))
        radii = np.maximum(radii, radii.max() / 8)
        stretch = axes @ np.diag(radii) @ axes.T
        if link in self._plated:
            # Its inertia holds that of its fixed wings, which are drawn apart from the fuselage.
            stretch = stretch[0, 0] * np.diag([1.4, 0.4, 0.4])
        shell = faces.ellipsoid(stretch) + self.anchor(link)
        # The front of the root has a colour of its own, so that one can see where it points.
        nose = 0 if link.parent else len(shell) // 4
        yield Solid(link, list(shell[nose:]), _BODY)
        if nose:
            yield Solid(link, list(shell[:nose]), _NOSE)

    def _payload(self, payload: Carried) -> Iterator[Solid]:
        """A ball, and a line in a frame that stretches with it, and shrinks away on release."""
        root, R_BW = self._vehicle.root, self._vehicle.R_WB.T
        mass, offset_B = self._value(payload.inertia.mass).item(), R_BW @ payload.offset_W
        ball, line = Link("payload", root), Link("line", root)
        ball.p_PL, line.p_PL = payload.hook + offset_B, payload.hook
        line.R_PL = payload.attached * ca.horzcat(R_BW[:, :2], offset_B)
        radius = (mass / _PAYLOAD_DENSITY / (4 / 3 * math.pi)) ** (1 / 3)
        yield Solid(ball, list(faces.ellipsoid(radius * np.eye(3), rings=8)), _PAYLOAD)
        if payload.slung:
            yield Solid(line, list(faces.rod(np.zeros(3), np.eye(3)[2], self.size / 300)), _FRAME)

    def _own(self, shape: Shape) -> Iterator[Solid]:
        points, link = _numbers(shape.points), shape.link
        if shape.kind == "mesh":
            share = _MOST_MESH_FACES // sum(s.kind == "mesh" for s in self._vehicle.shapes)
            color = _SKIN if link.parent and link in self._plated else _BODY
            yield Solid(link, list(faces.coarsened(points, np.array(shape.faces), share)), color)
        elif shape.kind == "plate" and (link not in self._meshed or not link.parent):
            yield Solid(link, faces.strips(points), _SKIN, 0.8)
        elif shape.kind == "disc":
            radius = self._disc_radius() if shape.radius is None else float(shape.radius)
            yield Solid(link, [points[0] + radius * faces.unit_circle(40)], _BLADE, 0.3)
            if shape.thrust:
                self.rotors.append(Disc(shape, points[0], radius))
            # A disc that makes no thrust of its own is the sweep of averaged wings.
            if link not in self._meshed and shape.thrust:
                pod = faces.ellipsoid(radius * np.diag([0.16, 0.16, 0.36]), rings=6)
                yield Solid(link, list(pod + points[0] + [0, 0, 0.22 * radius]), _FRAME)

    def _disc_radius(self) -> float:
        discs = [shape for shape in self._vehicle.shapes if shape.kind == "disc"]
        radius = math.sqrt(
            EARTH_GRAVITY * self._vehicle.mass / (len(discs) * math.pi * _DISC_LOADING)
        )
        hubs = np.vstack([self._in_root(disc.link, _numbers(disc.points)) for disc in discs])
        gaps = np.linalg.norm(hubs[:, None] - hubs, axis=2)
        return float(np.min(0.45 * gaps[gaps > 0.1 * radius], initial=radius))

    def _struts(self, link: Link) -> Iterator[Solid]:
        """Rods from a link's middle to its origin and to all that it carries."""
        start, radius = self.anchor(link), self.size / 130
        shapes = [shape for shape in self._vehicle.shapes if shape.link is link]
        plates = [shape for shape in shapes if shape.kind == "plate"]
        ends = [_numbers(shape.points)[0] for shape in shapes if shape.kind == "foot"]
        if link not in self._meshed and not (link.parent and plates):
            children = [child for child in self._vehicle.links.values() if child.parent is link]
            ends += [self._value(child.p_PL).ravel() for child in children]
            ends += [_numbers(shape.points)[0] for shape in shapes if shape.kind == "disc"]
            outlines = (_numbers(plate.points) for plate in plates)
            ends += [np.clip(start, points.min(axis=0), points.max(axis=0)) for points in outlines]
            ends.append(np.zeros(3))
        for end in ends:
            if np.linalg.norm(end - start) > 2 * radius:
                yield Solid(link, list(faces.rod(start, end, radius)), _FRAME)
