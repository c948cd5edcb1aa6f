"""Unsteady blade elements: one law for a wing that hovers, flies forward or glides.

At small angles each strip is the thin aerofoil of Theodorsen and Garrick. Its leading edge bears
suction up to a limit (Ramesh's criterion). Beyond it the flow separates, the suction fades, and the
wing keeps as much vortex lift as its rotation can hold. Air that its circulation has not yet
turned meets it as a bluff body. The induced flow follows from momentum.

Whatever the constants, the strips and the induced flow only store or dissipate energy.
docs/flapping.md gives the equations and the reason.
"""

import math
from typing import NamedTuple

import casadi as ca

from twinlift.aero import strips
from twinlift.aero.planform import Planform
from twinlift.aero.quasi_steady import AerodynamicLoad, Flow
from twinlift.kernel import Expr

WAGNER = ((0.1865, 0.0554), (0.3069, 0.3141))
"""Wagner's function is 1 - Σ A exp(-b s) after s semichords, in R. T. Jones's form.

These A and b match Theodorsen's function to 1.6% at reduced frequencies from 0.05 to 1.
"""
_BLASIUS = 2 * 1.328
"""The drag coefficient of a plate that is wetted on both sides, times the root of Re."""
_STALLED = 0.25
"""The fraction of its normal force that a plate keeps in Kirchhoff's fully separated flow."""
_DIFFUSION = 3.0
"""Viscosity divides the vortex lift by 1 + this / √Re.

The normal force then grows with Re about as in the revolving wings of Lee et al. (2016).
"""
_FLIP_DRAG = 2.0
"""The drag coefficient of an endless plate, whose wake has had no time to break up."""


class Constants(NamedTuple):
    """All that is empirical. `python -m validation.fit` finds all but the first."""

    suction_limit: Expr = 0.35
    """The sine of the leading edge's angle of attack at which inviscid flow separates."""
    reynolds: Expr = 13_500.0
    """The Reynolds number at which viscosity halves that limit."""
    vortex_lift: Expr = 3.26
    """A factor on the leading-edge vortex's normal force, which falls as 1 / Ro."""
    rossby: Expr = 0.875
    """The Rossby number below which a strip travels too little to grow that vortex."""
    rolling: Expr = 0.429
    """How well a turn about the chord holds the vortex: a weight on the square of its rate."""
    bluff_drag: Expr = 2.61
    """The drag coefficient in the flow that the circulation has not yet followed."""
    short_wing: Expr = 2.45
    """The aspect ratio at which a wing has half the added mass of its strips."""
    swept_stream: Expr = 0.326
    """The share of the area that a stroke sweeps which adds to the stream tube in fast flight."""


class Geometry(NamedTuple):
    """A wing in strips. The first four are columns with one entry for each strip."""

    station: Expr
    area: Expr
    chord: Expr
    leading: Expr
    length: Expr
    radius: Expr
    """From the pivot to the tip."""
    tip_chord: Expr
    """That of the outer quarter, so that it does not depend on the number of strips."""
    spans: Expr
    """The span of the lifting surface in wing lengths: 1 alone, and 2 for a pair that touch."""

    @staticmethod
    def of(wing: Planform, count: int, spans: Expr) -> "Geometry":
        station, area, chord, leading = strips.cut(wing, count)
        R, c = wing.length, wing.chord
        radius, tip = wing.root_offset + R, c * strips.cut(wing, 4)[2][-1]
        return Geometry(R * station, R * c * area, c * chord, c * leading, R, radius, tip, spans)

    @property
    def aspect_ratio(self) -> Expr:
        return self.spans * self.length**2 / ca.sum1(self.area)

    @property
    def stream_tube(self) -> Expr:
        """This wing's share of the circle around the span, which a fixed wing deflects."""
        return math.pi / 4 * self.spans * self.length**2

    @property
    def apparent_mass(self) -> Expr:
        """Of the air that moves with the induced flow, divided by density. It is that of a disc."""
        return 8 / (3 * math.pi) * self.stream_tube * self.length

    @property
    def swept_mass(self) -> Expr:
        """What adds to that across the stroke plane: that of the half disc that it can sweep."""
        return 4 / 3 * self.radius**3

    def edge_correction(self, spans: Expr) -> Expr:
        """R. T. Jones's divisor of a short wing's lift: half the perimeter over the span."""
        return 1 + self.tip_chord / (spans * self.length)

    @property
    def centroid(self) -> Expr:
        return ca.dot(self.area, self.station) / ca.sum1(self.area)

    @property
    def tipward(self) -> Expr:
        """A straight line along the span, with a mean of 0 and a mean square of 1."""
        offset = self.station - self.centroid
        variance = ca.dot(self.area, offset**2) / ca.sum1(self.area)
        return offset / ca.sqrt(variance + (1e-6 * self.length) ** 2)


class StripLoads(NamedTuple):
    each: AerodynamicLoad
    """Columns with the load on each strip, divided by the air's density."""
    dampings: Expr
    """A further moment against each one's flip, divided by the density too."""
    wake_rates: Expr
    relaxation: Expr
    """The rate, in 1/s, of the fastest lag."""

    @property
    def load(self) -> AerodynamicLoad:
        """The whole load, if the wing is flat."""
        return AerodynamicLoad(*map(ca.sum1, self.each))

    @property
    def damping(self) -> Expr:
        return ca.sum1(self.dampings)


def loads(
    wing: Geometry, flow: Flow, air: Expr, wake: Expr, viscosity: Expr, C: Constants
) -> StripLoads:
    """`air` has a row for each strip, which adds to `flow.at` its station.

    On a twisted wing, `flow` holds columns: the flow in the axes of each strip.

    `wake` holds the spanwise slope of the downwash, and then each strip's lag for each of `WAGNER`.
    """
    r, c, tipward = wing.station, wing.chord, wing.tipward
    downwash, lags = wake[0], ca.reshape(wake[1:], -1, len(WAGNER))
    on_axis, u_c = ca.horzsplit(ca.horzcat(*flow.at(r)) + air)
    middle = wing.leading - c / 2
    u_n = on_axis + middle * flow.pitch_rate - downwash * tipward
    turning = c / 4 * flow.pitch_rate
    square = u_n**2 + u_c**2 + turning**2 + flow.still**2
    speed = ca.sqrt(square)
    per_speed = 1 / speed
    cos_alpha = u_c * per_speed

    # The flow at three quarters of the chord from the upstream edge sets the circulation.
    camber = -turning * cos_alpha
    behind = [u_n + camber - lag for lag in ca.horzsplit(lags)]
    lagging = sum(A * gap for (A, _), gap in zip(WAGNER, behind, strict=True))
    quarter_chord = u_n - lagging
    at_edge = quarter_chord**2
    viscous = ca.sqrt(per_speed * (viscosity / c))  # 1 / √Re
    excess = at_edge * (per_speed * (1 + C.reynolds**0.5 * viscous) * (1 / C.suction_limit)) ** 2
    attached = 1 / ca.sqrt(ca.sqrt(1 + (excess**2) ** 2))
    effective = quarter_chord + camber

    # This is Ro₀ / Ro. Ro = U / (Ω c) grows with the distance from the pivot and the advance ratio.
    turn = ca.sqrt(flow.c1**2 + C.rolling * flow.n1**2 + (flow.still / wing.length) ** 2)
    spin = (C.rossby * c) * turn * per_speed
    vortex = spin / ((1 + (spin**2) ** 2) * (1 + _DIFFUSION * viscous))
    # Separated flow leaves by the root as by the tip, so it gains nothing from the opposite wing.
    alone = wing.edge_correction(wing.spans) / wing.edge_correction(1)
    separated = alone * _STALLED + alone * C.vortex_lift * vortex
    strength = separated + attached * (1 - separated)
    slope = math.pi * wing.area / wing.edge_correction(wing.spans)
    convection = strength * speed
    # After a reversal this is the wake of the last stroke. In a flip it is the speed of the edges.
    unturned = ca.sqrt(behind[-1] ** 2 + 4 * turning**2 + flow.still**2)
    bluff = (0.5 * C.bluff_drag * wing.area) * (1 - attached) * unturned * u_n
    normal = slope * convection * effective + bluff
    suction = slope * strength * attached**2 * at_edge * cos_alpha
    moment = -normal * middle - (slope * c / 4) * convection * cos_alpha * quarter_chord

    # A wing that flips with no flow along its chord sheds a vortex from each edge.
    edges = (wing.leading**4 + (wing.leading - c) ** 4) * wing.area / c
    flip = flow.pitch_rate * ca.fabs(flow.pitch_rate)
    damping = (-_FLIP_DRAG / 8 * edges) * (1 - cos_alpha**2) * flip
    edgewise = (0.5 * _BLASIUS * wing.area) * viscous * speed * u_c - suction

    # On a lifting line, the n-th harmonic of the loading induces n times the first one's downwash.
    harmonic = wing.spans + 1
    mass_flow = ca.dot(speed, wing.area * (2 * wing.stream_tube / harmonic / ca.sum1(wing.area)))
    per_mass = harmonic**2 / wing.apparent_mass
    downwash_rate = per_mass * (ca.dot(normal, tipward) - mass_flow * downwash)
    semichords = convection * (2 / c)
    rates = [b * semichords * gap for (_, b), gap in zip(WAGNER, behind, strict=True)]
    return StripLoads(
        AerodynamicLoad(normal, normal * r, moment, edgewise, edgewise * r),
        damping,
        ca.vertcat(downwash_rate, *rates),
        ca.fmax(
            WAGNER[-1][1] * ca.mmax(2 * speed / c),
            per_mass * (mass_flow + math.pi * ca.dot(wing.area, speed)),
        ),
    )


def sweep(wing: Geometry, flow: Flow, beat_rate: Expr) -> Expr:
    """An angle whose mean over a beat is the one that a stroke sweeps, whatever drives it."""
    return ca.sqrt(flow.n1**2 + flow.c1**2 + (flow.still / wing.length) ** 2) * math.pi / beat_rate


def inflow_rate(
    wing: Geometry,
    inflow: Expr,
    shared: Expr,
    travel: Expr,
    thrust: Expr,
    axis: Expr,
    sweep: Expr,
    still: Expr,
    C: Constants,
) -> Expr:
    """The acceleration of the induced flow, by Glauert's momentum theory with an apparent mass.

    `shared` is what other wings on its side induce, and `travel` is the velocity of what carries it
    through the rest of the air. `thrust` is the wing's force on the air, divided by density, and
    `axis` is the stroke's. All are in the axes of the `inflow`.
    """
    swept = sweep * (wing.length * wing.centroid)
    in_hover, in_stream = ca.sum1(wing.area) + swept, wing.stream_tube + C.swept_stream * swept
    induced, stream = ca.sumsqr(inflow + shared) + still**2, ca.sumsqr(travel)
    tube = (in_hover * induced + in_stream * stream) / (induced + stream)
    # A wing that sinks into its own wake still sheds it, as a rotor in the vortex ring state does.
    onset = travel - shared
    along = ca.dot(onset, inflow)
    through = ca.sqrt(ca.sumsqr(inflow) + still**2 + ca.sumsqr(onset) - along - ca.fmin(along, 0))
    heavier = wing.swept_mass / (wing.apparent_mass + wing.swept_mass)
    per_mass = (ca.SX.eye(3) - heavier * axis @ axis.T) / wing.apparent_mass
    return per_mass @ (thrust - 2 * tube * through * inflow)


def added_mass_factor(wing: Geometry, C: Constants) -> Expr:
    """The wing's added mass, as a fraction of that of its strips."""
    return 1 / (1 + (C.short_wing / wing.aspect_ratio) ** 2)
