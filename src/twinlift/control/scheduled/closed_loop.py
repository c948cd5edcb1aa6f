"""The closed loop of the scheduled law as a linear model, for its modes and margins.

The vehicle is its mean motion. Each command acts through one lag, which includes the sensors'
delay. The ripple filter is left out, because it passes the mean motion unchanged.
"""

import casadi as ca
import numpy as np

from twinlift.assembly import Role
from twinlift.control.law import Law
from twinlift.control.scheduled.design import trapezoidal
from twinlift.kernel import Array, column, evaluate
from twinlift.plant.equilibrium import POSITION, RATE, VELOCITY, Equilibrium
from twinlift.plant.linear import LinearLoop
from twinlift.plant.mean_model import YAW, PushedBeat
from twinlift.plant.vehicle import Vehicle
from twinlift.schema import EULER

_ANGLES = [f"attitude.{angle}" for angle in EULER]
_STATES = [*POSITION, *VELOCITY, *_ANGLES[:2], *RATE, _ANGLES[2]]


def closed_loop(law: Law, vehicle: Vehicle, lags: Array, trim: Equilibrium) -> LinearLoop:
    beat, count = PushedBeat(vehicle, trim), len(lags)
    by_motion, by_command = beat.derivatives()
    following = np.diag(1 / lags)
    A = np.block(
        [
            [np.zeros((3, 3)), np.eye(3, YAW + 1 + count)],
            [np.zeros((YAW + 1, 3)), by_motion, by_command],
            [np.zeros((count, len(_STATES))), -following],
        ]
    )
    F, G = trapezoidal(law.period, A, np.pad(following, ((len(_STATES), 0), (0, 0))))

    root = column(vehicle.x[name] for name in vehicle.named(Role.BASE))
    readings = vehicle.readings(law.measured)
    measured = vehicle.value(readings, trim.state, trim.commands).ravel()
    by_root = vehicle.value(ca.jacobian(vehicle.ideal(readings), root), trim.state, trim.commands)
    C = by_root @ np.hstack(
        [np.eye(root.numel(), 3), beat.tangent, np.zeros((root.numel(), count))]
    )

    kept = [i for i, name in enumerate(law.memory) if not name.startswith("ripple.")]
    memory, (given, point) = law.memory.symbols, law.steady_point(measured, trim.flying)
    outputs = column([law.next_memory[kept], law.outputs["commands"], law.outputs["probes"]])
    by_reading, by_memory, by_injection = (
        evaluate(ca.jacobian(outputs, by), given, point)
        for by in (law.measured.symbols, memory[kept], law.injections.symbols)
    )

    J = np.hstack([by_reading @ C, by_memory, by_injection])
    next_memory, commands, demands = np.vsplit(J, [len(kept), len(kept) + count])
    after = np.vstack([F @ np.eye(len(F), J.shape[1]) + G @ commands, next_memory])
    states = [*_STATES, *vehicle.u, *(f"law.{name}" for name in np.array(list(law.memory))[kept])]
    (A, B), (C, D) = np.hsplit(after, [len(states)]), np.hsplit(demands, [len(states)])
    return LinearLoop(states, list(law.probes), A, B, C, D, law.period)
