"""FlapSim's hover controller (Mingshan He): frequency holds the height, and a gimbal the rest."""

from operator import attrgetter
from typing import Annotated, Literal

import casadi as ca
import numpy as np

from twinlift.assembly.assembly import EULER, NED, XYZ
from twinlift.control.beat_regulator import lean_and_nose
from twinlift.control.law import Law
from twinlift.control.once_a_beat import BeatController, OnceABeat, turned_to
from twinlift.errors import InputError
from twinlift.kernel import Expr, column
from twinlift.mechanics.rotation import clamp
from twinlift.parts.averaged import FREQUENCY, GIMBAL
from twinlift.plant.beat_model import BeatModel
from twinlift.plant.equilibrium import Flying
from twinlift.plant.vehicle import Vehicle
from twinlift.schema import Pair, Quantity, Range, Table, key

_Gain = Annotated[float | None, Quantity(at_least=0)]
_Limit = Annotated[float | None, Quantity("rad", above=0)]


class Height(Table):
    p: _Gain = key("Hz for each metre too low", None)
    i: _Gain = key("Hz for each metre-second", None)
    d: _Gain = key("Hz for each m/s of sink", None)
    integral_limit: _Gain = key("In metre-seconds, either way", None)


class Position(Table):
    p: _Gain = key("Radians of tilt for each metre", None)
    d: _Gain = key("Radians of tilt for each m/s", None)
    tilt_limit: _Limit = key("Of the wanted roll and pitch", None)


class Attitude(Table):
    p: _Gain = key("Radians of gimbal for each radian of tilt error", None)
    d: _Gain = key("Radians of gimbal for each rad/s", None)
    gimbal_limit: _Limit = key("Of both gimbal commands", None)


class HoverPid(BeatController):
    """FlapSim's hover loops, run once a wingbeat. A gain left out follows from the vehicle."""

    kind: Literal["hover-pid"] = "hover-pid"
    hover_frequency: Annotated[float | None, Quantity("Hz", above=0)] = key(
        "Commanded when there is no error; by default, the trim's", None
    )
    frequency_range: Annotated[Pair | None, Range("Hz", above=0)] = key(
        "Of the frequency command; by default, the vehicle's", None
    )
    height: Height = key("From height to frequency", Height.model_construct())
    position: Position = key("From position to the wanted tilt", Position.model_construct())
    attitude: Attitude = key("From tilt to the gimbal", Attitude.model_construct())

    def design(self, law: Law, vehicle: Vehicle, hover: Flying) -> None:
        if missing := [name for name in (FREQUENCY, *GIMBAL) if name not in vehicle.commands]:
            cause = f"hover-pid needs the command {missing[0]}. wingbeat-lqr flies any flapper"
            raise InputError(cause, "control.kind")
        model = self.hover_model(vehicle)
        beat, k = OnceABeat(law, vehicle, model), self._gains(law, model)
        here, asked = law.measure("position", NED), law.wanted("position", NED)
        law.signal("wanted.position", "m", asked, NED)
        law.signal("wanted.velocity", "m/s", law.wanted("velocity", NED), NED)
        error = beat.mean("error", asked - here, NED, "m")
        slip = law.wanted("velocity", NED) - law.measure("velocity", NED)
        slip = beat.mean("slip", slip, NED, "m/s")
        lean, nose = lean_and_nose(law.measure("attitude", "wxyz"), np.array([1.0, 0, 0, 0]))
        lean, R = beat.mean("lean", lean, EULER[:2]), turned_to(beat.mean("nose", nose, NED[:2]))
        rate = beat.mean("rate", law.measure("rate", XYZ[:2]), XYZ[:2], "rad/s")

        kept, most = beat.state("integral", 0, unit="m*s"), k["height.integral_limit"]
        integral = beat.update(kept, clamp(kept - beat.duration * error[2], -most, most))
        climb = k["height.i"] * integral - k["height.p"] * error[2] - k["height.d"] * slip[2]

        push = law.wanted("holds_position") * k["position.p"] * error + k["position.d"] * slip
        forward, right, _ = ca.vertsplit(R.T @ push)
        most = k["position.tilt_limit"]
        tilt = clamp(ca.vertcat(right, -forward), -most, most)
        tilt = ca.if_else(law.wanted("holds_attitude"), law.wanted("attitude", EULER[:2]), tilt)
        gimbal = k["attitude.p"] * (tilt - lean) - k["attitude.d"] * rate

        start = {**model.trim.commands, FREQUENCY: k["hover_frequency"]}
        wanted = start | {FREQUENCY: start[FREQUENCY] + climb}
        low, high = (vehicle.u.unpack(end) for end in vehicle.limits)
        if self.frequency_range:
            low[FREQUENCY], high[FREQUENCY] = self.frequency_range
        for name, angle in zip(GIMBAL, ca.vertsplit(gimbal), strict=True):
            wanted[name] += angle
            low[name] = ca.fmax(low[name], -k["attitude.gimbal_limit"])
            high[name] = ca.fmin(high[name], k["attitude.gimbal_limit"])
        held = beat.commands("held", list(start.values()))
        beat.finish(held, column(wanted.values()), (column(low.values()), column(high.values())))

    def _gains(self, law: Law, model: BeatModel) -> dict[str, Expr]:
        """By their keys. The defaults scale with the vehicle's authority and response time."""
        u = model.vehicle.u
        lift = model.authority[0, u.index(FREQUENCY)]
        turn = np.mean([model.authority[1 + i, u.index(name)] for i, name in enumerate(GIMBAL)])
        # A weak gimbal slows every loop: it is never turned by more than the tilt error.
        quick = min(1 / model.response_time, abs(turn / 0.18) ** 0.5)
        gravity, slow = float(model.vehicle.gravity), 0.1 * quick
        stiffness, room = 0.18 * quick**2, min(model.room[u.index(name)] for name in GIMBAL)
        # Airspeed tips a flapper back, which brakes it as the position loop's damping would.
        pitching, speed = model.states.index("rate.y"), model.states.index("velocity.north")
        braking = gravity * model.A[pitching, speed] / model.period / stiffness
        defaults = {
            "hover_frequency": (model.trim.commands[FREQUENCY], "Hz"),
            # Three poles at `slow`.
            "height.p": (3 * slow**2 / lift, "Hz/m"),
            "height.i": (slow**3 / lift, "Hz/(m*s)"),
            "height.d": (3 * slow / lift, "Hz*s/m"),
            "height.integral_limit": (0.3 * gravity / slow**3, "m*s"),
            "position.p": (0.01 * quick**2 / gravity, "rad/m"),
            "position.d": (max(0.015 * quick, 0.12 * quick - braking) / gravity, "rad*s/m"),
            "position.tilt_limit": (min(0.5, 0.75 * room * turn / stiffness), "rad"),
            "attitude.p": (stiffness / turn, ""),
            "attitude.d": (0.3 * quick / turn, "s"),
            "attitude.gimbal_limit": (np.pi, "rad"),
        }
        gains = {}
        for name, (default, unit) in defaults.items():
            given = attrgetter(name)(self)
            gains[name] = law.gain(name, default if given is None else given, unit)
        return gains
