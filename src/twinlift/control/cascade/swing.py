"""Damp the swing of a slung load, with no sensor on the load. See docs/payloads.md.

The load's pull is the horizontal acceleration that the model does not explain. The vehicle leans
against that pull, about a quarter of a swing late, and so takes energy out of the swing. A pull
below the centre of mass would also tilt the body, with a phase that feeds the swing, so its moment
is added to the allocator's model.
"""

import math
from typing import Annotated

import casadi as ca

from twinlift.control.cascade.airframe import Airframe
from twinlift.control.cascade.felt_inertia import Pendulum
from twinlift.control.cascade.observer import MomentumObserver
from twinlift.control.cascade.position import HORIZONTAL
from twinlift.control.gains import Gain, GainOrZero, as_gains, low_pass
from twinlift.control.law import Law
from twinlift.kernel import Expr, column
from twinlift.mechanics.rotation import rotation_matrix
from twinlift.schema import XYZ, Quantity, Table, key

_WASHOUT, _MOMENT_SHARE = 0.25, 0.9


class SwingGains(Table):
    """The damping of a slung load. Defaults follow from its mass and the frequency of its swing."""

    gain: Annotated[Expr, Quantity(at_least=0)] = key(
        "Acceleration that is demanded against the load's pull, over that pull", None
    )
    bandwidth: Gain = key("Of the estimate of that pull. Its lag sets the phase", None)
    observer: GainOrZero = key("Bandwidth of the estimate of the pull's moment", None)


def _default_gains(load: Pendulum, lag: Expr) -> dict[str, Expr]:
    """Fitted on a planar model, for loads of 5% to 50% of the vehicle on lines of 0.4 m to 15 m.

    The more of a swing the attitude's `lag` takes, the less the filter must add. A swing that is
    far too quick for the attitude is left alone.
    """
    late, observer = load.frequency * lag, 7 / lag
    return {
        "gain": min(6.8 / (1 + 4.6 * load.mass_ratio), 3.5) / (1 + (late / 3) ** 4),
        "bandwidth": ca.fmin(0.52 * load.frequency * late**2, observer),
        "observer": observer,
    }


def _senses(airframe: Airframe, frequency: float) -> Expr:
    """Forward and to the right: whether a lean accelerates the vehicle toward it, or away.

    Rotors that tilt to turn the body also push it, and in a quick swing that outweighs the lean.
    """
    forward = airframe.authorities["pitch"].forward_push
    right = -airframe.authorities["roll"].rightward_push
    effects = (1 + push * frequency**2 / airframe.gravity for push in (forward, right))
    return column(math.copysign(1 / max(abs(effect), 1), effect) for effect in effects)


class SwingDamper:
    def __init__(
        self, law: Law, table: SwingGains, airframe: Airframe, lag: Expr, share: Expr
    ) -> None:
        """It acts with this `share` of its strength."""
        load = airframe.felt.pendulum
        assert load
        gains = as_gains(law, "swing", table, **_default_gains(load, lag))
        self._law, self._mass, self._washout = law, airframe.mass, 1 / (_WASHOUT * load.frequency)
        self._R_WB = R_WB = rotation_matrix(law.measure("attitude", "wxyz"))
        turning = ca.sparsify(ca.DM(airframe.felt.lever.T), 1e-9) @ law.measure("rate", XYZ)
        velocity = law.measure("velocity", HORIZONTAL) + R_WB[:2, :] @ turning
        velocity = self._unsteady("velocity", velocity, "m/s")
        self._observers = slow, quick = [
            MomentumObserver(law, f"swing.{name}", velocity, getattr(gains, name), 0, HORIZONTAL)
            for name in ("bandwidth", "observer")
        ]
        share *= law.measure(load.attached) if load.attached else 1
        R_WH = R_WB[:2, :2]
        against = _senses(airframe, load.frequency) * (R_WH.T @ slow.estimate)
        self.acceleration = -(share * gains.gain) * (R_WH @ against)
        """To add to the demand, to the north and east."""
        per_pull = ca.sparsify(
            ca.DM(_MOMENT_SHARE * airframe.inertia @ airframe.felt.tipping), 1e-9
        )
        self.wrench = column([0, 0, 0, share * per_pull @ (R_WH.T @ quick.estimate)])
        """To add to the model."""

    def _unsteady(self, name: str, value: Expr, unit: str) -> Expr:
        """A steady error of the model, such as a wind's drag, is left to the position loop."""
        return value - low_pass(self._law, f"swing.{name}", value, self._washout, HORIZONTAL, unit)

    def observe(self, force_B: Expr, grounded: Expr) -> None:
        modelled = self._unsteady("modelled", self._R_WB[:2, :] @ force_B / self._mass, "m/s^2")
        for observer in self._observers:
            observer.update(modelled, grounded)
