"""Solve the incompressible Navier-Stokes equations around one flat wing in a prescribed motion.

The grid is staggered. Its cells are cubes where the wing passes, and grow toward distant walls that
move with the stream. Convection is QUICK, the step is Adams and Bashforth's, and the pressure is
solved exactly by diagonalising along each axis. The wing is an immersed boundary: markers, each of
which forces the eight nodes around it. It needs Numba.
"""

import math
from itertools import product

import casadi as ca
import numba
import numpy as np
import shapely
from scipy.interpolate import CubicSpline
from scipy.linalg import eigh
from scipy.signal import resample

import twinlift
from twinlift.kernel import Array
from validation.data_sets import BEAT, Loads
from validation.replay import over_beat

CELLS = 12
"""Across a mean chord."""
_INSET, _SLIP = 0.9, 0.15
"""In cells: how far the markers stay inside the outline, and twice the slip length along the wing.

Forcing makes a wing about a cell wider and thicker. These undo that, so that the loads hardly
change with the size of the cells.
"""
_MARGIN, _FAR, _GROWTH, _WAKE_GROWTH = 0.3, 10, 1.25, 1.13
"""Two distances from the wing's path, in chords, and the ratios of neighbouring cells between."""
_WALL = 2
"""Layers of cells that keep the stream's velocity."""
_CORNERS = np.array([*product((0, 1), repeat=3)])
_compiled = numba.njit(fastmath=True, cache=True)
single = np.float32


@numba.njit(fastmath=True, inline="always")
def _flux(carrier: float, a: float, b: float, c: float, d: float, diffusion: float) -> float:
    """Of momentum, through the face between `b` and `c`."""
    centred = single(7 / 12) * (b + c) - single(1 / 12) * (a + d)
    upwind = single(1 / 16) * (d - a - single(3) * (c - b))
    return carrier * centred + abs(carrier) * upwind - diffusion * (c - b)


@_compiled
def _transport(
    rate: Array, u: Array, v: Array, own: int, step: int, diffusion: Array, per_width: Array
) -> None:
    """Add the rate of `u`, whose axis has the stride `own`, by `v`, whose axis has `step`."""
    first = 2 * max(own, step)
    a, b, c = u[first - 2 * step :], u[first - step :], u[first:]
    d, e = u[first + step :], u[first + 2 * step :]
    v0, v1, v2, v3 = v[first:], v[first - own :], v[first + step :], v[first + step - own :]
    near, far, out, scale = (
        diffusion[first:],
        diffusion[first + step :],
        rate[first:],
        per_width[first:],
    )
    for k in range(len(u) - 2 * first):
        inward = _flux(single(0.5) * (v0[k] + v1[k]), a[k], b[k], c[k], d[k], near[k])
        outward = _flux(single(0.5) * (v2[k] + v3[k]), b[k], c[k], d[k], e[k], far[k])
        out[k] += scale[k] * (inward - outward)


@_compiled
def _advance(u: Array, rate: Array, earlier: Array) -> None:
    """`earlier` is cleared, to gather the next step's rate."""
    for k in range(len(u)):
        u[k] += single(1.5) * rate[k] - single(0.5) * earlier[k]
        earlier[k] = 0


@_compiled
def _difference(out: Array, values: Array, shift: int, scale: Array) -> None:
    """Add the scaled change from each value to the one that lies `shift` further on."""
    first, count = max(-shift, 0), len(out) - abs(shift)
    out, here, there, scale = out[first:], values[first:], values[first + shift :], scale[first:]
    for k in range(count):
        out[k] += scale[k] * (there[k] - here[k])


class Flow:
    """The fluid, with cells as the unit of length and steps as that of time."""

    def __init__(self, widths: list[Array], stream: Array, viscosity: float) -> None:
        self.shape = tuple(map(len, widths))
        self.strides = np.array([self.shape[1] * self.shape[2], self.shape[2], 1])
        gaps = [(w + np.roll(w, 1)) / 2 for w in widths]
        self.inside = (slice(_WALL, -_WALL),) * 3

        def along(axis: int, values: Array) -> Array:
            return np.broadcast_to(np.moveaxis(values[:, None, None], 0, axis), self.shape)

        def flat(values: Array) -> Array:
            return values.astype(single).ravel()

        fluid = np.zeros(self.shape)
        fluid[self.inside] = 1
        free = [fluid * np.roll(fluid, 1, axis) for axis in range(3)]
        self.per_width = [flat(along(axis, 1 / widths[axis])) for axis in range(3)]
        self.terms = {
            (i, j): (
                flat(along(j, viscosity / (np.roll(widths[j], 1) if i == j else gaps[j]))),
                flat(free[i] / along(j, gaps[j] if i == j else widths[j])),
            )
            for i, j in product(range(3), repeat=2)
        }
        self.u = np.repeat(single(stream)[:, None], fluid.size, axis=1)
        self.rate, self.earlier = np.zeros((2, *self.u.shape), single)
        self.pressure, self.work = np.zeros((2, fluid.size), single)

        self.modes, total = [], 0
        for axis, w in enumerate(w[_WALL:-_WALL] for w in widths):
            slope = np.diff(np.eye(len(w)), axis=0)
            values, vectors = eigh(slope.T / ((w[1:] + w[:-1]) / 2) @ slope, np.diag(w))
            self.modes.append((single(vectors * w[:, None]), single(vectors)))
            total = total + np.moveaxis(values[:, None, None], 0, axis)
        total[0, 0, 0] = np.inf  # The mean pressure is free.
        self.per_mode = single(-1 / total)

    def predict(self) -> None:
        """Move the flow on by a step, with the last pressure."""
        for (i, j), terms in self.terms.items():
            _transport(self.rate[i], self.u[i], self.u[j], *self.strides[[i, j]], *terms)
        _advance(self.u.ravel(), self.rate.ravel(), self.earlier.ravel())
        self.rate, self.earlier = self.earlier, self.rate
        self._push(self.pressure)

    def force(
        self, where: Array, velocity: Array, normal: Array, impulse: Array, slip: float
    ) -> None:
        """Update the `impulse` of each marker in a step. `where` is from the first cell centre.

        Along the wing, the flow may differ from a marker's `velocity` by `slip` times its impulse.
        """
        corner, share = np.divmod(where[:, None] + np.eye(3) / 2, 1)
        first = corner.astype(int) @ self.strides + np.arange(3) * self.u.shape[1]
        nodes = first[..., None] + _CORNERS @ self.strides
        x, y, z = np.moveaxis(np.stack([1 - share, share], axis=-1), 2, 0)
        weights = (x[..., None, None] * y[..., None, :, None] * z[..., None, None, :]).reshape(
            nodes.shape
        )
        u, across = self.u.ravel(), np.outer(normal, normal)
        along = np.eye(3) - across
        gain = 1.1 * across + along / (slip + 1)  # Neighbours together give about the impulse.
        np.add.at(u, nodes.ravel(), single(weights * impulse[..., None]).ravel())
        for _ in range(2):
            change = (velocity - (u[nodes] * weights).sum(axis=-1) - slip * impulse @ along) @ gain
            np.add.at(u, nodes.ravel(), single(weights * change[..., None]).ravel())
            impulse += change

    def project(self) -> None:
        """Correct the pressure, so that the flow has no divergence."""
        self.work[:] = 0
        for u, stride, per_width in zip(self.u, self.strides, self.per_width, strict=True):
            _difference(self.work, u, stride, per_width)
        inner = self.work.reshape(self.shape)[self.inside]
        field = inner.copy()
        for to_modes, _ in self.modes:
            field = field.reshape(len(to_modes), -1).T @ to_modes
        field = field.reshape(inner.shape) * self.per_mode
        for _, vectors in self.modes:
            field = field.reshape(len(vectors), -1).T @ vectors.T
        inner[:] = field.reshape(inner.shape)
        self._push(self.work)
        self.pressure += self.work

    def _push(self, pressure: Array) -> None:
        for i, stride in enumerate(self.strides):
            _difference(self.u[i], pressure, -stride, self.terms[i, i][1])


def _markers(outline: Array) -> Array:
    """Points about a cell apart, around an outline that is given in cells and over its inside."""
    shape = shapely.make_valid(shapely.Polygon(outline)).buffer(-_INSET)
    count = round(shape.length)
    edge = shapely.line_interpolate_point(shape.exterior, np.arange(count) / count, normalized=True)
    bounds = np.reshape(shape.bounds, (2, 2)).T
    grid = np.array([*product(*(np.linspace(a, b, round(b - a) + 1) for a, b in bounds))])
    return np.vstack(
        [shapely.get_coordinates(edge), grid[shapely.contains_xy(shape.buffer(-0.5), grid)]]
    )


def _stretched(growth: float, distance: float) -> Array:
    count = math.ceil(math.log(1 + distance * (growth - 1) / growth, growth))
    return growth ** np.arange(1, count + 1 + _WALL)


def solve(scenario: twinlift.Scenario, cells: int = CELLS, margin: float = 1.0) -> Loads:
    """The last beat of the left wing, alone, in a scenario whose every angle is prescribed.

    A flow that diverges is solved again with more steps, by the factor `margin`.
    """
    vehicle, wing = scenario.vehicle, scenario.parts["wings.left"].planform()
    link, cell = vehicle.links["wings.left"], float(wing.chord) / cells
    stroke = vehicle.signals["wings.left.stroke"].value
    axes = [link.to_root(ca.SX(axis)) for axis in ([0, -1, 0], [0, 0, -1])]
    travel = vehicle.free_stream_velocity(vehicle.root)
    rows, frequency = over_beat(scenario, ca.vertcat(*axes, travel, stroke))
    pose = CubicSpline(
        [*BEAT, 1], np.c_[rows[:6], rows[:6, 0]].T.reshape(-1, 2, 3), bc_type="periodic"
    )
    markers = _markers(np.array(ca.evalf(ca.blockcat([*map(list, wing.corners)]))) / cell)

    # In cells and beats.
    stream = -rows[6:9, 0] / (cell * frequency)
    viscosity = float(vehicle.viscosity) / (cell**2 * frequency)
    fastest = np.linalg.norm(markers @ pose(BEAT, 1), axis=-1).max()
    # A step is stable if this covers the convection and the diffusion. Edges speed the flow up.
    steps = math.ceil(margin * (3 * fastest + 1.5 * np.linalg.norm(stream) + 12 * viscosity))
    path = (markers @ pose(BEAT)).reshape(-1, 3)
    low, high = path.min(axis=0) - _MARGIN * cells, path.max(axis=0) + _MARGIN * cells
    # The wake goes south with the stream, and down.
    growths = [
        (_WAKE_GROWTH if stream.any() else _GROWTH, _GROWTH),
        (_GROWTH,) * 2,
        (_GROWTH, _WAKE_GROWTH),
    ]
    sides = [[_stretched(growth, _FAR * cells) for growth in pair] for pair in growths]
    widths = [
        np.r_[a[::-1], np.ones(math.ceil(n)), b]
        for (a, b), n in zip(sides, high - low, strict=True)
    ]
    flow = Flow(widths, stream / steps, viscosity / steps)
    first_centre = low - [len(before) for before, _ in sides] + 0.5

    area = float(wing.length) / cell * cells / len(markers)
    slip = _SLIP * steps / (2 * viscosity * area)
    impulses, loads = np.zeros((len(markers), 3)), np.zeros((steps, 4))
    for step in range(1, round(scenario.run.duration * frequency) * steps + 1):
        turns = step / steps
        where, velocity = markers @ pose(turns) - first_centre, markers @ pose(turns, 1) / steps
        flow.predict()
        flow.force(where, velocity, np.cross(*pose(turns)), impulses, slip)
        flow.project()
        loads[step % steps] = *-impulses.sum(axis=0), np.vdot(impulses, velocity)
        if not np.isfinite(impulses).all() and margin < 2:
            return solve(scenario, cells, 1.5 * margin)

    speed = cell * frequency * steps
    loads *= float(vehicle.density) * (cell * speed) ** 2 * np.array([1, 1, 1, speed])
    *force, power = resample(loads, len(BEAT)).T
    return Loads(np.array(force), power, rows[9])
