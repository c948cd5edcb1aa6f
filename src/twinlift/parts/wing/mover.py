"""What moves one of a wing's joints, and the power that it takes."""

from typing import Annotated

import casadi as ca

from twinlift.assembly import Assembly
from twinlift.assembly.electric import draw
from twinlift.kernel import Expr, column
from twinlift.mechanics import tree
from twinlift.mechanics.link import Joint, Link
from twinlift.mechanics.rotation import ORIGIN, Direction, vector
from twinlift.parts.wingbeat import Beat
from twinlift.schema import Quantity, Table, key


class Mover(Table):
    """`name` is the joint's, such as `wings.left.stroke`, and is also the key of this table."""

    def joint(self, name: str, axis: Direction, beat: Beat, vehicle: Assembly) -> Joint:
        """The hinge, about a unit axis of the link that is to be built on it."""
        raise NotImplementedError

    def finish(self, link: Link, beat: Beat, vehicle: Assembly) -> None:
        """Add what depends on inertia. Call it once the links beyond and their air loads exist."""
        raise NotImplementedError


class Driver(Mover):
    """It dictates the joint's motion, whatever torque that takes."""

    efficiency: Annotated[float | None, Quantity(above=0, at_most=1)] = key(
        "Work done over electrical energy drawn; braking returns none. Without it, none is drawn",
        None,
    )

    def finish(self, link: Link, beat: Beat, vehicle: Assembly) -> None:
        def report(dynamics: tree.Dynamics) -> None:
            assert link.joint
            torque, drawn = dynamics.effort(link), None
            if self.efficiency is not None:
                drawn = ca.fmax(torque * link.joint.rate, 0) / self.efficiency
            report_power(link.joint, torque, drawn, vehicle)

        assert link.joint
        vehicle.signal(link.joint.name, "rad", link.joint.position)
        vehicle.when_solved.insert(0, report)  # Ahead of the battery, which reads what is drawn.


def report_power(joint: Joint, torque: Expr, drawn: Expr, vehicle: Assembly) -> None:
    """Log a drive's torque and power. `drawn` is electrical, or None if that is not known."""
    work = torque * joint.rate
    vehicle.signal(f"{joint.name}_torque", "N*m", torque)
    vehicle.signal(f"{joint.name}_power", "W", work)
    if drawn is not None:
        draw(vehicle, drawn)
    # In free flight, a mean of the reaction would slow every step for those who never read it.
    if drawn is not None or not vehicle.floating:
        vehicle.average("mechanical_power", "W", work)


def felt_inertia(link: Link, vehicle: Assembly) -> Expr:
    """Torque over acceleration at a link's free joint, with every joint at zero.

    Other free joints give way, and added mass counts.
    """
    joint, ancestors = link.joint, {vehicle.root, *link.chain()}
    assert joint
    links = [each for each in vehicle.links.values() if each in ancestors or link in each.chain()]
    own, probe = joint.torque, ca.SX.sym("torque")
    joint.torque = probe
    bolted = tree.Support(ca.SX(6, 0), ca.SX.zeros(6))
    dynamics = tree.solve(links, vector(ORIGIN), vector(ORIGIN), bolted)
    joint.torque = own
    states = column(state.symbol for state in vehicle.states.values())
    yielding = ca.jacobian(dynamics.joint_accelerations[joint], probe)
    return 1 / ca.substitute(yielding, states, ca.SX.zeros(states.shape))
