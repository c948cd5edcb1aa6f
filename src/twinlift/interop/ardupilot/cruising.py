"""The parameters that only a QuadPlane has: surfaces, airspeeds, gains on the wing, conversion."""

import math
from statistics import mode

import numpy as np

from twinlift.aero.atmosphere import SEA_LEVEL_DENSITY
from twinlift.interop.ardupilot import attitude
from twinlift.interop.ardupilot.hovering import add_servo
from twinlift.interop.ardupilot.layout import Layout
from twinlift.interop.ardupilot.outputs import Function
from twinlift.interop.ardupilot.parameters import ParameterSet
from twinlift.interop.ardupilot.response import FREQUENCIES, PITCH, ROLL
from twinlift.interop.ardupilot.thrust_curve import ThrustCurve
from twinlift.interop.ardupilot.wing import CRUISE, SLOWEST, Wing
from twinlift.plant.equilibrium import Equilibrium
from twinlift.scenario.mission.plan_file import file_of
from twinlift.scenario.scenario import Scenario

_MIXING_GAIN = 0.5
_ELEVONS = {Function.ELEVON_LEFT: -_MIXING_GAIN, Function.ELEVON_RIGHT: _MIXING_GAIN}
_MIXED = (*_ELEVONS, Function.VTAIL_LEFT, Function.VTAIL_RIGHT)
_SHARES = {
    ROLL: {Function.AILERON: 1, **_ELEVONS},
    PITCH: {Function.ELEVATOR: 1, **dict.fromkeys(_MIXED, _MIXING_GAIN)},
}
"""How far each function moves at a full output on an axis."""
_FULL_OUTPUT = math.radians(45)
_GAIN_MARGIN = 4.0
_LEAST_CRUISE = 1.45
"""In stall speeds. At a fixed throttle, a climb or a turn is paid for with airspeed."""
_LEAST_TILT_MAX = 20


def add_wing(parameters: ParameterSet, layout: Layout, curve: ThrustCurve, speed: float) -> None:
    """`speed` is the true airspeed of the cruise."""
    wing = layout.wing
    assert wing
    travels = _add_surfaces(parameters, layout, wing)
    _add_airspeeds(parameters, layout, wing, speed)
    _add_throttle(parameters, layout, wing, curve, speed)
    _add_gains(parameters, layout, wing, travels)
    _add_conversion(parameters, layout, wing)


def cruise_speed(wing: Wing, scenario: Scenario) -> float:
    """The airspeed that the scenario asks for most often, within what the wing can hold."""
    asked: list[float | None] = []
    for leg in scenario.mission:
        asked += [part.airspeed for part in (leg.route, leg.loiter, leg.cruise, leg.plan) if part]
        if leg.plan and not leg.plan.airspeed:
            asked.append(file_of(leg.plan.file).cruise_speed)
    speeds = [speed for speed in asked if speed and speed > wing.stall_speed]
    speed = mode(speeds) if speeds else scenario.guidance.airspeed or wing.cruise_speed
    return min(max(speed, _LEAST_CRUISE * wing.stall_speed), wing.top_speed)


def throttle_of(trim: Equilibrium, layout: Layout, curve: ThrustCurve) -> float:
    """In percent."""
    return 100 * curve.share(float(layout.motor_pulses(trim.commands).mean()))


def tilt_in_hover(layout: Layout, curve: ThrustCurve, speed: float) -> float:
    """ArduPlane takes a bicopter's hover throttle for a forward one, and tilts the rotors by it."""
    assert layout.wing
    cruise = throttle_of(layout.wing.level_trim(speed), layout, curve)
    excess = throttle_of(layout.hover.trim, layout, curve) - cruise
    return math.radians(_LEAST_TILT_MAX) * min(max(excess / 50, 0), 1)


def _add_surfaces(parameters: ParameterSet, layout: Layout, wing: Wing) -> dict[str, float]:
    """Returns the mean change of each surface's command at a full output."""
    parameters.section, travels = "Control surfaces", {}
    for output in layout.outputs[4:]:
        command = layout.vehicle.commands[output.command]
        low, high = (float(command.low), float(command.high))[:: output.direction]
        values = low, wing.cruise.trim.commands[output.command], high
        add_servo(parameters, layout, output, values, "Its range, and the trim in cruise")
        travels[output.command] = (high - low) / 2
    parameters.add("MIXING_GAIN", _MIXING_GAIN, "Elevons and V-tails never saturate at this")
    return travels


def _add_airspeeds(parameters: ParameterSet, layout: Layout, wing: Wing, speed: float) -> None:
    parameters.section, add = "Airspeeds and turns", parameters.add
    equivalent = math.sqrt(wing.cruise.density / SEA_LEVEL_DENSITY)
    stall, gravity = equivalent * wing.stall_speed, float(layout.vehicle.gravity)
    add("AIRSPEED_STALL", stall, "From the greatest lift of the airframe", (5, 75))
    add("AIRSPEED_MIN", round(SLOWEST * stall), f"{SLOWEST} stall speeds", (5, 100))
    source = f"The scenario's airspeed, or else {CRUISE} stall speeds"
    cruise = add("AIRSPEED_CRUISE", equivalent * speed, source, (5, 100))
    top = math.ceil(equivalent * wing.top_speed)
    add("AIRSPEED_MAX", top, "The fastest trim that was found with throttle to spare", (5, 100))
    source = "The airspeed at which the gains on the wing were chosen"
    add("SCALING_SPEED", equivalent * wing.cruise_speed, source, (0, 50))
    load = 0.75 * (cruise / stall) ** 2
    bank = min(math.acos(1 / max(load, 1.1)), math.radians(40))
    add("ROLL_LIMIT_DEG", round(math.degrees(bank)), "Up to 40, at 3/4 of the greatest lift")
    radius = (cruise / equivalent) ** 2 / (gravity * math.tan(bank))
    source = f"From the tightest turn in cruise, which has a radius of {radius:.0f} m"
    add("WP_RADIUS", round(1.5 * radius), source)
    add("WP_LOITER_RAD", round(2 * radius), source)
    add("NAVL1_PERIOD", max(round(math.tau * radius / cruise), 10), source, (1, 60))


def _add_throttle(
    parameters: ParameterSet, layout: Layout, wing: Wing, curve: ThrustCurve, speed: float
) -> None:
    """On the wing, this frame's idle hover mixer overwrites the forward throttle with zero.

    Only `THR_MIN` is applied after that, so it must be the throttle of the cruise.
    """
    parameters.section, add = "Throttle and height on the wing", parameters.add
    cruise = math.ceil(throttle_of(wing.level_trim(speed), layout, curve))
    source = f"The level trim at {speed:.3g} m/s"
    add("TRIM_THROTTLE", cruise, source)
    add("THR_MIN", cruise, f"{source}. With this frame, ArduPlane gives no other on the wing")
    add("THR_MAX", 100, "It counts only for the nose-down pitch of a conversion")
    add("TECS_SPDWEIGHT", 0.0, "The pitch holds the height, since the throttle cannot")
    slow, rate = SLOWEST * wing.stall_speed, 0.05 * speed
    if (level := wing.trim(slow)) and (climbing := wing.trim(slow, rate)):
        least, more = (throttle_of(trim, layout, curve) for trim in (level, climbing))
        rate *= 0.8 * (cruise - least) / (more - least)
    source = "Most of the climb that this throttle gives at the least airspeed"
    add("TECS_CLMB_MAX", max(rate, 0.02 * speed), source, (0.1, 20))
    sink = wing.deceleration * wing.cruise_speed / float(layout.vehicle.gravity)
    add("TECS_SINK_MIN", sink, "The glide that the drag in cruise gives", (0.1, 10))
    add("TECS_SINK_MAX", sink, "The glide that the drag in cruise gives", (0.1, 20))
    if "Q_M_BAT_VOLT_MAX" in parameters.entries:
        voltage = wing.cruise.trim.state["battery.voltage"]
        source = "The throttle rises as the battery's voltage falls from that of the trim in cruise"
        add("FWD_BAT_VOLT_MAX", voltage, source, (6, 35))
        add("FWD_BAT_VOLT_MIN", 0.8 * parameters["FWD_BAT_VOLT_MAX"], source, (6, 35))
    parameters.warnings.append(
        f"with this frame, ArduPlane keeps one throttle on the wing. It is set for {speed:.3g} m/s "
        "in level flight, whatever airspeed a mission or a stick asks for"
    )


def _add_gains(
    parameters: ParameterSet, layout: Layout, wing: Wing, travels: dict[str, float]
) -> None:
    parameters.section, add = "Attitude on the wing", parameters.add
    for axis, name in ((ROLL, "RLL"), (PITCH, "PTCH")):
        mix = {
            output.command: share * travels[output.command] / _FULL_OUTPUT
            for output in layout.outputs
            if (share := _SHARES[axis].get(output.function))
        }
        plant = wing.cruise.rate(axis, mix, on_wing=True)
        steady = max(float(np.interp(2.0, FREQUENCIES, (1 / plant).real)), 0.0)
        source = "The deflection that holds a unit of rate in cruise"
        add(f"{name}_RATE_FF", steady, source, (0, 3))
        add(f"{name}_RATE_I", max(steady, 0.1), source, (0.01, 0.6))
        loop = plant * attitude.sensing(parameters["INS_GYRO_FILTER"])
        source = f"For a gain margin of {_GAIN_MARGIN:g} in cruise"
        p = add(f"{name}_RATE_P", attitude.gain_at_margin(loop, _GAIN_MARGIN), source, (0.08, 0.35))
        add(f"{name}_RATE_D", 0.001, "The least, since the air damps the rate")
        if p > 2 * attitude.gain_at_margin(loop, _GAIN_MARGIN):
            warning = f"even the least {name}_RATE_P may oscillate. Give the surfaces less travel"
            parameters.warnings.append(warning)


def _add_conversion(parameters: ParameterSet, layout: Layout, wing: Wing) -> None:
    parameters.section, add = "Conversion", parameters.add
    commands = [layout.vehicle.commands[tilt.command] for tilt in layout.tilts]
    fastest = math.degrees(min(float(command.max_rate or math.inf) for command in commands))
    source = "Slow enough to leave the servos most of their speed for pitch and yaw"
    add("Q_TILT_RATE_UP", round(min(fastest / 2, 60)), source, (10, 300))
    add("Q_TILT_RATE_DN", round(min(fastest / 4, 20)), source, (10, 300))
    source = "The least. With this frame the tilt follows the hover throttle, also in hover"
    add("Q_TILT_MAX", _LEAST_TILT_MAX, source)
    add("Q_TRANSITION_MS", 30_000, "The most, so that the thrust stays until the rotors are level")
    pitch = math.degrees(layout.hover.trim.attitude["pitch"])
    add("Q_TRIM_PITCH", round(pitch, 2) + 0.0, "The pitch of the trim in hover", (-10, 10))
    source = (
        "At low speed a bicopter must lean to accelerate. Together these lean it by 5 to 11 deg"
    )
    pitch = min(pitch, math.degrees(wing.cruise.trim.attitude["pitch"]))
    add("PTCH_TRIM_DEG", round(pitch - 3, 2), source, (-45, 45))
    add("KFF_THR2PTCH", -5.0, source)
    add("Q_TRAN_PIT_MAX", 3, source)
    add("Q_ASSIST_SPEED", parameters["AIRSPEED_STALL"], "The rotors help below the stall speed")
    source = "About half of what the drag in cruise gives, as that falls with the speed"
    add("Q_TRANS_DECEL", max(0.55 * wing.deceleration, 0.5), source, (0.2, 5))
    source = "It turns into the wind early: in air from behind, a tail can overpower the rotors"
    add("Q_WVANE_ENABLE", 1, source)
    add("Q_WVANE_GAIN", 3.0, source)
    add("Q_WVANE_ANG_MIN", 0.0, source)
    add("Q_PILOT_SPD_UP", parameters["WPNAV_SPEED_UP"] / 100, "As on a mission", (0.5, 5))
    add("Q_PILOT_ACCEL_Z", parameters["WPNAV_ACCEL_Z"] / 100, "As on a mission", (0.5, 5))
