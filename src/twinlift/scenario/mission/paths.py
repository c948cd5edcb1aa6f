"""Paths in world axes. Each gives position, velocity and acceleration as functions of time."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Annotated, Literal

import numpy as np

from twinlift.control.guidance.failsafe import APPROACH, FLARE, TOUCHDOWN
from twinlift.kernel import Array
from twinlift.kernel.curves import smoothstep
from twinlift.scenario.mission.trajectory import spline_of
from twinlift.schema import File, Length, Quantity, Speed, Table, Triple, Vector, key, require

Curve = Callable[[Array], Array]
"""A function that returns one row for each time. For a path, each row has nine columns."""

Place = Annotated[Triple, Vector("m")]


def piecewise_path(start: Array, segments: Sequence[tuple[float, Array]], velocity: Array) -> Curve:
    """A path of segments, each a duration and a constant acceleration, then constant velocity."""
    times, rows = [0.0], []
    for duration, acceleration in segments:
        rows.append([start, velocity, acceleration])
        start = start + duration * (velocity + duration / 2 * acceleration)
        velocity = velocity + duration * acceleration
        times.append(times[-1] + duration)
    knots, table = np.array(times), np.array([*rows, [start, velocity, np.zeros(3)]])

    def path(t: Array) -> Array:
        index = np.maximum(np.searchsorted(knots, t, side="right") - 1, 0)
        (p, v, a), dt = table[index].transpose(1, 0, 2), (t - knots[index])[:, None]
        return np.hstack([p + dt * (v + dt / 2 * a), v + dt * a, a])

    return path


def straight_path(places: Sequence[Array], speeds: Sequence[float], acceleration: float) -> Curve:
    """Straight lines between points, each with a trapezoidal speed profile from rest to rest."""
    segments = []
    for (a, b), speed in zip(pairwise(places), speeds, strict=True):
        if length := float(np.linalg.norm(b - a)):
            peak = min(speed, math.sqrt(acceleration * length))
            ramp, a_W = peak / acceleration, acceleration * (b - a) / length
            segments += [
                (ramp, a_W),
                (length / peak - ramp, 0 * a_W),
                (ramp, -a_W),
            ]
    return piecewise_path(places[0], segments, np.zeros(3))


class Waypoints(Table):
    points: tuple[Place, ...] = key("Points to visit in order, with a stop at each")
    speed: Speed = key("Speed between the points")
    acceleration: Annotated[float, Quantity("m/s^2", above=0)] = key(
        "Acceleration and deceleration at each point", 1.0
    )

    def model_post_init(self, _: object) -> None:
        require(bool(self.points), "give at least one point")

    def path(self, here: Array, heading: float) -> Curve:
        places = [here, *np.array(self.points, dtype=float)]
        return straight_path(places, [self.speed] * len(self.points), self.acceleration)


class Land(Table):
    speed: Speed = key("Descent rate at touchdown", TOUCHDOWN)
    approach_speed: Speed = key("Descent rate above `flare_height`", APPROACH)
    flare_height: Length = key("Height at which the descent has slowed to `speed`", FLARE)

    def path(self, here: Array, heading: float) -> Curve:
        """The path ends `flare_height` below the ground, so the vehicle always touches down."""
        down = np.array([0.0, 0.0, 1.0])
        drop = max(0.0, -here[2] - self.flare_height)
        # Accelerate at 1 m/s², coast, and slow to the touchdown speed, all within `drop`.
        peak = max(self.speed, min(self.approach_speed, math.sqrt(drop + self.speed**2 / 2)))
        coast_time = max(0.0, drop - peak**2 + self.speed**2 / 2) / peak
        segments = [(peak, down), (coast_time, 0 * down), (peak - self.speed, -down)]
        segments += [(2 * self.flare_height / self.speed, 0 * down), (self.speed, -down)]
        return piecewise_path(here, segments, np.zeros(3))


def _fourier(terms: Array, theta: Array, order: int) -> Array:
    """A derivative of the closed curve with these harmonics, at each angle round it."""
    k = np.arange(1, len(terms) + 1)
    return np.real((np.exp(1j * np.outer(theta, k)) * (1j * k) ** order) @ terms)


class Circle(Table):
    radius: Length = key("Radius of a circle, or half the length of a figure-eight")
    speed: Speed = key("Mean speed along the path, reached smoothly within a quarter lap")
    center: Place | None = key("Centre. By default the path begins where the leg does", None)
    turn: Literal["right", "left"] = key("Direction of the first turn", "right")

    def _harmonics(self) -> Array:
        """Forward and rightward amplitudes, as complex coefficients of each multiple of θ."""
        return np.array([[-1j, -1]])

    @property
    def lap_time(self) -> float:
        """At the full speed."""
        terms, lap = self.radius * self._harmonics(), np.linspace(0, math.tau, 256, endpoint=False)
        tangents = _fourier(terms, lap, 1)
        return float(math.tau * np.linalg.norm(tangents, axis=1).mean() / self.speed)

    def path(self, here: Array, heading: float) -> Curve:
        forward = np.array([math.cos(heading), math.sin(heading), 0])
        lateral = np.array([-forward[1], forward[0], 0]) * (1 if self.turn == "right" else -1)
        terms = self.radius * self._harmonics() @ np.array([forward, lateral])
        rate, first = math.tau / self.lap_time, _fourier(terms, np.zeros(1), 0)[0]
        center = here - first if self.center is None else np.array(self.center)
        ramp = math.tau / 4 / rate

        def path(t: Array) -> Array:
            s = np.minimum(t / ramp, 1)
            theta = rate * (ramp * s**3 * (1 - s / 2) + np.maximum(t - ramp, 0))
            theta_dot = (rate * smoothstep(s))[:, None]
            theta_ddot = (rate / ramp * 6 * s * (1 - s))[:, None]
            p, tangent, second_derivative = (_fourier(terms, theta, order) for order in range(3))
            acceleration = second_derivative * theta_dot**2 + tangent * theta_ddot
            return np.hstack([center + p, tangent * theta_dot, acceleration])

        return path


class FigureEight(Circle):
    def _harmonics(self) -> Array:
        """The lemniscate of Gerono, along the heading."""
        return np.array([[-1j, 0], [0, 0.5j]])


class Trajectory(Table):
    file: File = key(
        "A flight log, or a table of time, north, east, and down or height. It starts with the leg"
    )
    select: str | None = key("Rigid body of a motion capture, or flight of a blackbox log", None)
    axes: str | None = key('Motion-capture axes for north, east and down, as in "x,z,-y"', None)

    def path(self, here: Array, heading: float) -> Curve:
        spline = spline_of(self.file, self.select, self.axes)
        end = spline.x[-1]

        def path(t: Array) -> Array:
            inside, moving = np.clip(t, 0, end), (t < end)[:, None]
            return np.hstack(
                [spline(inside), moving * spline(inside, 1), moving * spline(inside, 2)]
            )

        return path
