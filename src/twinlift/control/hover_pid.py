"""FlapSim's hover controller (Mingshan He). The equations are in docs/flapper-control.md."""

from operator import attrgetter
from typing import Annotated, Literal

import casadi as ca
import numpy as np

from twinlift.assembly import CommandRole
from twinlift.control.beat_regulator import tilt_and_nose
from twinlift.control.envelope import Limit
from twinlift.control.gains import AngleLimit
from twinlift.control.law import Law
from twinlift.control.once_a_beat import WingbeatController, WingbeatLaw, heading_matrix
from twinlift.errors import InputError
from twinlift.kernel import Expr, column
from twinlift.kernel.curves import clamp
from twinlift.plant.beat_model import BeatModel
from twinlift.plant.equilibrium import Flying
from twinlift.plant.vehicle import Vehicle
from twinlift.schema import EULER, NED, XYZ, Pair, Quantity, Range, Table, key

_Gain = Annotated[float | None, Quantity(at_least=0)]
_ROLES = (CommandRole.FREQUENCY, CommandRole.GIMBAL_ROLL, CommandRole.GIMBAL_PITCH)


class HeightGains(Table):
    p: _Gain = key("Proportional gain, in Hz per metre of height error", None)
    i: _Gain = key("Integral gain, in Hz per metre-second", None)
    d: _Gain = key("Derivative gain, in Hz per m/s of sink rate", None)
    integral_limit: _Gain = key("Limit on the integral of the height error, in metre-seconds", None)


class TiltGains(Table):
    p: _Gain = key("Proportional gain, in radians of tilt per metre", None)
    d: _Gain = key("Derivative gain, in radians of tilt per m/s", None)
    tilt_limit: AngleLimit = key("Limit on the roll and pitch setpoints", None)


class GimbalGains(Table):
    p: _Gain = key("Proportional gain, in radians of gimbal per radian of tilt error", None)
    d: _Gain = key("Derivative gain, in radians of gimbal per rad/s", None)
    gimbal_limit: AngleLimit = key("Limit on the roll and pitch commands of the gimbal", None)


class HoverPid(WingbeatController):
    """FlapSim's hover loops, run once a wingbeat. A gain left out follows from the vehicle."""

    kind: Literal["hover-pid"] = "hover-pid"
    hover_frequency: Annotated[float | None, Quantity("Hz", above=0)] = key(
        "Wingbeat frequency at zero height error; by default, that of the trim", None
    )
    frequency_range: Annotated[Pair | None, Range("Hz", above=0)] = key(
        "Limits on the frequency command; by default, those of the vehicle", None
    )
    height: HeightGains = key("Gains from height to frequency", HeightGains.model_construct())
    position: TiltGains = key("Gains from position to tilt", TiltGains.model_construct())
    attitude: GimbalGains = key("Gains from tilt to gimbal", GimbalGains.model_construct())

    def design(self, law: Law, vehicle: Vehicle, hover: Flying) -> None:
        if not all(map(vehicle.commands_with, _ROLES)):
            cause = "hover-pid needs a wingbeat and the commands gimbal.roll and gimbal.pitch"
            raise InputError(f"{cause}. wingbeat-lqr flies any flapper", "control.kind")
        frequency, *gimbals = vehicle.commands_with(*_ROLES)
        model = self.hover_model(vehicle)
        beat, k = WingbeatLaw(law, vehicle, model), self._gains(law, model)
        position, setpoint = law.measure("position", NED), law.wanted("position", NED)
        law.signal("wanted.position", "m", setpoint, NED)
        law.signal("wanted.velocity", "m/s", law.wanted("velocity", NED), NED)
        error = beat.mean("error", setpoint - position, NED, "m")
        error_rate = law.wanted("velocity", NED) - law.measure("velocity", NED)
        error_rate = beat.mean("velocity_error", error_rate, NED, "m/s")
        tilt, nose = tilt_and_nose(law.measure("attitude", "wxyz"), np.array([1.0, 0, 0, 0]))
        tilt = beat.mean("tilt", tilt, EULER[:2])
        R = heading_matrix(beat.mean("nose", nose, NED[:2]))
        rate = beat.mean("rate", law.measure("rate", XYZ[:2]), XYZ[:2], "rad/s")

        previous, limit = beat.state("integral", 0, unit="m*s"), k["height.integral_limit"]
        integral = beat.update(previous, clamp(previous - beat.duration * error[2], -limit, limit))
        climb = k["height.i"] * integral - k["height.p"] * error[2] - k["height.d"] * error_rate[2]

        proportional = law.wanted("holds_position") * k["position.p"] * error
        forward, right, _ = ca.vertsplit(R.T @ (proportional + k["position.d"] * error_rate))
        limit = k["position.tilt_limit"]
        law.envelope.holds_heading = False
        law.envelope.leans = [Limit("control.position.tilt_limit", 2**0.5 * limit)]  # Both axes.
        tilt_setpoint = clamp(ca.vertcat(right, -forward), -limit, limit)
        attitude_mode, angles = law.wanted("holds_attitude"), law.wanted("attitude", EULER[:2])
        tilt_setpoint = ca.if_else(attitude_mode, angles, tilt_setpoint)
        gimbal = k["attitude.p"] * (tilt_setpoint - tilt) - k["attitude.d"] * rate

        start = {**model.trim.commands, frequency: k["hover_frequency"]}
        wanted = start | {frequency: start[frequency] + climb}
        low, high = (vehicle.u.unpack(end) for end in vehicle.limits)
        if self.frequency_range:
            low[frequency], high[frequency] = self.frequency_range
        for name, angle in zip(gimbals, ca.vertsplit(gimbal), strict=True):
            wanted[name] += angle
            low[name] = ca.fmax(low[name], -k["attitude.gimbal_limit"])
            high[name] = ca.fmin(high[name], k["attitude.gimbal_limit"])
        held = beat.commands("held", list(start.values()))
        beat.finish(held, column(wanted.values()), (column(low.values()), column(high.values())))

    def _gains(self, law: Law, model: BeatModel) -> dict[str, Expr]:
        """The gains by key. The defaults scale with the vehicle's authority and response time."""
        u, (frequency, *gimbals) = model.vehicle.u, model.vehicle.commands_with(*_ROLES)
        lift = model.authority[0, u.index(frequency)]
        moment = np.mean([model.authority[1 + i, u.index(name)] for i, name in enumerate(gimbals)])
        # A weak gimbal slows every loop: it is never turned by more than the tilt error.
        bandwidth = min(1 / model.response_time, abs(moment / 0.18) ** 0.5)
        gravity, pole = float(model.vehicle.gravity), 0.1 * bandwidth
        stiffness = 0.18 * bandwidth**2
        headroom = min(model.headroom[u.index(name)] for name in gimbals)
        # Forward speed pitches a flapper nose up, which already damps the position loop.
        pitching, speed = model.states.index("rate.y"), model.states.index("velocity.north")
        braking = gravity * model.A[pitching, speed] / model.period / stiffness
        defaults = {
            "hover_frequency": (model.trim.commands[frequency], "Hz"),
            # The height loop has a triple pole.
            "height.p": (3 * pole**2 / lift, "Hz/m"),
            "height.i": (pole**3 / lift, "Hz/(m*s)"),
            "height.d": (3 * pole / lift, "Hz*s/m"),
            "height.integral_limit": (0.3 * gravity / pole**3, "m*s"),
            "position.p": (0.01 * bandwidth**2 / gravity, "rad/m"),
            "position.d": (max(0.015 * bandwidth, 0.12 * bandwidth - braking) / gravity, "rad*s/m"),
            "position.tilt_limit": (min(0.5, 0.75 * headroom * moment / stiffness), "rad"),
            "attitude.p": (stiffness / moment, ""),
            "attitude.d": (0.3 * bandwidth / moment, "s"),
            "attitude.gimbal_limit": (np.pi, "rad"),
        }
        gains = {}
        for name, (default, unit) in defaults.items():
            given = attrgetter(name)(self)
            gains[name] = law.gain(name, default if given is None else given, unit)
        return gains
