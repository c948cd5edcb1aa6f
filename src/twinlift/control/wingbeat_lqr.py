"""Fly any flapper, with a regulator that is synthesised from its own hover.

The regulator follows a target that moves at a commanded velocity and rate of turn. Steady wind, or
an error in the model, leaves the vehicle a steady distance from that target. A slower loop moves
the target until the vehicle is on its path, which is the integral action. The distance tells the
wind, and so the slower loop never asks for more airspeed than the vehicle has.
"""

from dataclasses import replace
from typing import Annotated, Literal

import casadi as ca
import numpy as np

from twinlift.assembly.assembly import NED, XYZ
from twinlift.control.beat_regulator import (
    HEADING,
    PLACE,
    READINGS,
    TILT,
    VELOCITY,
    Regulator,
    lean_and_nose,
    measured_model,
)
from twinlift.control.law import Controller, Law
from twinlift.control.once_a_beat import OnceABeat, hover_model, response_time
from twinlift.control.reference import shaped, shortened
from twinlift.kernel import Array, Expr, column
from twinlift.mechanics.rotation import clamp
from twinlift.plant.beat_model import RIGID, BeatModel
from twinlift.plant.equilibrium import Flying
from twinlift.plant.vehicle import Vehicle
from twinlift.schema import Frequency, Quantity, Table, key

_STEADY_SHARE = 0.75
"""Of each command's room, for steady flight. The rest is kept to stay upright with."""
_MOST_TILT, _LEAST_TURN = 0.5, 0.2
"""In rad, where a linear model ends; in rad/s, the slowest turn that is worth steering with."""
_LEVEL, _NORTH_EAST = ("forward", "right", "down"), NED[:2]
P = {
    "w": 0.3,
    "tilt": 0.1,
    "pos": 1.0,
    "vel": 1.0,
    "rate": 1.0,
    "eff": 1.0,
    "outer": 0.25,
    "head": 2,
}


class Tolerances(Table):
    """Departures that cost the same. A smaller one is corrected harder."""

    position: Annotated[float | None, Quantity("m", above=0)] = key("Of position", None)
    velocity: Annotated[float | None, Quantity("m/s", above=0)] = key("Of velocity", None)
    tilt: Annotated[float | None, Quantity("rad", above=0)] = key("Of roll and pitch", None)
    heading: Annotated[float | None, Quantity("rad", above=0)] = key("Of heading", None)
    rate: Annotated[float | None, Quantity("rad/s", above=0)] = key("Of the body's rates", None)
    command: Annotated[float, Quantity(above=0)] = key(
        "Of each command, as a share of the way from its trim to its nearer limit", 1.0
    )

    def regulator(self, model: BeatModel, pace: float) -> Regulator:
        """The defaults describe one manoeuvre: a small tilt, made at this `pace` in rad/s."""
        gravity, tilt = float(model.vehicle.gravity), P["tilt"]
        sizes = [self.position or P["pos"] * gravity * tilt / pace**2] * 3
        sizes += [self.tilt or tilt] * 2 + [self.heading or P["head"] * tilt]
        sizes += [self.velocity or P["vel"] * gravity * tilt / pace] * 3
        sizes += [self.rate or P["rate"] * tilt * pace] * 3
        push = model.authority / (P["eff"] * tilt * np.array([[gravity], *[[pace**2]] * 3]))
        effort = push.T @ push + np.diag((self.command * model.room) ** -2.0)
        steering = Regulator(*measured_model(model), model.period, np.array(sizes), effort, True)
        if "yaw" in model.axes and _top(model, *steering.steady([HEADING])) > _LEAST_TURN:
            return steering
        return replace(steering, steers=False)


def _top(model: BeatModel, z: Array, u: Array) -> float:
    """The most of a steady motion that the commands and the linear model allow, any way round."""
    commands = np.linalg.norm(u, axis=1) / (_STEADY_SHARE * model.room)
    return float(1 / max(commands.max(), np.linalg.norm(z[TILT], 2) / _MOST_TILT, 1e-9))


class WingbeatLqr(Controller):
    """A regulator for any flapper, synthesised from its hover. It acts once a wingbeat."""

    kind: Literal["wingbeat-lqr"] = "wingbeat-lqr"
    rate: Frequency = key("How often it samples its sensors", 1000.0)
    bandwidth: Annotated[float | None, Quantity("Hz", above=0)] = key(
        "Sets the default tolerances; by default, from the wingbeat and the lags", None
    )
    tolerance: Tolerances = key("The regulator's weights", Tolerances.model_construct())
    max_speed: Annotated[float | None, Quantity("m/s", above=0)] = key(
        "Top airspeed; by default, where steady flight takes 3/4 of a command's room", None
    )
    max_acceleration: Annotated[float | None, Quantity("m/s^2", above=0)] = key(
        "Toward a setpoint that jumps; by default, from the commands' room", None
    )

    def design(self, law: Law, vehicle: Vehicle, hover: Flying) -> None:
        model = hover_model(vehicle, self)
        pace = (
            P["w"] / response_time(model) if self.bandwidth is None else 2 * np.pi * self.bandwidth
        )
        regulator = self.tolerance.regulator(model, pace)
        gravity, names = float(vehicle.gravity), list(vehicle.commands)
        trim = vehicle.u.pack(model.trim.commands)
        z_v, u_v = regulator.steady(PLACE)
        by_velocity = regulator.feed_forward(z_v, u_v)
        by_acceleration = regulator.feed_forward(*regulator.accelerating())
        top = min(_top(model, z_v[:, :2], u_v[:, :2]), 10 * gravity / pace)
        top = law.gain("max_speed", top if self.max_speed is None else self.max_speed, "m/s")
        brisk = min(0.15 * gravity, 0.3 * _top(model, 0 * z_v, by_acceleration))
        brisk = brisk if self.max_acceleration is None else self.max_acceleration
        brisk = law.gain("max_acceleration", brisk, "m/s^2")
        closing = law.gain("closing", P["outer"] * pace, "1/s")

        def gains(name: str, matrix: Array, columns: list[str], sizes: Array) -> Expr:
            out = ca.SX.zeros(*matrix.shape)
            for i, j in np.argwhere(np.abs(matrix * sizes) > 1e-4 * model.room[:, None]).tolist():
                out[i, j] = law.gain(f"{name}.{names[i]}.{columns[j]}", matrix[i, j])
            return out

        beat = OnceABeat(law, vehicle)
        T = beat.duration
        reference = shaped(law, 2 * closing, 0.9 * top, brisk)
        late = vehicle.sensor_delays.get("position.north", 0.0)
        gap = law.measure("position", NED) - reference.position + late * reference.velocity
        error = beat.mean("error", gap, NED, "m")
        v_ref = beat.mean("wanted.velocity", reference.velocity, NED, "m/s")
        a_ref = beat.mean("wanted.acceleration", reference.acceleration, NED, "m/s^2")
        lean, nose = lean_and_nose(law.measure("attitude", "wxyz"), model.attitude)
        lean, nose = (
            beat.mean("lean", lean, ("roll", "pitch")),
            beat.mean("nose", nose, _NORTH_EAST),
        )
        nose = nose / ca.sqrt(ca.sumsqr(nose) + 1e-12)
        R = ca.blockcat([[nose[0], -nose[1], 0], [nose[1], nose[0], 0], [0, 0, 1]])
        velocity = beat.mean("velocity", law.measure("velocity", NED), NED, "m/s")
        rate = beat.mean("rate", law.measure("rate", XYZ), XYZ, "rad/s")

        K = regulator.K
        offset = beat.state("target", 0, NED, "m")
        reach = 1 / (np.abs(K[:, PLACE]) / (2 * model.room[:, None])).max(axis=0)
        away = clamp(R.T @ (error - offset), -reach, reach)
        still = z_v.copy()
        still[VELOCITY] = 0
        by_wind = regulator.feed_forward(still, u_v)[:, :2] / model.room[:, None]
        W = np.linalg.lstsq(by_wind, K[:, :2] / model.room[:, None], rcond=1e-3)[0]
        wind = beat.state("wind", 0, _NORTH_EAST, "m/s")
        wind = beat.update(wind, wind + T * closing * (R[:2, :2] @ (W @ away[:2]) - wind))
        v = v_ref - closing * error
        v = column([wind + shortened(v[:2] - wind, top), clamp(v[2], -top, top)])
        beat.update(offset, error - R @ away + T * (v - v_ref))

        ages = (len(K.T) - RIGID) // len(names)
        past = [beat.commands(f"sent.{age}", trim) for age in range(ages)]
        for older, newer in zip(past[1:], past, strict=False):
            beat.update(older, newer)
        at_rest = np.array([model.means[f"rate.{c}"] for c in XYZ])
        z = column([away, lean, 0, R.T @ velocity, rate - at_rest, *(u - trim for u in past)])
        columns = READINGS + [f"sent.{age}.{name}" for age in range(ages) for name in names]
        u = trim - gains("feedback", K, columns, regulator._sizes[0]) @ z
        u += gains("velocity", by_velocity, list(_LEVEL), 1) @ (R.T @ v)
        u += gains("acceleration", by_acceleration, list(_LEVEL), 1) @ (R.T @ a_ref)
        beat.finish(past[0], u, vehicle.limits)
