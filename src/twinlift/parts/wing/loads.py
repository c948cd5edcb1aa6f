"""The air's loads on a wing, their options, and what is logged of them."""

import math
from typing import Annotated, Literal

import casadi as ca

from twinlift.air import quasi_steady
from twinlift.air.quasi_steady import Pressure
from twinlift.assembly import Assembly, Shape
from twinlift.assembly.assembly import NED
from twinlift.kernel import Expr
from twinlift.parts.wing.surface import Surface
from twinlift.parts.wingbeat import Beat
from twinlift.schema import Quantity, Table, by_kind, key

_STEPS_PER_BEAT = 240


class ClosedForm(Table):
    kind: Literal["closed-form"] = "closed-form"
    force_scale: Annotated[float, Quantity(at_least=0)] = key(
        "Multiplies the normal force, wherever it acts", 1.0
    )
    moment_scale: Annotated[float, Quantity(at_least=0)] = key(
        "Further multiplies both moments about the feathering axis", 1.0
    )
    max_force: Annotated[float | None, Quantity("N", above=0)] = key(
        "Limit on the normal force; its moments shrink with it", None
    )
    max_damping_torque: Annotated[float | None, Quantity("N*m", above=0)] = key(
        "Limit on the rotational damping", None
    )
    max_body_rate: Annotated[float | None, Quantity("rad/s", above=0)] = key(
        "Limit on the body's rate of turn, as the flow sees it", None
    )
    read_only: bool = key("Log the loads and apply none", False)

    def apply(self, name: str, surface: Surface, beat: Beat, v: Assembly) -> None:
        wing, planform = surface.link, surface.planform
        v.shapes.append(
            Shape(name, wing, "plate", [ca.vertsplit(surface.point(*c)) for c in planform.corners])
        )
        v.time_scale(
            name, f"the beat of {name}", 0.5 / beat.pace, math.tau / (_STEPS_PER_BEAT * beat.pace)
        )

        def share(limit: str, size: Expr) -> Expr:
            """The factor that brings a size within its limit, if it has one."""
            if (most := getattr(self, limit)) is None:
                return 1.0
            v.notice(f"{name}.aero.{limit}", "this limit cut the wing's loads", size > most)
            return most / ca.fmax(size, most)

        omega_B = v.omega_B * share("max_body_rate", ca.norm_2(v.omega_B))
        omega, velocity = wing.twist(omega_B, v.air_twist(v.root)[1])
        flow = surface.flow(omega, velocity, 1e-7 * planform.length * beat.top_rate)
        raw = quasi_steady.pressure(planform, flow, v.density)
        scale = self.force_scale * share("max_force", self.force_scale * ca.fabs(raw.force))
        normal, pitching = scale * raw.force, scale * self.moment_scale * raw.chord_moment
        rate = surface.feather.rate if surface.feather else 0.0
        damping = self.moment_scale * quasi_steady.rotational_damping(planform, rate, v.density)
        damping *= share("max_damping_torque", ca.fabs(damping))

        force, torque = surface.wrench(
            Pressure(normal, scale * raw.span_moment, pitching + damping)
        )
        if not self.read_only:
            v.load(name, wing, force, torque)

        omega, velocity = v.air_twist(wing)
        power = -ca.dot(force, velocity) - ca.dot(torque, omega)
        force_W = v.to_world(wing, force)
        v.average("lift", "N", -force_W[2])
        v.average("aero_power", "W", power)
        v.signal(
            f"{name}.angle_of_attack",
            "rad",
            ca.atan2(*flow.at(quasi_steady.typical_station(planform))),
        )
        v.signal(f"{name}.normal_force", "N", normal)
        v.signal(f"{name}.force", "N", force_W, NED)
        v.signal(f"{name}.pressure_moment", "N*m", pitching)
        v.signal(f"{name}.damping_moment", "N*m", damping)
        v.signal(f"{name}.power", "W", power)
        center = ca.vertcat(scale * raw.span_moment, pitching) / normal
        center = ca.if_else(normal != 0, center, ca.SX.zeros(2))
        v.signal(f"{name}.center_of_pressure", "m", center, ("span", "chord"))


AnyAero = Annotated[ClosedForm, by_kind(ClosedForm)]
