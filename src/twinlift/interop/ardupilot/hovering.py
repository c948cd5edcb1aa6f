"""The parameters of hover, which ArduCopter and a QuadPlane share: motors, tilts, gains, limits."""

import math
from operator import itemgetter

from twinlift.control.guidance.limits import GuidanceSettings
from twinlift.errors import InputError
from twinlift.interop.ardupilot import attitude
from twinlift.interop.ardupilot.attitude import AxisGains
from twinlift.interop.ardupilot.layout import Layout
from twinlift.interop.ardupilot.outputs import Output
from twinlift.interop.ardupilot.parameters import ParameterSet
from twinlift.interop.ardupilot.response import PITCH, ROLL, YAW, through_air
from twinlift.interop.ardupilot.thrust_curve import HOVER_RANGE, ThrustCurve
from twinlift.plant.equilibrium import Equilibrium
from twinlift.plant.trim import equilibrium

_PULSES = (800, 2200)
_MOST_TRAVEL, _MOST_TRAVEL_WINGED, _LEAST_TRAVEL = map(math.radians, (45, 30, 3))
_TRAVEL_SHARES = (1.0, 0.75, 0.55, 0.4)
_AXES = (("RLL", "R", "Roll"), ("PIT", "P", "Pitch"), ("YAW", "Y", "Yaw"))
_CENTIDEGREES = 100 * math.degrees(1)
_SPEEDS = (5.0, 4.0, 3.0, 2.0)
_CLIMB_RATES, _LEAN_IN_CLIMB = (2.5, 2.0, 1.5, 1.0, 0.7), math.radians(4)
_NO_LEAN = 0.8
"""To keep its height, ArduPilot leans by at most acos(throttle / this), whatever the wind needs."""


def add_servo(
    parameters: ParameterSet, layout: Layout, output: Output, values: tuple[float, ...], source: str
) -> None:
    """`values` are those of the command at ArduPilot's least output, at its trim and its most."""
    servo, calibration = f"SERVO{layout.outputs.index(output) + 1}", output.calibration
    least, trim, most = (round(calibration.pulse(value)) for value in values)
    if not _PULSES[0] <= trim <= _PULSES[1]:
        cause = f"ArduPilot's pulses last from {_PULSES[0]} to {_PULSES[1]} µs"
        raise InputError(cause, f"{calibration.source}.pulses")
    name = output.function.name.replace("_", " ").lower()
    parameters.add(f"{servo}_FUNCTION", int(output.function), f"{output.command}, as the {name}")
    source += (
        f". The pulses are {f'from {calibration.source}' if calibration.source else 'ASSUMED'}"
    )
    parameters.add(f"{servo}_REVERSED", int(most < least), source)
    for suffix, pulse in zip(("MIN", "TRIM", "MAX"), sorted((least, trim, most)), strict=True):
        parameters.add(f"{servo}_{suffix}", pulse, source, _PULSES)


def add_motors(parameters: ParameterSet, layout: Layout, curve: ThrustCurve) -> None:
    parameters.section, add = "Motors", parameters.add
    for motor in layout.motors[::-1]:
        ends = [motor.calibration.value(pulse) for pulse in (curve.shortest, curve.longest)]
        add_servo(parameters, layout, motor, (ends[0], *ends), "From no thrust to the most")
    add("MOT_PWM_MIN", curve.shortest, "The pulses of no thrust and of the most", (0, 2000))
    add("MOT_PWM_MAX", curve.longest, "The pulses of no thrust and of the most", (0, 2000))
    add("MOT_SPIN_MIN", curve.spin_min, "Idle, at no more than a tenth of the thrust in hover")
    add("MOT_SPIN_ARM", round(curve.spin_min * 2 / 3, 3), "Two thirds of idle")
    add(
        "MOT_SPIN_MAX", curve.spin_max, "Where the thrust stops rising, or is five times the weight"
    )
    add("MOT_THST_EXPO", curve.expo, "Fitted to the static thrust against the pulse", (-1, 1))
    source = f"The trim in hover, at {curve.hover_pulse:.0f} us"
    add("MOT_THST_HOVER", curve.hover, source, HOVER_RANGE)
    voltage = layout.hover.trim.state.get("battery.voltage", 0.0) if layout.throttled else 0.0
    if 7.5 <= voltage <= 52:
        source = "The thrust falls with the battery's voltage, from that of the trim in hover"
        add("MOT_BAT_VOLT_MAX", voltage, source)
        add("MOT_BAT_VOLT_MIN", 0.8 * voltage, source)


def add_attitude(
    parameters: ParameterSet, layout: Layout, curve: ThrustCurve, offset: float
) -> list[AxisGains]:
    """`offset` is the forward tilt that the firmware adds by itself in hover."""
    hover, (left, right) = layout.hover, layout.motors
    cut_off = attitude.gyro_filter([hover.lag(o.command) for o in (*layout.motors, *layout.tilts)])
    mix = {
        left.command: curve.command_per_thrust(left) / 2,
        right.command: -curve.command_per_thrust(right) / 2,
    }
    travel, *tilting = _tilt_travel(layout, cut_off)
    gains = [attitude.design(hover, ROLL, mix, cut_off), *tilting]
    _add_tilts(parameters, layout, travel, offset)

    parameters.section, add = "Attitude in hover", parameters.add
    source = "Well above the bandwidth of the quickest actuator"
    add("INS_GYRO_FILTER", cut_off, source)
    for axis, ((name, letter, title), k) in enumerate(zip(_AXES, gains, strict=True)):
        source = (
            f"{title}: a full output gives {k.authority:.3g} rad/s^2, after {1e3 * k.lag:.0f} ms. "
            f"These gains leave the closed loop a sensitivity peak of {k.peak:.2g}"
        )
        add(f"ATC_ANG_{name}_P", k.angle_p, source)
        for term, value in zip("PID", (k.p, k.i, k.d), strict=True):
            add(f"ATC_RAT_{name}_{term}", value, source)
        source = "Half of the gyro's cut-off, as the gains assume"
        add(f"ATC_RAT_{name}_FLTD", cut_off / 2, source, (5, 50))
        add(f"ATC_RAT_{name}_FLTT", cut_off / 2, source, (5, 50))
        if axis == YAW:
            add("ATC_RAT_YAW_FLTE", 20, "Servos yaw a bicopter, so the error needs no slow filter")
        # Pitch and yaw share the servos.
        most = min(0.35 * k.authority, 0.5 * k.jerk / k.crossover) / (3 if axis == YAW else 1)
        source = "What the actuators can give, and take back again before the rate overshoots"
        limits = (1000, 72_000) if axis == YAW else (4000, 180_000)
        most = add(f"ATC_ACCEL_{letter}_MAX", round(most * _CENTIDEGREES), source, limits)
        rate = min(max(round(1.5 * most / 100 / k.angle_p), 20), 60 if axis == YAW else 200)
        add(f"ATC_RATE_{letter}_MAX", rate, "A rate from which that acceleration stops in time")
        _warn(parameters, title.lower(), axis, k)
    add("ATC_SLEW_YAW", round(100 * parameters["ATC_RATE_Y_MAX"]), "The same rate", (500, 18_000))
    source = "The time constant of the slower rate loop, of roll and pitch"
    add("ATC_INPUT_TC", min(max(1 / min(k.crossover for k in gains[:2]), 0.1), 0.4), source)
    return gains


def _warn(parameters: ParameterSet, name: str, axis: int, gains: AxisGains) -> None:
    least, most = attitude.RATE_P[axis]
    if gains.peak > attitude.POOR_PEAK:
        parameters.warnings.append(
            f"no gains give a well-damped {name} loop. It needs quicker or stronger actuators"
        )
    elif gains.angle_p < attitude.ANGLE_P[0] or not least - 1e-9 <= gains.p <= most + 1e-9:
        parameters.warnings.append(
            f"the {name} gains are outside ArduPilot's documented ranges, because all within them "
            "would oscillate. The firmware accepts them"
        )


def _tilt_travel(layout: Layout, cut_off: float) -> tuple[float, AxisGains, AxisGains]:
    """The tilt at a full output, and the gains of pitch and yaw. A strong vehicle needs less."""
    hover, (left, right) = layout.hover, layout.tilts
    most = _MOST_TRAVEL_WINGED if layout.wing else _MOST_TRAVEL
    for tilt in layout.tilts:
        command, trim = layout.vehicle.commands[tilt.command], hover.trim.commands[tilt.command]
        reach = sorted(tilt.calibration.value(pulse) for pulse in _PULSES)
        most = min(most, trim - max(command.low, reach[0]), min(command.high, reach[1]) - trim)
        if most < _LEAST_TRAVEL:
            cause = "ArduPilot needs the rotors to tilt both ways from where they are in hover"
            raise InputError(cause, command.range_key)
    choices = []
    for travel in (share * most for share in _TRAVEL_SHARES):
        pitch = {tilt.command: tilt.direction * travel for tilt in (left, right)}
        yaw = pitch | {left.command: -pitch[left.command]}
        mixes = (PITCH, pitch), (YAW, yaw)
        in_pitch, in_yaw = (attitude.design(hover, *mix, cut_off) for mix in mixes)
        least = attitude.RATE_P[YAW][0]
        peak = max(1.25 * attitude.GOOD_PEAK, in_pitch.peak, in_yaw.peak)
        choices.append((peak + 2 * (in_yaw.p < 0.999 * least), (travel, in_pitch, in_yaw)))
        if in_yaw.p > 1.001 * least:
            break
    return min(choices, key=itemgetter(0))[1]


def _add_tilts(parameters: ParameterSet, layout: Layout, travel: float, offset: float) -> None:
    parameters.section, shares, degrees = "Tilt servos", [], f"{math.degrees(travel):.3g} degrees"
    for tilt in layout.tilts[::-1]:
        trim, back = layout.hover.trim.commands[tilt.command], tilt.direction
        low, source = trim - back * travel, f"The trim in hover, and {degrees} each way"
        if layout.wing:
            command = layout.vehicle.commands[tilt.command]
            spare = abs((command.high if back > 0 else command.low) - trim) - travel
            low, trim = layout.wing.forward[tilt.command], trim + back * min(offset, spare)
            source = f"Level; upright, less the tilt that ArduPlane adds in hover; {degrees} back"
            shares.append(travel / abs(low - trim))
        add_servo(parameters, layout, tilt, (low, trim, trim + back * travel), source)
    if shares:
        source = "The same travel forward as back, in hover"
        parameters.add("Q_TILT_YAW_ANGLE", min(90 * shares[0], 30.0), source)
        parameters.add("ATC_RAT_PIT_IMAX", 0.8, "Room to cancel a tilt that follows the throttle")


def add_position(
    parameters: ParameterSet,
    layout: Layout,
    curve: ThrustCurve,
    gains: list[AxisGains],
    given: GuidanceSettings,
) -> None:
    parameters.section, add = "Position in hover", parameters.add
    hover, gravity = parameters["MOT_THST_HOVER"], float(layout.vehicle.gravity)
    source = "The hover throttle and twice that, which give the acceleration loop a gain of one"
    add("PSC_ACCZ_P", hover, source, (0.2, 1.5))
    add("PSC_ACCZ_I", 2 * hover, source, (0, 3))
    lag = gains[ROLL].lag + 0.05
    source = f"From the {1e3 * lag:.0f} ms by which the thrust and its filters lag"
    add("PSC_VELZ_P", climb_p := min(max(0.6 / lag, 1.0), 5.0), source)
    add("PSC_POSZ_P", max(climb_p / 5, 1.0), source)

    lag = parameters["ATC_INPUT_TC"] + max(0.5 / k.angle_p + k.lag for k in gains[:2])
    source = f"From the {lag:.2g} s by which the lean follows its demand"
    velocity_p = add("PSC_VELXY_P", min(0.55 / lag, 2.0), source)
    add("PSC_VELXY_I", velocity_p**2 / 4, source, (0.02, 1))
    add("PSC_POSXY_P", velocity_p / 2.5, source, (0.5, 2))
    add("PSC_VELXY_D", 0.1, "Small, because a tilt pushes a bicopter before it leans it")

    lean = min(math.acos(min(hover / 0.9, 0.97)), math.radians(30))
    add("ANGLE_MAX", round(lean * _CENTIDEGREES), "Up to 30 degrees, with a tenth of thrust spare")
    rate = math.radians(min(parameters["ATC_RATE_R_MAX"], parameters["ATC_RATE_P_MAX"]))
    source = "From the limit on the rates of roll and pitch"
    for name in ("PSC_JERK_XY", "WPNAV_JERK"):
        add(name, min(max(0.25 * gravity * rate, 1.0), 5.0), source)

    def limit(name: str, key: str, default: float, source: str, ends: tuple[int, int]) -> None:
        value = getattr(given, key)
        add(name, round(100 * (value or default)), f"guidance.{key}" if value else source, ends)

    acceleration = min(0.35 * gravity * math.tan(lean), velocity_p)
    source = "A third of what the greatest lean gives, or less for a slow velocity loop"
    limit("WPNAV_ACCEL", "acceleration", acceleration, source, (50, 500))
    source = "Up to 5 m/s, in a trim at under half of the greatest lean"
    limit("WPNAV_SPEED", "speed", given.speed or _speed(layout, lean / 2), source, (10, 2000))
    most = _NO_LEAN * math.cos(lean)
    leaning = f"a throttle of {most:.2f}, above which ArduPilot limits the lean"
    spare = gravity * (most / curve.hover - 1)
    source = f"From 0.5 to 1.5 m/s^2, with half of the thrust that is spare up to {leaning}"
    add("WPNAV_ACCEL_Z", round(100 * min(max(0.5 * spare, 0.5), 1.5)), source)
    if spare < 0:
        parameters.warnings.append(
            f"hover takes a throttle of {curve.hover:.2f}. ArduPilot limits the lean from "
            f"{most:.2f}, and allows almost none at {_NO_LEAN}, so a wind may carry it away"
        )
    source = f"From 0.7 to 2.5 m/s, in a trim with little lean and under {leaning}"
    climb_rate = given.climb_rate or _climb_rate(layout, curve, most)
    limit("WPNAV_SPEED_UP", "climb_rate", climb_rate, source, (10, 1000))
    source = "ArduPilot's default, which keeps the rotors out of their own wake"
    limit("WPNAV_SPEED_DN", "climb_rate", 1.5, source, (10, 500))
    radius = max(2 * layout.vehicle.gyration, 0.5)
    limit("WPNAV_RADIUS", "acceptance_radius", radius, "From the vehicle's size", (5, 1000))


def _trim_near_hover(layout: Layout, speed: float, climb: float, lean: float) -> Equilibrium | None:
    vehicle, hover = layout.vehicle, layout.hover.trim
    trim = equilibrium(vehicle, through_air(vehicle, speed, dict(hover.flying.fixed), climb))
    near = trim.found and abs(trim.attitude["pitch"] - hover.attitude["pitch"]) < lean
    return trim if near else None


def _speed(layout: Layout, most_lean: float) -> float:
    return next((v for v in _SPEEDS if _trim_near_hover(layout, v, 0.0, most_lean)), _SPEEDS[-1])


def _climb_rate(layout: Layout, curve: ThrustCurve, most_throttle: float) -> float:
    for rate in _CLIMB_RATES:
        trim = _trim_near_hover(layout, 0.0, rate, _LEAN_IN_CLIMB)
        if trim and curve.throttle(max(layout.motor_pulses(trim.commands))) < most_throttle:
            return rate
    return _CLIMB_RATES[-1]
