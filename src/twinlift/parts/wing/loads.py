"""The air's loads on a wing, their options, and what is logged of them."""

import math
from collections.abc import Generator
from dataclasses import replace
from typing import Annotated, ClassVar, Literal, NamedTuple, Protocol

import casadi as ca
from pydantic import Field

from twinlift.aero import quasi_steady, strips
from twinlift.aero.planform import MOST_STRIPS, Planform
from twinlift.aero.quasi_steady import AerodynamicLoad, Disturbance, Flow
from twinlift.assembly import Assembly, Phase, Shape, Steps
from twinlift.assembly.declarations import Cushioned
from twinlift.assembly.electric import Supply, add_power
from twinlift.kernel import Expr
from twinlift.mechanics.rotation import ORIGIN, cross, norm, vector
from twinlift.parts.wing.mover import effective_inertia
from twinlift.parts.wing.surface import Surface
from twinlift.parts.wingbeat import Beat
from twinlift.schema import NED, Fraction, NonNegative, Quantity, Table, key

_STILL = 1e-7
"""A negligible speed, as a fraction of the tip speed at the highest frequency."""
_STEPS_WITHOUT_FLIP = 40
"""A beat of a wing that twists smoothly. Its mean lift is then within 0.1% of the converged one."""

Terms = dict[str, AerodynamicLoad]


class AirModel(Protocol):
    """A model of the air around one wing."""

    def loads(self, wing: Planform, flow: Flow, air: Disturbance, vehicle: Assembly) -> Terms:
        """The loads by term, from the motion through the free stream and the disturbed `air`.

        On a wing that twists they are columns, with an entry for each panel, as is the `damping`.
        """

    def fluid_mass(self, wing: Planform, vehicle: Assembly) -> Expr:
        """The added mass, as `Surface.spatial` takes it, or None."""

    def disturbance(self, name: str, surface: Surface, station: Expr, vehicle: Assembly) -> Expr:
        """The velocity that flow sources give the air at a station, in the link's axes."""

    def damping(self, surface: Surface, vehicle: Assembly) -> Expr:
        """A torque against feathering, beyond what the loads hold."""


class Aero(Table):
    """The options that every model of the air loads has."""

    steps_per_beat: ClassVar[int] = 240
    flip_damping: ClassVar[float] = 1.0
    """How hard the air damps a flip, relative to `rotational_damping`. It bounds the step."""

    force_scale: NonNegative = key("Factor on the force and on its moments", 1.0)
    moment_scale: NonNegative = key("Further factor on the moments about the feathering axis", 1.0)
    max_force: Annotated[float | None, Quantity("N", above=0)] = key(
        "Limit on the normal force, without added mass; its moments shrink with it", None
    )
    max_damping_torque: Annotated[float | None, Quantity("N*m", above=0)] = key(
        "Limit on the rotational damping", None
    )
    max_body_rate: Annotated[float | None, Quantity("rad/s", above=0)] = key(
        "Limit on the body's rate of turn in the calculation of the flow", None
    )
    ground_effect: Fraction | None = key("Greatest gain in force near the ground, such as 6%", None)
    read_only: bool = key("Log the loads and apply none", False)

    def air_model(
        self, name: str, surface: Surface, beat: Beat, vehicle: Assembly
    ) -> Generator[Phase, None, AirModel]:
        """Declare any states and flow sources, and return in `Phase.LOADS`."""
        raise NotImplementedError

    def apply(self, name: str, surface: Surface, beat: Beat, vehicle: Assembly) -> Steps:
        """Load a surface, then log its loads. `name` is the wing's; this table is `name.aero`."""
        link, wing, omega_B = surface.link, surface.planform, vehicle.omega_B
        vehicle.flapping_wings.append(name)
        spar = [ca.vertsplit(surface.point(wing.root_offset + r)) for r in (0, wing.length)]
        for index, plate in enumerate(surface.plates):
            corners = plate.planform.corners
            outline = [ca.vertsplit(plate.point(*corner)) for corner in corners]
            own, whole = (f"{name}.panel_{index + 1}", ()) if index else (name, wing.corners)
            shape = Shape(own, plate.link, "plate", outline, planform=whole, wing=name)
            vehicle.shapes.append(replace(shape, stations=[r for r, _ in corners], spar=spar))

        model = yield from self.air_model(name, surface, beat, vehicle)

        def air(station: Expr) -> Expr:
            return -surface.components(model.disturbance(name, surface, station, vehicle))

        omega_B = omega_B * self._limiter(name, "max_body_rate", ca.norm_2(omega_B), vehicle)
        twist = link.twist(omega_B, vehicle.free_stream_velocity(vehicle.root))
        flow = surface.flow(*twist, _STILL * wing.length * beat.max_rate)
        terms = self._adjusted(name, model.loads(wing, flow, air, vehicle), surface, vehicle)
        damping = self.moment_scale * model.damping(surface, vehicle)
        damping *= self._limiter(name, "max_damping_torque", ca.fabs(ca.sum1(damping)), vehicle)
        station = quasi_steady.typical_station(wing)
        plates = [
            self._load(name, plate, load, model, station, vehicle)
            for plate, load in zip(surface.plates, _rows(_total(terms, damping)), strict=True)
        ]
        terms = {term: AerodynamicLoad(*map(ca.sum1, load)) for term, load in terms.items()}

        yield Phase.OUTPUTS
        power, to_the_air, force_W, added = ca.SX(0), ca.SX(0), vector(ORIGIN), {}
        for plate, wrench, twist, M in plates:
            if M is not None:
                reaction = _turning(M, *twist) - M @ vehicle.acceleration(plate.link)
                added[plate.link.name] = plate.load(reaction[3:], reaction[:3])
                wrench = wrench + reaction
            power -= ca.dot(wrench, ca.vertcat(*plate.flapping()))
            to_the_air -= ca.dot(wrench, ca.vertcat(*twist))
            force_W += vehicle.to_world(plate.link, wrench[3:])
        if added:
            terms["added_mass"] = _total(added)
        seen = flow.disturbed(wing, air).turned(surface.twist_at(station))
        vehicle.signal(f"{name}.angle_of_attack", "rad", ca.atan2(*seen.at(station)))
        vehicle.signal(f"{name}.power", "W", power)
        vehicle.average("aero_power", "W", power)
        add_power(vehicle, "airstream_power", to_the_air - power)
        if not self.read_only:
            vehicle.shared(Supply).against_air += power
        _log(name, terms, ca.sum1(damping), force_W, vehicle)
        self._bound_step(name, surface, beat, vehicle)

    def _load(
        self,
        name: str,
        plate: Surface,
        load: AerodynamicLoad,
        model: AirModel,
        station: Expr,
        vehicle: Assembly,
    ) -> "_Loaded":
        """Apply a load, and the added mass, to one flat piece of a wing."""
        link, (force, torque), M = plate.link, plate.wrench(load), None
        omega, velocity = vehicle.air_twist(link)
        velocity -= model.disturbance(name, plate, station, vehicle)
        if not self.read_only:
            vehicle.load(name, link, force, torque)
        if (mass := model.fluid_mass(plate.planform, vehicle)) is not None:
            M = plate.spatial(self.force_scale * mass)
            if not self.read_only:
                turning = _turning(M, omega, velocity)
                vehicle.add_mass(name, link, M)
                vehicle.load(name, link, turning[3:], turning[:3])
        return _Loaded(plate, ca.vertcat(torque, force), (omega, velocity), M)

    def _limiter(self, name: str, limit: str, size: Expr, vehicle: Assembly) -> Expr:
        """The factor that brings a size within its limit, if it has one."""
        if (most := getattr(self, limit)) is None:
            return 1.0
        vehicle.notice(f"{name}.aero.{limit}", "this limit cut the wing's loads", size > most)
        return most / ca.fmax(size, most)

    def _adjusted(self, name: str, terms: Terms, surface: Surface, vehicle: Assembly) -> Terms:
        scale, wing = self.force_scale, surface.planform
        if self.ground_effect is not None:
            pivot_W = vehicle.position_W + vehicle.R_WB @ surface.link.point_in_root(surface.pivot)
            tip = wing.root_offset + wing.length
            scale = scale * quasi_steady.ground_gain(tip, -pivot_W[2], self.ground_effect)
        force = scale * ca.fabs(ca.sum1(_total(terms).force))
        scale = scale * self._limiter(name, "max_force", force, vehicle)
        return {term: load.scaled(scale, self.moment_scale) for term, load in terms.items()}

    def _bound_step(self, name: str, surface: Surface, beat: Beat, vehicle: Assembly) -> None:
        accurate = math.tau / (self.steps_per_beat * beat.reference_rate)
        longest = 12 * accurate
        if surface.twist and not (surface.feather and surface.feather.free):
            accurate = math.tau / (_STEPS_WITHOUT_FLIP * beat.reference_rate)
        vehicle.time_scale(name, f"the beat of {name}", longest, accurate)
        vehicle.shared(Cushioned).update(panel.link for panel in surface.panels)
        wing = surface.planform
        hinges = [(surface.feather, 1.0, 0.5)]
        if surface.twist:
            # A panel's torque goes with the square of its rate, and acts through the same ratio.
            # A twist has no sudden flip to resolve, so it takes a longer step.
            cubes = [ca.fabs(share) ** 3 for share in surface.shares]
            hinges.append((surface.twist, sum(cubes) / len(cubes), 1.0))
        for hinge, share, accuracy in hinges:
            if hinge and hinge.free and not self.read_only:
                # A light wing flips as fast as the air lets it, and the air then damps it stiffly.
                flip = 1.5 * beat.reference_rate * wing.gyration / wing.chord
                damping = -2 * quasi_steady.rotational_damping(wing, flip, vehicle.density) / flip
                link = next(link for link in vehicle.links.values() if link.joint is hinge)
                damping *= share * self.moment_scale * self.flip_damping
                decay, what = effective_inertia(link, vehicle) / damping, "the air's damping"
                vehicle.time_scale(f"{name}.mass", f"{what} of {name}", 2 * decay, accuracy * decay)


class _Loaded(NamedTuple):
    plate: Surface
    wrench: Expr
    """The torque and force of the air, without added mass."""
    twist: tuple[Expr, Expr]
    """The link's angular velocity, and its origin's velocity through the air."""
    fluid_inertia: Expr


def _turning(fluid_inertia: Expr, omega: Expr, velocity: Expr) -> Expr:
    """The air resists any change in the normal velocity: by acceleration, or by this turning."""
    return fluid_inertia @ ca.vertcat(vector(ORIGIN), cross(omega, velocity))


def _rows(load: AerodynamicLoad) -> list[AerodynamicLoad]:
    """The load on each plate."""
    columns = (ca.vertsplit(ca.SX(part)) for part in load)
    return [AerodynamicLoad(*row) for row in zip(*columns, strict=True)]


def _total(terms: Terms, damping: Expr = 0.0) -> AerodynamicLoad:
    total = AerodynamicLoad(*map(sum, zip(*terms.values(), strict=True)))
    return total._replace(chord_moment=total.chord_moment + damping)


def _log(name: str, terms: Terms, damping: Expr, force_W: Expr, vehicle: Assembly) -> None:
    total = _total(terms)
    vehicle.average("lift", "N", -force_W[2])
    vehicle.signal(f"{name}.normal_force", "N", total.force)
    if len(terms) > 1:
        for term, load in terms.items():
            vehicle.signal(f"{name}.force_{term}", "N", load.force)
    if not ca.SX(total.edgewise).is_zero():
        vehicle.signal(f"{name}.edgewise_force", "N", total.edgewise)
    vehicle.signal(f"{name}.force", "N", force_W, NED)
    vehicle.signal(f"{name}.pressure_moment", "N*m", total.chord_moment)
    vehicle.signal(f"{name}.damping_moment", "N*m", damping)
    center = ca.vertcat(total.span_moment, total.chord_moment) / total.force
    center = ca.if_else(total.force != 0, center, ca.SX.zeros(2))
    vehicle.signal(f"{name}.center_of_pressure", "m", center, ("span", "chord"))


class QuasiSteady(Aero):
    """A model without states, whose coefficients hold the wing's own downwash."""

    def air_model(
        self, name: str, surface: Surface, beat: Beat, vehicle: Assembly
    ) -> Generator[Phase, None, AirModel]:
        yield Phase.LOADS
        return self

    def loads(self, wing: Planform, flow: Flow, air: Disturbance, vehicle: Assembly) -> Terms:
        raise NotImplementedError

    def fluid_mass(self, wing: Planform, vehicle: Assembly) -> Expr:
        return None

    def disturbance(self, name: str, surface: Surface, station: Expr, vehicle: Assembly) -> Expr:
        return vehicle.disturbance(surface.link, surface.point(station), name)

    def damping(self, surface: Surface, vehicle: Assembly) -> Expr:
        rate = surface.feather.rate if surface.feather else 0.0
        return quasi_steady.rotational_damping(surface.planform, rate, vehicle.density)


class ClosedForm(QuasiSteady):
    """One angle of attack for the whole wing, and Dickinson's normal force."""

    kind: Literal["closed-form"] = "closed-form"

    def loads(self, wing: Planform, flow: Flow, air: Disturbance, vehicle: Assembly) -> Terms:
        return {"translation": quasi_steady.load(wing, flow.disturbed(wing, air), vehicle.density)}


class Strips(QuasiSteady):
    """Each strip has its own angle of attack. The defaults are the recommended set."""

    kind: Literal["strips"] = "strips"
    count: Annotated[int, Field(ge=1, le=MOST_STRIPS, strict=True)] = key("Number of strips", 10)
    coefficients: Literal["recommended", "lee", "dickinson"] = key(
        "The set of lift and drag coefficients", "recommended"
    )
    edgewise: bool = key("Whether lift and drag also act along the chord", True)
    rotation: bool = key("Whether pitching makes lift", True)
    added_mass: bool = key("Whether the wing carries air with it", True)

    def loads(self, wing: Planform, flow: Flow, air: Disturbance, vehicle: Assembly) -> Terms:
        speed = norm(ca.vertcat(*flow.disturbed(wing, air).at(wing.gyration)), flow.still)
        C = strips.SETS[self.coefficients](wing, speed * (wing.chord / vehicle.viscosity))
        translation, rotation = strips.loads(wing, self.count, flow, air, C, vehicle.density)
        terms = {"translation": translation if self.edgewise else AerodynamicLoad(*translation[:3])}
        return terms | {"rotation": rotation} if self.rotation else terms

    def fluid_mass(self, wing: Planform, vehicle: Assembly) -> Expr:
        factor = strips.SETS[self.coefficients](wing, 1.0).unsteady
        return strips.added_mass(wing, factor * vehicle.density) if self.added_mass else None
