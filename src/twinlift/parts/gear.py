"""Landing gear: sprung feet on the body, with friction that sticks and slips.

Friction acts on the patch that the loaded feet make, through an ellipsoidal limit on its force
and its torque about the vertical. The legs flex sideways until that limit is reached, so a parked
vehicle does not creep.
"""

import math
from typing import Annotated

import casadi as ca

from twinlift.assembly import Assembly, Order, Part, Role, Shape
from twinlift.assembly.assembly import in_flight
from twinlift.assembly.declarations import Condition
from twinlift.kernel import Expr, column
from twinlift.mechanics.rotation import cross, matrix, vector
from twinlift.mechanics.springs import one_sided, stick_slip
from twinlift.parts.world import EARTH_GRAVITY
from twinlift.schema import Length, NonNegative, Point, Positive, Quantity, Speed, key, require

_MOST_FEET = 32


class Gear(Part):
    """Feet on the body, on which the vehicle can stand, land and take off."""

    table, order = "gear", Order.LOADS

    feet: tuple[Point, ...] = key("Three or more positions, from the body's origin, when standing")
    friction: NonNegative = key("Coefficient of friction", 0.8)
    sag: Length | None = key(
        "How far the weight on Earth compresses the legs; by default 2% of the feet's radius", None
    )
    damping_ratio: Positive = key("Damping ratio of a vertical bounce", 0.7)
    max_speed: Speed = key("A faster descent onto the ground is a crash", 3.0)
    max_tilt: Annotated[float, Quantity("rad", above=0, at_most=math.pi)] = key(
        "Touching the ground at a greater tilt is a crash", math.radians(45)
    )

    def model_post_init(self, _: object) -> None:
        require(3 <= len(self.feet) <= _MOST_FEET, f"give from 3 to {_MOST_FEET} feet")
        spread = self._footprint()[1]
        require(ca.det(spread) > 1e-6 * ca.trace(spread) ** 2, "the feet must not be in one line")

    def _footprint(self) -> tuple[Expr, Expr]:
        """The middle of the feet, seen from above, and their covariance."""
        plan = matrix(self.feet)[:, :2].T
        middle = ca.sum2(plan) / len(self.feet)
        return middle, (plan - middle) @ (plan - middle).T / len(self.feet)

    def _shares(self, vehicle: Assembly) -> list[Expr]:
        """The weight on each foot. With stiffness in proportion, the vehicle stands level."""
        center = vehicle.with_zero_states(vehicle.inertia().center)
        middle, spread = self._footprint()
        lean = ca.solve(spread, center[:2] - middle)
        shares = (1 + ca.dot(lean, vector(foot)[:2] - middle) for foot in self.feet)
        return [ca.fmax(share, 0.05) / len(self.feet) for share in shares]

    def build(self, name: str, vehicle: Assembly) -> None:
        if not vehicle.floating:
            return
        down_B, feet = vehicle.R_WB[2, :].T, [vector(foot) for foot in self.feet]
        radius = ca.sqrt(ca.trace(self._footprint()[1]))
        sag = 0.02 * radius if self.sag is None else self.sag
        stiffness = vehicle.inertia().mass * EARTH_GRAVITY / sag
        relaxation = 2 * self.damping_ratio * ca.sqrt(sag / EARTH_GRAVITY)  # Damping / stiffness.

        depths = [(vehicle.position_W[2] + sag) + ca.dot(down_B, foot) for foot in feet]
        rocking = relaxation * cross(down_B, vehicle.omega_B)
        sinking = relaxation * vehicle.velocity_W[2]
        forces = []
        for foot, depth, share in zip(feet, depths, self._shares(vehicle), strict=True):
            compression = one_sided(depth, sinking + ca.dot(rocking, foot))
            forces.append((share * stiffness) * compression)
        total = sum(forces)
        weighted = sum(force * foot for force, foot in zip(forces, feet, strict=True))
        patch = weighted * (1 / (total + 1e-12 * stiffness * sag))
        normal = in_flight(vehicle) * total

        friction = self._friction(name, vehicle, patch, radius, normal / stiffness, relaxation)
        force_W = ca.vertcat(-stiffness * friction[:2], -normal)
        torque = (-stiffness * radius) * friction[2] * down_B
        vehicle.load(name, vehicle.root, vehicle.R_WB.T @ force_W, torque, patch, from_air=False)

        deepest = ca.mmax(column(depths))
        vehicle.parked = deepest > 0
        vehicle.signal("on_ground", "", in_flight(vehicle) * vehicle.parked)
        # Not from the depths, whose rounding would lift a standing vehicle off the ground.
        reach = ca.mmax(column(ca.dot(down_B, foot) for foot in feet))
        vehicle.clearance = -vehicle.position_W[2] - reach
        vehicle.signal(f"{name}.clearance", "m", vehicle.clearance)
        vehicle.signal(f"{name}.load", "N", normal)
        vehicle.shapes += [Shape(name, vehicle.root, "foot", [foot]) for foot in self.feet]
        self._declare_crashes(vehicle, down_B[2])
        self._bound_step(name, vehicle, sag, relaxation)

    def _friction(
        self, name: str, vehicle: Assembly, patch: Expr, radius: Expr, load: Expr, relaxation: Expr
    ) -> Expr:
        """Friction north, east and in yaw. Like the `load`, it is divided by the stiffness."""
        slip_W = vehicle.velocity_at(patch)
        slip = ca.vertcat(slip_W[:2], radius * (vehicle.R_WB[2, :] @ vehicle.omega_B))
        flex = vehicle.states_of(f"{name}.flex", "m", Role.SLOW, ("north", "east", "turn"))
        friction, flexing = stick_slip(flex, slip, self.friction * load, relaxation, 1e-11 * radius)
        vehicle.derivative(flex, flexing)
        return friction

    def _declare_crashes(self, vehicle: Assembly, upright: Expr) -> None:
        low = ca.logic_or(vehicle.parked, vehicle.crashes.pop("ground").active)
        for how, limit, beyond in (
            ("tilted", "max_tilt", upright < ca.cos(self.max_tilt)),
            ("fast", "max_speed", vehicle.velocity_W[2] > self.max_speed),
        ):
            message = f"it met the ground too {how} for its landing gear (gear.{limit})"
            vehicle.crashes[how] = Condition(ca.logic_and(low, beyond), message)

    def _bound_step(self, name: str, vehicle: Assembly, sag: Expr, relaxation: Expr) -> None:
        """Rocking is faster than bouncing, by the feet's reach over the radius of gyration."""
        whole = vehicle.inertia()
        squares = sum((vector(foot) - whole.center) ** 2 for foot in self.feet) / len(self.feet)
        leverage = whole.mass * (ca.sum1(squares) - squares) / ca.diag(whole.central_tensor)
        square = (1 + ca.mmax(leverage)) * EARTH_GRAVITY / sag
        fastest = ca.fmax(ca.fmax(ca.sqrt(square), square * relaxation), 1 / relaxation)
        vehicle.time_scale(f"{name}.sag", "the stiffness of the gear", 2.5 / fastest, 1 / fastest)
