"""A payload: fixed to the body or slung on a line, and perhaps released in flight.

Its states are its offset from its hook and the rate of that offset, in world axes. They do not jump
at a release, so momentum is conserved, and they stay valid wherever the vehicle starts.
"""

from collections.abc import Mapping
from typing import Annotated, Any

import casadi as ca

from twinlift.aero.bluff_body import quadratic_drag
from twinlift.assembly import Assembly, Order, Part, Phase, Role, Steps
from twinlift.assembly.assembly import in_flight
from twinlift.assembly.payloads import Carried, Payloads
from twinlift.kernel import Expr, column
from twinlift.kernel.block import Event, named
from twinlift.mechanics.inertia import RigidInertia
from twinlift.mechanics.link import Link
from twinlift.mechanics.rotation import ORIGIN, X, Y, Z, about, acceleration_at, norm, vector
from twinlift.mechanics.springs import one_sided, stick_slip
from twinlift.parts.world import EARTH_GRAVITY
from twinlift.schema import (
    NED,
    Length,
    Mass,
    NonNegative,
    Pair,
    Point,
    Quantity,
    Tensor,
    Time,
    Vector,
    key,
    require,
)

_STRETCH = 0.002
"""By default, the share of its length by which the payload's weight stretches a line."""
_SAG = 0.02
"""How far a payload sinks into the ground, over the vehicle's radius of gyration."""
_STILL = 1e-12
_OF_A_LINE = ("stiffness", "damping_ratio", "swing")


class Payload(Part):
    """A load that is fixed to the body or hangs on a line. It may be released in flight."""

    table, named, order, has_position = "payloads", True, Order.LOADS, True

    mass: Mass = key("Its mass")
    position: Point = key("Where it is fixed, or where its line is, from the body's origin", ORIGIN)
    inertia: Tensor | None = key("Of a fixed payload, about its own centre; by default none", None)
    line: Length | None = key("Length of its line when just taut; by default it is fixed", None)
    stiffness: Annotated[float | None, Quantity("N/m", above=0)] = key(
        "Of the line; by default, the payload's weight on Earth stretches it by 0.2%", None
    )
    damping_ratio: NonNegative = key("Of the payload's bounce on its line", 0.3)
    swing: Annotated[Pair | None, Vector("rad", size=2)] = key(
        "Angles by which it starts out of its trim, toward the north and the east", None
    )
    drag_area: Annotated[float | None, Quantity("m^2", at_least=0)] = key(
        "Drag coefficient times area, the same from every side; by default none", None
    )
    friction: NonNegative = key("Coefficient of friction on the ground", 0.6)
    release_at: Time | None = key("Time at which it is released", None)
    releasable: bool = key("Whether a leg may release it. Such a leg sets this by itself", False)

    def model_post_init(self, _: object) -> None:
        if self.line is None:
            for name in _OF_A_LINE:
                require(name not in self.model_fields_set, f"{name} has no effect without a line")
        else:
            require(self.inertia is None, "a payload on a line is a point mass, with no inertia")

    @classmethod
    def completed(cls, data: Mapping[str, Any]) -> Mapping[str, Any]:
        legs, tables = data.get("mission"), data[cls.table]
        if not (isinstance(legs, list) and isinstance(tables, dict)):
            return data
        released = [leg.get("release") for leg in legs if isinstance(leg, dict)]
        freed = {
            n: t | {"releasable": True}
            for n, t in tables.items()
            if n in released and isinstance(t, dict)
        }
        return {**data, cls.table: tables | freed}

    def build(self, name: str, vehicle: Assembly) -> Steps:
        hook, slung = vector(self.position), self.line is not None
        let_go, attached = self._release(name, vehicle)
        moves = slung or not attached.is_one()
        offset_W, rate_W = self._states(name, vehicle) if moves else (vector(ORIGIN),) * 2
        if not slung:
            carried = _inertia(attached, self.mass, ORIGIN, self.inertia)
            vehicle.add_link(Link(name, vehicle.root, self.position, inertia=carried))
        whole, bounce = _inertia(1, self.mass, self.position, self.inertia), None
        if slung:
            bounce = ca.sqrt(self._stiffness / self.mass)
        vehicle.shared(Payloads)[name] = Carried(whole, hook, offset_W, attached, let_go, bounce)

        yield Phase.LOADS
        root, R_WB, omega_B = vehicle.root, vehicle.R_WB, vehicle.omega_B
        position_W = vehicle.position_W + R_WB @ hook + offset_W
        velocity_W = vehicle.velocity_at(hook) + rate_W
        vehicle.signal(f"{name}.position", "m", position_W, NED)
        vehicle.signal(f"{name}.velocity", "m/s", velocity_W, NED)
        force_W = vector(ORIGIN)
        if self.drag_area is not None:
            flow_W = R_WB @ vehicle.disturbance(root, hook + R_WB.T @ offset_W)
            force_W = quadratic_drag(
                vehicle.density, self.drag_area, velocity_W - vehicle.wind_W - flow_W
            )
            if not slung:
                vehicle.load(name, root, attached * (R_WB.T @ force_W), at=hook)
        if slung:
            pull_W = self._pull(name, vehicle, offset_W, rate_W, attached)
            vehicle.load(name, root, R_WB.T @ pull_W, at=hook, from_air=False)
            force_W -= pull_W
            self._start_hanging(name, vehicle, offset_W, position_W)
        if not moves:
            return
        loose = 1 if slung else 1 - attached
        if vehicle.floating:
            force_W += self._ground(name, vehicle, position_W[2], velocity_W, loose)

        yield Phase.OUTPUTS
        alpha_B, origin_B = ca.vertsplit(vehicle.acceleration(root), 3)
        hook_W = R_WB @ acceleration_at(hook, origin_B, alpha_B, omega_B)
        acceleration_W = force_W / self.mass + vehicle.gravity * vector(Z)
        vehicle.derivative(offset_W, rate_W)
        vehicle.derivative(rate_W, loose * (acceleration_W - hook_W))
        if slung:
            vehicle.shared(Payloads).accelerations |= named(
                f"{name}.offset_rate", NED, acceleration_W
            )

    @property
    def _stiffness(self) -> Expr:
        if self.stiffness is not None or self.line is None:
            return self.stiffness
        return self.mass * EARTH_GRAVITY / (_STRETCH * self.line)

    def _release(self, name: str, vehicle: Assembly) -> tuple[Expr, Expr]:
        """The state that a leg sets, and whether it is attached. Analysis sees it attached."""
        let_go = vehicle.state(f"{name}.let_go", "", Role.SLOW) if self.releasable else None
        attached = ca.SX(1 if let_go is None else 1 - let_go)
        if self.release_at is not None:
            attached *= vehicle.time <= self.release_at
        if not attached.is_one():
            vehicle.signal(f"{name}.attached", "", attached)
            # The autopilot works the release, so it needs no sensor to know of it.
            vehicle.sensed[f"{name}.attached"] = attached
            times = () if self.release_at is None else (self.release_at,)
            event = Event("release", f"{name} was released.", 1 - attached, name, times=times)
            vehicle.events.append(event)
        return let_go, attached

    def _states(self, name: str, vehicle: Assembly) -> tuple[Expr, Expr]:
        """Those of a fixed payload stay at zero until it is released."""
        role, length = (Role.SLOW, 1.0) if self.line is None else (Role.FREE, self.line)
        scales = {"offset": ("m", length), "offset_rate": ("m/s", ca.sqrt(EARTH_GRAVITY * length))}
        offset_W, rate_W = (
            column(vehicle.state(f"{name}.{what}.{c}", unit, role, scale=scale) for c in NED)
            for what, (unit, scale) in scales.items()
        )
        return offset_W, rate_W

    def _pull(
        self, name: str, vehicle: Assembly, offset_W: Expr, rate_W: Expr, attached: Expr
    ) -> Expr:
        """The force on the hook of a massless, damped, elastic line, which never pushes."""
        assert self.line is not None
        reach = norm(offset_W, 1e-9 * self.line)
        along, stiffness = offset_W / reach, self._stiffness
        relaxation = 2 * self.damping_ratio * ca.sqrt(self.mass / stiffness)  # Damping / stiffness.
        stretch = one_sided(reach - self.line, relaxation * ca.dot(along, rate_W))
        tension = attached * stiffness * stretch
        vehicle.signal(f"{name}.tension", "N", tension)
        lean = ca.atan2(norm(offset_W[:2], _STILL), offset_W[2])
        vehicle.signal(f"{name}.swing", "rad", attached * lean)
        slack, taut = attached * (reach < self.line), f"The line of {name} became taut."
        message = f"The line of {name} went slack."
        vehicle.events.append(Event("slack", message, slack, name, 0.1, at_start=False))
        vehicle.events.append(Event("taut", taut, attached - slack, name, 0.1, at_start=False))

        # The hook gives way too, and the more so the farther it is from the centre of mass.
        whole = vehicle.inertia()
        arm = vector(self.position) - whole.center
        turning = ca.sumsqr(arm) / ca.mmin(ca.diag(whole.central_tensor))
        square = stiffness * (1 / self.mass + 1 / whole.mass + turning)
        fastest = ca.fmax(ca.sqrt(square), square * relaxation)
        vehicle.time_scale(
            f"{name}.stiffness", "the bounce on its line", 1.5 / fastest, 0.25 / fastest
        )
        return tension * along

    def _start_hanging(
        self, name: str, vehicle: Assembly, offset_W: Expr, position_W: Expr
    ) -> None:
        """At rest it hangs along its weight and drag. A flight may start with it on the ground."""
        force_W = self.mass * vehicle.gravity * vector(Z)
        if self.drag_area is not None:
            force_W += quadratic_drag(
                vehicle.density, self.drag_area, vehicle.velocity_W - vehicle.wind_W
            )
        force_W += _STILL * self.mass * vector(Z)
        hanging = force_W * (self.line / ca.norm_2(force_W) + 1 / self._stiffness)
        for axis, value in zip(NED, ca.vertsplit(hanging), strict=True):
            vehicle.states[f"{name}.offset.{axis}"].start = value

        placed = offset_W
        if self.swing is not None:
            placed = about(Y, self.swing[0]) @ about(X, -self.swing[1]) @ offset_W
        if vehicle.floating:
            placed = column([placed[:2], ca.fmin(placed[2], offset_W[2] - position_W[2])])
        clock = vehicle.clock(name, 1.0)
        clock.set(offset_W, ca.if_else(clock.first, placed, offset_W))

    def _ground(
        self, name: str, vehicle: Assembly, down: Expr, velocity_W: Expr, loose: Expr
    ) -> Expr:
        """The force of the ground, which is critically damped and has friction that sticks."""
        gyration = vehicle.with_zero_states(vehicle.inertia().gyration)
        sag = _SAG * ca.substitute(gyration, vehicle.time, 0)
        relaxation, depth = 2 * ca.sqrt(sag / EARTH_GRAVITY), down + sag
        touching = loose * in_flight(vehicle) * (depth > 0)
        load = touching * one_sided(depth, relaxation * velocity_W[2])
        flex = vehicle.states_of(f"{name}.flex", "m", Role.SLOW, NED[:2])
        slip, most = velocity_W[:2], self.friction * load
        friction, flexing = stick_slip(flex, slip, most, relaxation, 1e-9 * sag)
        vehicle.derivative(flex, flexing)
        vehicle.signal(f"{name}.on_ground", "", touching)
        message = f"{name} came to lie on the ground."
        vehicle.events.append(Event("payload-down", message, touching, name, 0.3, at_start=False))
        vehicle.time_scale(name, "its contact with the ground", relaxation / 2, relaxation / 4)
        return -(self.mass * EARTH_GRAVITY / sag) * column([friction, load])


def _inertia(share: Expr, mass: Expr, center: Expr, tensor: Expr) -> RigidInertia:
    rows = [[share * entry for entry in row] for row in tensor or (ORIGIN,) * 3]
    return RigidInertia.of(share * mass, center, rows)
