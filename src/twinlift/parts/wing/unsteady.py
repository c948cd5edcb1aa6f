"""The unsteady model on a wing: its states, its wake, and the range that it was checked on."""

import math
from collections.abc import Generator
from typing import Annotated, ClassVar, Literal

import casadi as ca
from pydantic import Field

from twinlift.aero import strips, unsteady
from twinlift.aero.planform import Planform
from twinlift.aero.quasi_steady import AerodynamicLoad, Disturbance, Flow, turned
from twinlift.assembly import Assembly, Phase, Role
from twinlift.kernel import Expr, column
from twinlift.mechanics.link import Link
from twinlift.mechanics.rotation import norm, vector
from twinlift.parts.wing import clap
from twinlift.parts.wing.loads import Aero, AirModel, ClosedForm, Strips, Terms
from twinlift.parts.wing.surface import Surface
from twinlift.parts.wing.wake import Wake, Wakes
from twinlift.parts.wingbeat import Beat
from twinlift.schema import XYZ, Fraction, by_kind, key

_FITTED = unsteady.Constants()
_REYNOLDS, _ASPECT_RATIO, _ADVANCE_RATIO = (50, 25_000), (1.2, 8), 3
"""A little beyond the measurements and viscous computations of docs/validation.md."""
_SETTLING_BEATS, _MOST_CHORDS = 3, 25
_REMEMBERED_TURN = 8.0
"""In rad of the span's travel: how long the stroke of a wing of unknown frequency is averaged."""


class Unsteady(Aero):
    """Unsteady blade elements, for hover, forward flight and gliding. It is the default."""

    steps_per_beat: ClassVar[int] = 100
    flip_damping: ClassVar[float] = 0.5

    kind: Literal["unsteady"] = "unsteady"
    count: Annotated[int, Field(ge=2, le=20, strict=True)] = key("Number of strips", 4)
    clap_gain: Fraction = key("Gain in force for each other wing that this one meets", clap.GAIN)

    def air_model(
        self, name: str, surface: Surface, beat: Beat, vehicle: Assembly
    ) -> Generator[Phase, None, AirModel]:
        speed, mount = surface.planform.length * beat.max_rate, surface.mount or vehicle.root

        def states(names: list[str]) -> Expr:
            return column(vehicle.state(f"{name}.{n}", "m/s", Role.INFLOW, 0, speed) for n in names)

        inflow = states([f"inflow.{axis}" for axis in XYZ])
        terms = range(1, len(unsteady.WAGNER) + 1)
        lags = [f"lag_{term}.{strip + 1}" for term in terms for strip in range(self.count)]
        near_wake = states(["inflow.slope", *lags])
        wake = Wake(
            surface, mount, inflow, vehicle.air_twist(mount), 1e-7 * speed, not self.read_only
        )
        vehicle.shared(Wakes)[name] = wake
        yield Phase.FLOW
        if not self.read_only:
            vehicle.add_flow(name, lambda point: inflow * wake.profile(point), mount)
        yield Phase.LOADS
        return UnsteadyAir(name, self, near_wake, beat, vehicle)


class UnsteadyAir:
    """The air around one wing."""

    def __init__(
        self, name: str, table: Unsteady, near_wake: Expr, beat: Beat, vehicle: Assembly
    ) -> None:
        wakes = vehicle.shared(Wakes)
        self.name, self.wake, self.near_wake, self.beat = name, wakes[name], near_wake, beat
        wing = self.wake.surface.planform
        self.geometry = unsteady.Geometry.of(wing, table.count, wakes.spans(name))
        self.gain = 1 + table.clap_gain * clap.claps(name, vehicle)
        self.neighbours = wakes.shared_flow(name)
        self._damping: Expr = None
        self._relaxation: Expr = None
        """Found together with the `loads`."""

    def disturbance(self, name: str, surface: Surface, station: Expr, vehicle: Assembly) -> Expr:
        return self._other_parts(surface.link, surface.point(station), vehicle)

    def _other_parts(self, link: Link, point: Expr, vehicle: Assembly) -> Expr:
        with vehicle.ignoring_flow(vehicle.shared(Wakes)):
            return vehicle.disturbance(link, point, self.name)

    def damping(self, surface: Surface, vehicle: Assembly) -> Expr:
        return vehicle.density * self._damping

    def fluid_mass(self, wing: Planform, vehicle: Assembly) -> Expr:
        factor = unsteady.added_mass_factor(self.geometry, _FITTED)
        return strips.added_mass(wing, factor * vehicle.density)

    def loads(self, wing: Planform, flow: Flow, air: Disturbance, vehicle: Assembly) -> Terms:
        wake, geometry = self.wake, self.geometry
        axes = wake.axes @ ca.horzcat(wake.surface.normal, vector(wake.surface.leading))
        induced = axes.T @ (wake.inflow + self.neighbours)
        samples = ca.horzcat(*(air(r) - induced for r in ca.vertsplit(geometry.station))).T
        load, force = self._strips(flow, samples, vehicle)
        travel = wake.travel - self._other_parts(wake.mount, wake.center, vehicle)
        thrust, rate = axes @ force, self.beat.reference_rate
        sweep = (
            unsteady.sweep(geometry, flow, rate)
            if self.beat.known
            else self._seen_sweep(flow, vehicle)
        )
        change = unsteady.inflow_rate(
            geometry,
            wake.inflow,
            self.neighbours,
            travel,
            thrust,
            wake.stroke_axis,
            sweep,
            flow.still,
            _FITTED,
        )
        vehicle.derivative(wake.inflow, change)
        # The step is chosen at one instant, when the wing may be at rest between strokes. So add
        # the lag's rate in a stroke of half a radian, or of as many chords as a real wing travels.
        chords = ca.fmin(geometry.station[-1] / (2 * wing.chord), _MOST_CHORDS)
        lag = 1 / (self._relaxation + 2 * unsteady.WAGNER[-1][1] * rate * chords)
        vehicle.time_scale(f"{self.name}.aero", f"the wake of {self.name}", 2 * lag, lag)
        self._notices(wing, flow, vehicle)
        return {"circulation": load.scaled(vehicle.density, 1.0)}

    def _strips(self, flow: Flow, air: Expr, vehicle: Assembly) -> tuple[AerodynamicLoad, Expr]:
        """The load on each plate, and the whole force in the axes of the wing's root."""
        surface, angles = self.wake.surface, 0.0
        if surface.twist:
            shares = column(surface.shares)
            angles = shares * surface.twist.position
            flow = flow.turned(angles, shares * surface.twist.rate)
            air = ca.horzcat(*turned(air[:, 0], air[:, 1], angles))
        found = unsteady.loads(self.geometry, flow, air, self.near_wake, vehicle.viscosity, _FITTED)
        vehicle.derivative(self.near_wake, found.wake_rates)
        load = (found.each if surface.twist else found.load).scaled(self.gain, 1.0)
        self._damping = found.dampings if surface.twist else found.damping
        self._relaxation = found.relaxation
        return load, column(map(ca.sum1, turned(load.force, load.edgewise, -angles)))

    def _seen_sweep(self, flow: Flow, vehicle: Assembly) -> Expr:
        """The stroke's angle Φ. The span's mean unit vector has a length of about 1 - Φ² / 24."""
        wake, name = self.wake, f"{self.name}.mean_span"
        moved = column(vehicle.state(f"{name}.{axis}", "", Role.INFLOW, 0, 1) for axis in XYZ)
        mean = wake.at_rest(1.0, wake.mount) - wake.at_rest(0.0, wake.mount) + moved
        turn = norm(ca.vertcat(flow.n1, flow.c1), flow.still / self.geometry.length)
        span = wake.axes @ vector(wake.surface.span)
        vehicle.derivative(moved, turn / _REMEMBERED_TURN * (span - mean))
        return ca.sqrt(24 * ca.fmax(1 - norm(mean, 1e-6), 1e-12))

    def _notices(self, wing: Planform, flow: Flow, vehicle: Assembly) -> None:
        def notice(what: str, side: str, limit: float, active: Expr) -> None:
            message = f"the {what} was {side} {limit:,}, where the wing model has not been checked,"
            vehicle.notice(
                f"{self.name}.aero.{what.lower().replace(' ', '_')}_{side}", message, active
            )

        # The span's mean rate of turn over about the last beat. No load depends on it.
        frequency = self.beat.reference_rate / math.tau
        turn = vehicle.state(f"{self.name}.mean_turn", "rad/s", Role.INTEGRAL)
        now = norm(ca.vertcat(flow.n1, flow.c1), flow.still / wing.length)
        vehicle.derivative(turn, frequency * (now - turn))
        settled = vehicle.time * frequency > _SETTLING_BEATS
        stream = ca.sumsqr(self.wake.travel)
        square = (stream + (turn * wing.gyration) ** 2) * (wing.chord / vehicle.viscosity) ** 2
        (low, high), aspect_ratio = _REYNOLDS, wing.length / wing.chord
        flaps = settled * (turn > 0.01 * self.beat.reference_rate)
        notice("Reynolds number", "below", low, flaps * (square < low**2))
        notice("Reynolds number", "above", high, square > high**2)
        tip_speed = turn * (wing.root_offset + wing.length)
        fast = stream > (_ADVANCE_RATIO * tip_speed) ** 2
        notice("advance ratio", "above", _ADVANCE_RATIO, flaps * fast)
        shortest, longest = _ASPECT_RATIO
        for side, limit, active in (
            ("below", shortest, aspect_ratio < shortest),
            ("above", longest, aspect_ratio > longest),
        ):
            if not ca.SX(active).is_zero():
                notice("aspect ratio", side, limit, active)


AnyAero = Annotated[Unsteady | ClosedForm | Strips, by_kind(Unsteady, ClosedForm, Strips)]
