"""What is asked of a trim, and what comes back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from twinlift.assembly.assembly import EULER, NED
from twinlift.mechanics.rotation import to_euler, vector
from twinlift.schema import Triple

AXES = (
    "forward force",
    "side force",
    "vertical force",
    "roll moment",
    "pitch moment",
    "yaw moment",
)


@dataclass(frozen=True)
class Flying:
    """Straight flight at a constant velocity over the ground."""

    velocity: Triple = (0.0, 0.0, 0.0)
    position: Triple = (0.0, 0.0, 0.0)
    heading: float = 0.0
    fixed: tuple[tuple[str, float], ...] = ()
    """Commands, or `roll` or `pitch`, that the trim may not choose."""

    @property
    def base(self) -> dict[str, float]:
        """The root's position and velocity as states."""
        vectors = {"position": self.position, "velocity": self.velocity}
        return {f"{n}.{c}": v[i] for n, v in vectors.items() for i, c in enumerate(NED)}


@dataclass(frozen=True)
class Equilibrium:
    """A trim or, if none exists, the nearest thing to one."""

    flying: Flying
    state: Mapping[str, float]
    """For a periodic orbit, at phase zero."""
    commands: Mapping[str, float]
    residual: float
    """The largest imbalance: a force over weight, or a moment over weight times gyration radius."""
    found: bool
    unbalanced: Mapping[str, float] = field(default_factory=dict)
    """The force in N or moment in N·m left on each of `AXES`. Forces are along the heading."""
    period: float | None = None
    """Of a periodic orbit, in seconds."""

    @cached_property
    def attitude(self) -> dict[str, float]:
        """Roll, pitch and yaw."""
        angles = to_euler(vector([self.state[f"attitude.{c}"] for c in "wxyz"]))
        return dict(zip(EULER, map(float, angles.nonzeros()), strict=True))
