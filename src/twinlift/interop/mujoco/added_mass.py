"""Added mass as a load, because MuJoCo offers no way to change its mass matrix.

The load needs the acceleration of the step to come. That of the last step would make a light wing
unstable. So our own tree predicts it, and an observer adds what the tree cannot know of: contacts,
closed linkages and the user's actuators.
"""

from collections.abc import Iterable

import casadi as ca

from twinlift.kernel import Expr, column
from twinlift.kernel.block import Block
from twinlift.mechanics import tree
from twinlift.mechanics.link import Link
from twinlift.mechanics.rotation import ORIGIN, cross, vector
from twinlift.plant.vehicle import Vehicle

_GAIN = 0.5
"""At 1 the observer settles in one step. Half leaves a margin for poses far from zero."""


def added_mass_loads(
    vehicle: Vehicle, block: Block, step: Expr, ignored: Iterable[str] = ()
) -> dict[Link, Expr]:
    """The torque and force on each link that carries air. The `ignored` states count as zero."""
    loads, zeroed = {}, column(vehicle.x[name] for name in ignored)
    for link in vehicle.links.values():
        if (mass := link.fluid_inertia) is None:
            continue
        twist = ca.vertcat(*link.twist(vehicle.omega_B, vehicle.R_WB.T @ vehicle.velocity_W))
        started = block.state(f"{link.name}.started")
        expected = block.state(f"{link.name}.expected", components="012345")
        unknown = block.state(f"{link.name}.unknown", components="012345")
        gain = _GAIN * (ca.SX.eye(6) - _mobility(link, vehicle) @ mass)
        correction = unknown + started * gain @ (twist - expected) / step
        predicted = ca.substitute(vehicle.acceleration(link), zeroed, ca.SX.zeros(zeroed.shape))
        acceleration = predicted + correction
        change = acceleration - ca.vertcat(vector(ORIGIN), cross(twist[:3], twist[3:]))
        memory = column([started, expected, unknown])
        block.update(memory, column([1, twist + step * change, correction]))
        loads[link] = -mass @ acceleration
    return loads


def _mobility(link: Link, vehicle: Vehicle) -> Expr:
    """A link's acceleration for each unit of torque and force on it, with the vehicle at rest."""
    wrench, own = ca.SX.sym("wrench", 6), (link.torque, link.force)
    link.torque, link.force = wrench[:3], wrench[3:]
    zero = vector(ORIGIN)
    dynamics = tree.solve([*vehicle.links.values()], zero, zero, vehicle.support)
    link.torque, link.force = own
    mobility = ca.jacobian(ca.vertcat(*dynamics.accelerations[link]), wrench)
    return ca.SX(vehicle.idle_value(mobility))
