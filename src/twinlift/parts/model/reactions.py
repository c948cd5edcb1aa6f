"""The forces of constraints and contacts, which MuJoCo finds and a tree's equations lack.

The engine copies them into these states after each step. With them, all that follows from
accelerations is right: a load cell, an accelerometer, the torque of a drive.
"""

from collections.abc import Iterable
from dataclasses import replace

from twinlift.assembly import Assembly, Phase, Role, Steps
from twinlift.mechanics.link import Joint
from twinlift.schema import NED, XYZ

CONTACT_FORCE, CONTACT_MOMENT = "contact.force", "contact.moment"


def reaction_of(joint: Joint) -> str:
    return f"{joint.name}_constraint"


def add_reactions(vehicle: Assembly, joints: Iterable[Joint], contacts: bool) -> Steps:
    yield Phase.LOADS
    for joint in joints:
        unit = "N" if joint.sliding else "N*m"
        joint.torque += vehicle.state(reaction_of(joint), unit, Role.SLOW)
    if contacts and vehicle.floating:
        force_W = vehicle.states_of(CONTACT_FORCE, "N", Role.SLOW, NED)
        moment = vehicle.states_of(CONTACT_MOMENT, "N*m", Role.SLOW, XYZ)
        vehicle.root.apply(vehicle.R_WB.T @ force_W, moment)
        vehicle.parked = force_W[2] < 0
        vehicle.crashes["ground"] = replace(vehicle.crashes["ground"], active=0)
