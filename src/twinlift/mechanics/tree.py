"""Dynamics of a tree of links.

Newton-Euler recursion gives the forces and the composite-body method gives the mass matrix
(Featherstone, Rigid Body Dynamics Algorithms, 2008). Both work in each link's own axes, where
most terms are zero and fold away. Accelerations are proper: they leave out gravity, as an
accelerometer does, so that gravity enters once, at the root.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import casadi as ca

from twinlift.kernel import Expr, column
from twinlift.mechanics.inertia import RigidInertia
from twinlift.mechanics.link import Joint, Link
from twinlift.mechanics.rotation import ORIGIN, cross, vector

Pair = tuple[Expr, Expr]
"""An angular and a linear part."""


@dataclass(frozen=True)
class Support:
    """What holds a root: its angular and true linear acceleration are `freedoms @ free + bias`."""

    freedoms: Expr
    bias: Expr


@dataclass(frozen=True)
class Dynamics:
    """How a tree accelerates, and what it takes."""

    joint_accelerations: Mapping[Joint, Expr]
    accelerations: Mapping[Link, Pair]
    """Each link's angular acceleration, and the proper acceleration of its origin."""
    wrenches: Mapping[Link, Pair]
    """The torque and force on each link from its parent; on a fixed root, from the ground."""
    support_accelerations: Expr = None

    def effort(self, link: Link) -> Expr:
        """The torque that the link's joint and its followers need, beyond their own `torque`."""
        total = self._own_effort(link)
        for other in self.wrenches:
            for leader, ratio in other.joint.follows if other.joint else ():
                if leader is link.joint:
                    total += ratio * self._own_effort(other)
        return total

    def _own_effort(self, link: Link) -> Expr:
        assert link.joint
        inertial = link.joint.armature * self.joint_accelerations[link.joint]
        return _along(link.joint, self.wrenches[link]) + inertial - link.joint.torque


def composite_inertias(links: Sequence[Link]) -> dict[Link, RigidInertia]:
    """Each link with all that it carries, as one rigid body. Parents come before children."""
    total = {link: link.inertia for link in links}
    for link in reversed(links):
        if link.parent:
            total[link.parent] = link.added_to(total[link.parent], total[link])
    return total


def free_links(links: Sequence[Link]) -> list[Link]:
    """Those whose joints are free, leaves first."""
    return [link for link in reversed(links) if link.joint and link.joint.free]


def solve(
    links: Sequence[Link], omega: Expr, gravity: Expr, support: Support | None = None
) -> Dynamics:
    """Forward dynamics. `omega` and `gravity` are in the axes of the root, the first link."""
    free = free_links(links)
    # Translation first: its block of the mass matrix is a constant diagonal.
    S, root = ca.SX.eye(6)[:, [3, 4, 5, 0, 1, 2]], ca.SX.zeros(6)
    if support:
        S, root = support.freedoms, support.bias - ca.vertcat(vector(ORIGIN), gravity)
    bias = _newton_euler(links, omega, gravity, root, {link.joint: 0 for link in free})
    needed = column([*(bias.effort(link) for link in free), *bias.wrenches[links[0]]])
    P = ca.diagcat(ca.SX.eye(len(free)), S)
    unknowns = solve_symmetric(P.T @ mass_matrix(links, free) @ P, -(P.T @ needed))
    joints = {link.joint: unknowns[i] for i, link in enumerate(free)}
    dynamics = _newton_euler(links, omega, gravity, root + (P @ unknowns)[-6:], joints)
    return replace(dynamics, support_accelerations=unknowns[len(free) :])


def _along(joint: Joint, wrench: Pair) -> Expr:
    return ca.dot(vector(joint.axis), wrench[joint.sliding])


def _newton_euler(
    links: Sequence[Link], omega_root: Expr, gravity: Expr, root: Expr, free: Mapping[Expr, Expr]
) -> Dynamics:
    """Inverse dynamics, given the acceleration of the root and of each free joint."""
    omegas: dict[Link, Expr] = {}
    accelerations: dict[Link, Pair] = {}
    wrenches, joints = {}, {}
    for link in links:
        omega, (alpha, a) = omega_root, (root[:3], root[3:])
        if link.parent:
            omega_P, (alpha_P, a_P) = omegas[link.parent], accelerations[link.parent]
            omega = link.R_PL.T @ omega_P
            alpha, a = link.inherit(alpha_P, a_P + cross(omega_P, cross(omega_P, link.p_PL)))
        if joint := link.joint:
            joints[joint] = free.get(joint, joint.acceleration)
            joints[joint] += sum(ratio * free.get(leader, 0) for leader, ratio in joint.follows)
            turn, slide = joint.motion(joint.rate)
            turn_rate, slide_rate = joint.motion(joints[joint])
            alpha = alpha + cross(omega, turn) + turn_rate
            a = a + 2 * cross(omega, slide) + slide_rate
            omega = omega + turn
        omegas[link], accelerations[link] = omega, (alpha, a)

        torque, force = link.inertia.times(alpha, a)
        # A sphere has no gyroscopic torque, so taking one away only saves work.
        uneven = link.inertia.tensor - link.inertia.tensor[0, 0] * ca.SX.eye(3)
        torque += cross(omega, uneven @ omega + link.spin) + link.spin_rate
        force += cross(omega, cross(omega, link.inertia.moment))
        if link.fluid_inertia is not None:
            # Air is pushed by true acceleration: added mass has no weight.
            added = link.fluid_inertia @ ca.vertcat(alpha, a + link.R_root.T @ gravity)
            torque, force = torque + added[:3], force + added[3:]
        wrenches[link] = (torque - link.torque, force - link.force)

    for link in reversed(links):
        if link.parent:
            torque, force = link.pass_on(*wrenches[link])
            torque_P, force_P = wrenches[link.parent]
            wrenches[link.parent] = (torque_P + torque, force_P + force)
    return Dynamics(joints, accelerations, wrenches)


def mass_matrix(links: Sequence[Link], free: Sequence[Link]) -> Expr:
    """Its upper triangle, over the free joints, leaves first, and then the root."""
    composite, fluid = composite_inertias(links), _composite_fluid_inertias(links)
    rows = {link.joint: i for i, link in enumerate(free)}
    M = ca.SX.zeros(len(free) + 6, len(free) + 6)
    # For each link, the wrench that it needs for a unit acceleration of each free joint beyond it.
    carried: dict[Link, dict[int, Expr]] = {link: {} for link in links}
    for link in reversed(links[1:]):
        wrenches = carried[link]
        if joint := link.joint:
            ratios = {rows[j]: ratio for j, ratio in [(joint, 1), *joint.follows] if j in rows}
            motion = joint.motion(1)
            unit = ca.vertcat(*composite[link].times(*motion)) + fluid[link] @ ca.vertcat(*motion)
            inertia = _along(joint, (unit[:3], unit[3:])) + joint.armature
            for j, ratio in ratios.items():
                for i, wrench in wrenches.items():
                    coupling = ratio * _along(joint, (wrench[:3], wrench[3:]))
                    M[min(i, j), max(i, j)] += 2 * coupling if i == j else coupling
                for i in (i for i in ratios if i <= j):
                    M[i, j] += ratios[i] * ratio * inertia
            for j, ratio in ratios.items():
                wrenches[j] = wrenches.get(j, 0) + ratio * unit
        assert link.parent
        for i, wrench in wrenches.items():
            passed = ca.vertcat(*link.pass_on(wrench[:3], wrench[3:]))
            carried[link.parent][i] = carried[link.parent].get(i, 0) + passed
    for i, wrench in carried[links[0]].items():
        M[i, -6:] = wrench.T
    M[-6:, -6:] = composite[links[0]].spatial + fluid[links[0]]
    return M


def _composite_fluid_inertias(links: Sequence[Link]) -> dict[Link, Expr]:
    """The added mass of each link and of all that it carries, in that link's frame."""
    none = ca.SX.zeros(6, 6)
    total = {link: none if link.fluid_inertia is None else link.fluid_inertia for link in links}
    for link in reversed(links):
        if link.parent and not total[link].is_zero():
            shift = ca.blockcat([[ca.SX.eye(3), ca.skew(link.p_PL)], [ca.SX(3, 3), ca.SX.eye(3)]])
            moved = total[link]
            for X in (ca.diagcat(link.R_PL, link.R_PL), shift):
                moved = ca.triu2symm(ca.triu(ca.densify(X @ moved @ X.T)))
            total[link.parent] = total[link.parent] + moved
    return total


def solve_symmetric(M: Expr, b: Expr) -> Expr:
    """Solve by LDLᵀ from the upper triangle. With leaves first, a tree's zeros stay zero."""
    n = b.numel()
    if n == 0:
        return b
    upper = [ca.horzsplit(row) for row in ca.vertsplit(M)]
    x, reciprocals = ca.vertsplit(b), []
    for k in range(n):
        reciprocals.append(1 / upper[k][k])
        coupled = [i for i in range(k + 1, n) if not upper[k][i].is_zero()]
        for i in coupled:
            ratio = upper[k][i] * reciprocals[k]
            x[i] = x[i] - ratio * x[k]
            for j in (j for j in coupled if j >= i):
                upper[i][j] = upper[i][j] - ratio * upper[k][j]
    for k in reversed(range(n)):
        x[k] = (x[k] - sum(upper[k][j] * x[j] for j in reversed(range(k + 1, n)))) * reciprocals[k]
    return column(x)
