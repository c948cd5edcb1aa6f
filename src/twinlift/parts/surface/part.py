"""A fixed wing, tail or fin: the loads on its strips, and what is logged of them."""

import math
from collections.abc import Sequence

import casadi as ca

from twinlift.assembly import Assembly, CommandRole, Order, Part, Phase, Shape, Steps
from twinlift.kernel import Expr, column
from twinlift.kernel.block import Event
from twinlift.mechanics.rotation import Y, cross
from twinlift.parts.polar import PolarFit
from twinlift.parts.surface.keys import SurfaceKeys
from twinlift.parts.surface.loads import StripLoads, loads_on
from twinlift.parts.surface.strips import STILL, Deflections, FlownSide, flown_sides
from twinlift.parts.surface.ticks import at_ticks, change_since_tick
from twinlift.units import display

_LIGHT_LOAD = 0.02
"""The fraction of the weight below which a surface may leave its polar without a notice."""
FLYING_LOAD, _FIN_LOAD = 0.4, 0.9
"""A wing flies where a lift coefficient of 1 would carry the first fraction of the weight. The
second is for a surface that stands upright."""
_STALLED = 0.7
"""A stall counts where a surface flies, the rotors leave it that share of the weight, and less than
this fraction of the flow is attached."""
_CORNERS = ((0, -0.25), (1, -0.25), (1, 0.75), (0, 0.75))


class _Surfaces:
    """A vehicle's surfaces are solved together, when the first of them needs its loads."""

    def __init__(self) -> None:
        self.controls: dict[str, Deflections] = {}
        self.loads: list[StripLoads] = []
        self._flown: list[FlownSide] = []

    def sides(self, name: str, vehicle: Assembly) -> list[FlownSide]:
        if not self._flown:
            deflections = {
                each: [*controls, *vehicle.parts[each].flaps(each, vehicle)]
                for each, controls in self.controls.items()
            }
            self._flown = flown_sides(vehicle, deflections)
        return [flown for flown in self._flown if flown.side.name == name]


class Surface(SurfaceKeys, Part):
    """A fixed wing, tail or fin, or one panel of it. Its mass belongs to its parent."""

    table, named, order, has_position = "surfaces", True, Order.LOADS, True

    def build(self, name: str, vehicle: Assembly) -> Steps:
        vehicle.fixed_wings.append(name)
        surfaces = vehicle.shared(_Surfaces)
        surfaces.controls[name] = []
        if control := self.control:
            hinge = control.joint(vehicle, name, CommandRole.SURFACE, f"{name}.control", Y, True)
            surfaces.controls[name] = [(control, hinge.position)]
        yield Phase.LOADS
        sides, loads, wrench = surfaces.sides(name, vehicle), [], ca.SX(6, 1)
        for flown in sides:
            side, own = flown.side, [loads_on(strip, flown.section) for strip in flown.strips]
            force = side.R_PS @ sum(each.force for each in own)
            torque = side.R_PS @ sum(each.torque for each in own) + cross(side.middle, force)
            wrench += ca.vertcat(torque, force)
            outline = [ca.vertsplit(ca.densify(side.point(*corner))) for corner in _CORNERS]
            vehicle.shapes.append(Shape(name, side.link, "plate", outline))
            loads += own
        surfaces.loads += loads
        wrench = at_ticks(vehicle, f"{name}.load", 0.5 * vehicle.density * wrench)
        on_link = [n for n in surfaces.controls if vehicle.parts[n].parent == self.parent]
        if vehicle.wake_samples and name == on_link[-1]:
            strips = [each for each in surfaces.loads if each.strip.side.link is side.link]
            deflections = [angle for n in on_link for _, angle in surfaces.controls[n]]
            wrench += change_since_tick(vehicle, side.link, strips, deflections)
        vehicle.load(name, side.link, wrench[3:], wrench[:3])
        yield from self._log(name, vehicle, loads, sides[0].section.fit)

    def flaps(self, name: str, vehicle: Assembly) -> Deflections:
        if not self.flap:
            return []
        angle = self.flap.angle(vehicle.free_stream_velocity(vehicle.root)[0])
        vehicle.signal(f"{name}.flap", "rad", angle)
        return [(self.flap, angle)]

    def _log(
        self, name: str, vehicle: Assembly, loads: Sequence[StripLoads], fit: PolarFit | None
    ) -> Steps:
        places = [round(each.strip.side.from_root(each.strip.station), 6) for each in loads]
        ends = (
            ca.mmin(column(e.attached for e, at in zip(loads, places, strict=True) if at == end))
            for end in (min(places), max(places))
        )
        sums = sum(column([each.lift, each.drag]) for each in loads) * (0.5 * vehicle.density)
        means = sum(e.strip.area * column([e.strip.u, e.strip.w, e.attached]) for e in loads)
        values = column([sums, means / (self.span * self.chord), *ends])
        lift, drag, u, w, attached, root, tip = ca.vertsplit(
            at_ticks(vehicle, f"{name}.log", values)
        )
        vehicle.signal(f"{name}.angle_of_attack", "rad", ca.atan2(w, u + STILL * self.chord))
        vehicle.signal(f"{name}.lift", "N", lift)
        vehicle.signal(f"{name}.drag", "N", drag)
        vehicle.signal(f"{name}.separation", "", 1 - column([root, tip]), ("root", "tip"))
        if fit:
            self._watch_polar(name, vehicle, fit, u, w)
        yield Phase.OUTPUTS
        self._watch_stall(name, vehicle, attached, u)

    def _watch_stall(self, name: str, vehicle: Assembly, attached: Expr, u: Expr) -> None:
        """In a hover the flow is always separated, so only a surface that flies can stall."""
        area = sum(vehicle.parts[n].span * vehicle.parts[n].chord for n in vehicle.fixed_wings)
        load = 0.5 * vehicle.density * area * u * ca.fabs(u)
        pull = vehicle.wrench(each for each in vehicle.loads if each.source in vehicle.rotors)[:3]
        weight, held = vehicle.inertia().mass * vehicle.gravity, -vehicle.R_WB[2, :] @ pull
        # Until the wing carries nearly all, the rotors hold the heading, and a fin is not missed.
        share = ca.if_else(ca.sin(self.orientation[0]) ** 2 > 0.75, _FIN_LOAD, FLYING_LOAD)
        flies = ca.logic_and(load > share * weight, held < (1 - share) * weight)
        stalled = ca.logic_and(flies, attached < _STALLED)
        vehicle.events.append(Event("stall", f"{name} stalled.", stalled, f"{name}.stall", 0.2))

    def _watch_polar(self, name: str, vehicle: Assembly, fit: PolarFit, u: Expr, w: Expr) -> None:
        """Put the fit's error in the summary, and a notice if the flow leaves its range."""
        vehicle.figure(f"{name}.fit_error", "", fit.errors[0])
        squared = u**2 + w**2
        middle, half = sum(fit.angles) / 2, (fit.angles[1] - fit.angles[0]) / 2
        along = math.cos(middle) * u + math.sin(middle) * w
        outside = along < math.cos(half) * ca.sqrt(squared + (STILL * self.chord) ** 2)
        unit_load = (0.5 * self.span * self.chord * vehicle.density) * squared
        loaded = unit_load > _LIGHT_LOAD * vehicle.inertia().mass * vehicle.gravity
        low, high = (display(angle, "rad", 3) for angle in fit.angles)
        message = f"the angle of attack was outside the polar ({low} to {high} on this wing)"
        vehicle.notice(
            f"{name}.{'file' if self.file else 'airfoil'}",
            message,
            ca.logic_and(outside, loaded),
            "table",
        )
