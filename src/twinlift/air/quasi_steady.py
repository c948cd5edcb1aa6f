"""The closed-form quasi-steady wing of Flappy (Fei et al., 2019) and FlapSim (Mingshan He).

The coefficients are Dickinson's, for a wing at insect to hummingbird scale. They hold the
downwash already. The model has no rotational lift, added mass or Reynolds number.
"""

from dataclasses import dataclass

import casadi as ca

from twinlift.kernel import Expr


@dataclass(frozen=True)
class Planform:
    """All that the closed form needs of an outline. Hats mark r over length and c over chord."""

    length: Expr
    chord: Expr
    r: tuple[Expr, ...]
    """∫ ĉ r̂ᵏ dr̂ for k = 0 to 3."""
    z: tuple[Expr, ...]
    """∫ ĉ² r̂ᵏ dr̂ for k = 0 to 2."""
    z_rd: Expr
    """∫ ĉ⁴ dr̂."""

    @staticmethod
    def rectangle(length: Expr, chord: Expr) -> "Planform":
        return Planform(length, chord, (1, 1 / 2, 1 / 3, 1 / 4), (1, 1 / 2, 1 / 3), 1)


@dataclass(frozen=True)
class Flow:
    """The velocity of the feathering axis through the air, which is affine in the station r.

    Along the normal it is `n1 r + n0`, and toward the leading edge `c1 r + c0`.
    """

    n1: Expr
    n0: Expr
    c1: Expr
    c0: Expr


@dataclass(frozen=True)
class Pressure:
    """The pressure on a wing. A positive `force` acts against the normal."""

    force: Expr
    span_moment: Expr
    """The force times its distance from the root."""
    chord_moment: Expr
    """The force times its distance behind the feathering axis."""
    angle_of_attack: Expr


def normal_coefficient(sin_alpha: Expr, cos_alpha: Expr) -> Expr:
    return sin_alpha * (3.45 + 0.6 * cos_alpha**2)


def center_of_pressure(cos_alpha: Expr) -> Expr:
    """In chords behind the leading edge."""
    square = cos_alpha**2
    return 0.46 + cos_alpha * (-0.286 + square * (0.112 - 0.208 * square))


def pressure(wing: Planform, flow: Flow, density: Expr, still: Expr) -> Pressure:
    """One angle of attack serves the whole wing. Below the speed `still` it fades smoothly."""
    R, r, z = wing.length, wing.r, wing.z
    station = R * r[3] / r[2]
    u_n, u_c = flow.n1 * station + flow.n0, flow.c1 * station + flow.c0
    per_speed = 1 / ca.sqrt(u_n**2 + u_c**2 + still**2)
    sin_alpha, cos_alpha = u_n * per_speed, u_c * per_speed
    C_N = normal_coefficient(sin_alpha, cos_alpha)

    a2 = flow.n1**2 + flow.c1**2
    half_a1 = flow.n1 * flow.n0 + flow.c1 * flow.c0
    a0 = flow.n0**2 + flow.c0**2

    def integral(scale: Expr, m0: Expr, m1: Expr, m2: Expr) -> Expr:
        """∫ ½ρ C_N U² against a weight whose moments are given."""
        k = 0.5 * density * wing.chord * R * scale
        return C_N * (a2 * (k * R**2 * m2) + half_a1 * (2 * k * R * m1) + a0 * (k * m0))

    return Pressure(
        force=integral(1, *r[:3]),
        span_moment=integral(R, *r[1:]),
        chord_moment=center_of_pressure(cos_alpha) * integral(wing.chord, *z),
        angle_of_attack=ca.atan2(u_n, u_c),
    )


def rotational_damping(wing: Planform, feather_rate: Expr, density: Expr) -> Expr:
    """The torque about the feathering axis that resists feathering."""
    k = 5 / 8 * density * wing.length * wing.chord**4 * wing.z_rd
    return -k * ca.fabs(feather_rate) * feather_rate
