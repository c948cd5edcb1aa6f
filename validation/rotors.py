"""Rotors alone, as they fly, beside measurements. Run `python -m validation.rotors`."""

import math
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import brentq, fsolve

from twinlift.aero.atmosphere import SEA_LEVEL_DENSITY as DENSITY
from twinlift.aero.atmosphere import SPEED_OF_SOUND
from twinlift.kernel import Array, column
from twinlift.kernel.struct import Evaluator
from twinlift.scenario.document import Document
from twinlift.scenario.scenario import Scenario
from validation.data_sets import DATA

FOOT = 0.3048
SERVO = {"range": ["-30 deg", "80 deg"], "time_constant": "20 ms"}
UIUC = {
    "16x8E": ("apce_16x8_static_2150od", "apce_16x8_2154od_4968", "apce_16x8_2155od_5027"),
    "10x7SF": ("apcsf_10x7_static_kt0827", "apcsf_10x7_kt0831_5003", "apcsf_10x7_kt0832_5006"),
}
XV15_RADIUS, XV15_SOLIDITY = 12.5 * FOOT, 0.0891


class Tunnel:
    """One rotor at a held speed, with its thrust up, in a steady flow and with settled inflow."""

    SIGNALS = ("thrust", "torque", "induced_velocity", "force.x", "force.y")
    PITCHES = ("collective", "cyclic", "lateral_cyclic")

    def __init__(self, propeller: Mapping[str, Any], **keys: Any) -> None:
        rotor = {
            "position": [0, 0, 0],
            "spin": "ccw",
            "speed": "1 rpm",
            "propeller": propeller,
        } | keys
        # A battery makes the speed a state, so that one vehicle serves for every speed.
        rotor["motor"] = {"kv": "100 KV", "resistance": 1}
        body, battery = {"mass": 1, "inertia": [1, 1, 1]}, {"voltage": 10}
        tables = {"body": body, "rotors": {"a": rotor}, "battery": battery}
        self.vehicle = vehicle = Scenario(Document("tunnel", tables)).vehicle
        self.names = [*self.SIGNALS, *(("flapping.forward", "flapping.right") * ("hub" in keys))]
        outputs = [vehicle.signals[f"rotors.a.{name}"].value for name in self.names]
        self.names += ["moment.x", "moment.y"]
        self._outputs = vehicle.function(column([*outputs, vehicle.loads[0].torque[:2]]))
        rate = vehicle.ideal(vehicle.states["rotors.a.lagging_inflow"].derivative)
        self._rate = Evaluator([vehicle.x.symbols, vehicle.u.symbols], rate)

    def __call__(
        self, speed: float, climb: float = 0.0, edgewise: float = 0.0, **states: float
    ) -> dict[str, float]:
        """The rotor moves forward at `edgewise`. `states` are pitches, or rates such as `x`."""
        state = {"attitude.w": 1, "velocity.north": edgewise, "velocity.down": -climb}
        state |= {
            f"rotors.a.{n}" if n in self.PITCHES else f"rate.{n}": v for n, v in states.items()
        }
        x = self.vehicle.x.pack(state | {"rotors.a.speed": speed})
        u, index = np.zeros(len(self.vehicle.u)), self.vehicle.x.index("rotors.a.lagging_inflow")

        def rate(induced: float) -> float:
            x[index] = induced
            return self._rate(x, u).item()

        x[index] = brentq(rate, -200, 200, xtol=1e-12)
        return dict(zip(self.names, self._outputs(x, u).elements(), strict=True))

    def pitched_for(self, name: str, value: float, about: float, *flow: float) -> dict[str, float]:
        """The loads at the least collective above `about` that gives a load, or the nearest."""
        pitches = about + np.radians(np.arange(0, 26, 0.5))
        reached = np.array([self(*flow, collective=pitch)[name] for pitch in pitches])
        rising = slice(int(reached[: reached.argmax() + 1].argmin()), int(reached.argmax()) + 1)
        pitch = float(np.interp(value, reached[rising], pitches[rising]))
        return self(*flow, collective=pitch) | {"collective": pitch}


def rows(name: str) -> Array:
    return np.loadtxt(DATA / name, skiprows=1, delimiter="," if name.endswith("csv") else None)


def rms(errors: Array) -> float:
    return float(np.sqrt(np.mean(np.square(errors))))


def propeller_errors(name: str, keys: Mapping[str, Any] | None = None) -> Array:
    """For each row of UIUC's sweeps, and at rest: the errors of C_T and C_P over those at rest."""
    tunnel = Tunnel(keys or {"geometry": str(DATA / "propellers" / f"{name}-PERF.PE0")})
    diameter, (static, *sweeps) = int(name[:2]) * 0.0254, UIUC[name]
    at_rest = rows(f"propellers/{static}.txt")
    scale = [np.interp(5000, at_rest[:, 0], at_rest[:, k]) for k in (1, 2)]
    points = [(5000, 0, *scale)]
    for sweep in sweeps:
        points += [
            (int(sweep[-4:]), *r[:3]) for r in np.unique(rows(f"propellers/{sweep}.txt"), axis=0)
        ]
    errors = []
    for rpm, advance, *measured in points:
        n = rpm / 60
        loads = tunnel(math.tau * n, advance * n * diameter)
        ours = np.array([loads["thrust"], math.tau * loads["torque"] / diameter])
        errors.append((ours / (DENSITY * n**2 * diameter**4) - measured) / scale)
    return np.array(errors)


def xv15(**keys: Any) -> Tunnel:
    blades = {"geometry": str(DATA / "xv15" / "blade.csv"), "blades": 3, "diameter": "25 ft"}
    servos = dict.fromkeys(Tunnel.PITCHES, SERVO)
    return Tunnel(blades | {"inertia": "307.5 slug*ft^2"}, **servos, **keys)


def _thrust_scale(tip_speed: float) -> float:
    return DENSITY * math.pi * XV15_RADIUS**2 * tip_speed**2 * XV15_SOLIDITY


def hover_errors() -> tuple[Array, Array]:
    """C_T/σ, and the error of the figure of merit at that thrust."""
    tunnel, measured, errors = xv15(), rows("xv15/hover.csv"), []
    for _, mach, _, loading, merit in measured:
        speed, thrust = (
            mach * SPEED_OF_SOUND / XV15_RADIUS,
            loading * _thrust_scale(mach * SPEED_OF_SOUND),
        )
        loads = tunnel.pitched_for("thrust", thrust, math.radians(-3), speed)
        ideal = loads["thrust"] ** 1.5 / math.sqrt(DENSITY * math.tau * XV15_RADIUS**2)
        errors.append(ideal / (loads["torque"] * speed) - merit)
    return measured[:, 3], np.array(errors)


def cruise_errors() -> Array:
    """The error of the propulsive efficiency, at the measured power."""
    tunnel, errors, diameter = xv15(), [], 2 * XV15_RADIUS
    for _, tip_speed, advance, power, efficiency in rows("xv15/airplane.csv"):
        n = tip_speed * FOOT / (math.pi * diameter)
        torque, flow = (
            power * DENSITY * n**2 * diameter**5 / math.tau,
            (math.tau * n, advance * n * diameter),
        )
        loads = tunnel.pitched_for(
            "torque", torque, math.atan(advance / (0.75 * math.pi)) - 0.1, *flow
        )
        errors.append(loads["thrust"] * flow[1] / (loads["torque"] * flow[0]) - efficiency)
    return np.array(errors)


def edgewise_errors() -> Array:
    """The error of C_Q/σ at C_T/σ = 0.075, with the cyclic pitch set for no flapping."""
    tunnel, tip_speed, errors = xv15(hub={}), 0.691 * SPEED_OF_SOUND, []
    scale = _thrust_scale(tip_speed)

    def loads(pitches: Array, shaft: float, airspeed: float) -> dict[str, float]:
        flow = -airspeed * math.sin(shaft), airspeed * math.cos(shaft)
        return tunnel(
            tip_speed / XV15_RADIUS, *flow, **dict(zip(Tunnel.PITCHES, pitches, strict=True))
        )

    def untrimmed(pitches: Array, *flow: float) -> list[float]:
        found = loads(pitches, *flow)
        return [found["thrust"] / scale - 0.075, found["flapping.forward"], found["flapping.right"]]

    for shaft, advance, torque in rows("xv15/edgewise.csv"):
        flow = math.radians(shaft), advance * tip_speed
        trimmed = loads(fsolve(untrimmed, [0.1, 0, 0], flow), *flow)
        errors.append(trimmed["torque"] / (scale * XV15_RADIUS) - torque)
    return np.array(errors)


def descent_errors() -> Array:
    """The relative error of the induced velocity, for Castles and Gray's rotor at their thrust."""
    radius, errors = 3 * FOOT, []
    with tempfile.TemporaryDirectory() as folder:
        chord = 0.05 * math.pi / 3
        (file := Path(folder, "blade.csv")).write_text(
            f"r/R,c/R,twist\n0.15,{chord},0\n1,{chord},0"
        )
        blades = {"geometry": str(file), "blades": 3, "diameter": "6 ft", "airfoil": "naca0015"}
        tunnel = Tunnel(blades, collective=SERVO)
    for _, loading, rpm, _, descent, induced in rows("castles-gray/descent.csv"):
        speed = rpm * math.tau / 60
        hover = speed * radius * math.sqrt(loading / 2)
        thrust = DENSITY * math.tau * radius**2 * hover**2
        loads = tunnel.pitched_for("thrust", thrust, math.radians(-6), speed, -descent * hover)
        errors.append(loads["induced_velocity"] / hover / induced - 1)
    return np.array(errors)


def figures() -> dict[str, str]:
    """The rows of the table in docs/validation.md."""
    found = {"Descent, induced velocity, mean error": f"{np.abs(descent_errors()).mean():.1%}"}
    for name in UIUC:
        worst = np.abs(propeller_errors(name)).max(axis=0)
        found[f"APC {name}, C_T and C_P, greatest error"] = "{:.1%} and {:.1%}".format(*worst)
    return found | {
        "XV-15 in hover, figure of merit, RMS": f"{rms(hover_errors()[1]):.3f}",
        "XV-15 in cruise, efficiency, RMS": f"{rms(cruise_errors()):.3f}",
        "XV-15 edgewise, C_Q/σ, RMS": f"{rms(edgewise_errors()):.5f}",
    }


if __name__ == "__main__":
    for row in figures().items():
        print("| {} | {} |".format(*row))
