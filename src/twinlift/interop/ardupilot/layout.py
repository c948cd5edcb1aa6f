"""Match a vehicle to ArduPilot's two-rotor frames, by what each command does to it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import casadi as ca
import numpy as np

from twinlift.assembly import CommandRole
from twinlift.errors import InputError
from twinlift.interop.ardupilot.outputs import CHANNELS, MOTORS, Calibration, Function, Output
from twinlift.interop.ardupilot.response import PITCH, ROLL, YAW, Response, through_air
from twinlift.interop.ardupilot.wing import Wing
from twinlift.kernel import Array, Expr
from twinlift.mechanics.rotation import Z, vector
from twinlift.plant.keeping import kept
from twinlift.plant.trim import trimmed
from twinlift.plant.vehicle import Vehicle

_LEAST_PITCH_ARM = 0.05
"""In radii of gyration: of the tilt hinges above or below the centre of mass."""
_LEAST_FORWARD_TILT = math.radians(70)
_MIXED = 0.35
"""A tail surface with this share of its greater moment on the other axis is half of a V-tail."""


@dataclass(frozen=True, eq=False)
class Layout:
    vehicle: Vehicle
    hover: Response
    outputs: tuple[Output, ...]
    """In the order of the channels."""
    wing: Wing | None

    def __getitem__(self, function: Function) -> Output:
        return next(output for output in self.outputs if output.function is function)

    @property
    def motors(self) -> tuple[Output, Output]:
        return self[Function.THROTTLE_LEFT], self[Function.THROTTLE_RIGHT]

    @property
    def tilts(self) -> tuple[Output, Output]:
        return self[Function.TILT_LEFT], self[Function.TILT_RIGHT]

    @property
    def throttled(self) -> bool:
        """Whether the motors take a throttle, and not a thrust."""
        return self.vehicle.commands[self.motors[0].command].role is CommandRole.THROTTLE

    @property
    def assumed_pulses(self) -> list[str]:
        """A remark on the outputs that have no calibration, if there are any."""
        names = ", ".join(o.command for o in self.outputs if not o.calibration.source)
        return [f"no [pwm] table gives the pulses of {names}, so they are assumed"] * bool(names)

    def motor_pulses(self, commands: Mapping[str, float]) -> Array:
        return np.array([m.calibration.pulse(commands[m.command]) for m in self.motors])

    @property
    def firmware(self) -> str:
        return "ArduPlane" if self.wing else "ArduCopter"


def _no_frame(reason: str, key: str = "") -> InputError:
    return InputError(f"ArduPilot has no frame for this vehicle: {reason}", key)


@kept
def layout_of(vehicle: Vehicle) -> Layout:
    motors, tilts = _rotor_commands(vehicle)
    unused = {n: value for n, value in vehicle.neutral.items() if n not in (*motors, *tilts)}
    hover = Response(vehicle, trimmed(vehicle, through_air(vehicle, 0.0, unused)))
    outputs = [*_motors(hover, motors), *_tilts(hover, tilts)]
    wing = None
    if vehicle.commands_with(CommandRole.SURFACE):
        wing = Wing(vehicle, motors, _forward_tilts(hover, outputs[2:]))
        outputs += _surfaces(wing.cruise)
    if len(outputs) > CHANNELS:
        raise InputError(f"it has {len(outputs)} actuators, past the limit of {CHANNELS}")
    return Layout(vehicle, hover, tuple(outputs), wing)


def _rotor_commands(vehicle: Vehicle) -> tuple[list[str], list[str]]:
    motors, tilts = vehicle.commands_with(*MOTORS), vehicle.commands_with(CommandRole.TILT)
    if vehicle.phase is not None or vehicle.frequency_command or vehicle.flapping_wings:
        raise _no_frame("none of its mixers drives flapping wings")
    if len(motors) != 2 and vehicle.commands_with(CommandRole.BLADE_PITCH):
        raise _no_frame(
            "its rotors are controlled by blade pitch. ArduPilot's tilt-rotors change the speed of "
            "their rotors, and its dual helicopters cannot tilt them"
        )
    if len(motors) != 2:
        raise InputError(
            f"Twinlift sets up ArduPilot's frames for two tilting rotors, and this vehicle has "
            f"{len(motors)} with a throttle or a thrust command"
        )
    if len(tilts) != 2:
        raise _no_frame(
            "its two-rotor frames pitch and yaw by tilting each rotor with a servo of its own, "
            f"and this vehicle has {len(tilts)} tilt servo{'s' * (len(tilts) != 1)}"
        )
    return motors, tilts


def _output(vehicle: Vehicle, function: Function, name: str, effect: float) -> Output:
    calibration = Calibration.of(vehicle, name)
    steps = np.diff(calibration.pulses)
    if not (all(steps > 0) or all(steps < 0)):
        cause = "ArduPilot needs pulses that only rise or only fall"
        raise InputError(cause, f"{calibration.source}.pulses")
    return Output(function, name, calibration, 1 if effect > 0 else -1)


def _motors(hover: Response, names: list[str]) -> list[Output]:
    right, left = sorted(names, key=lambda name: hover.moment(name)[ROLL])
    roll, pitch, _ = hover.moment(left) - hover.moment(right)
    if not hover.moment(right)[ROLL] < 0 < hover.moment(left)[ROLL] or abs(pitch) > roll:
        raise _no_frame("its two-rotor frames need one rotor on each side of the centre of mass")
    pairs = (Function.THROTTLE_RIGHT, right), (Function.THROTTLE_LEFT, left)
    outputs = [_output(hover.vehicle, function, name, 1) for function, name in pairs]
    for output in outputs:
        if not output.calibration.rising:
            cause = (
                "ArduPilot cannot reverse a motor's output: a longer pulse must give more thrust"
            )
            raise InputError(cause, f"{output.calibration.source}.pulses")
    return outputs


def _tilts(hover: Response, names: list[str]) -> list[Output]:
    """The mixer gives the right servo pitch plus yaw, and the left one pitch minus yaw.

    Below the centre of mass a rotor pitches the other way but yaws as before, so the two servos
    then take each other's function.
    """
    vehicle, outputs = hover.vehicle, {}
    for name in names:
        _, pitch, yaw = hover.moment(name)
        force = vehicle.mass * np.linalg.norm(hover.acceleration(name))
        if abs(pitch) <= _LEAST_PITCH_ARM * vehicle.gyration * force:
            raise _no_frame(
                f"it pitches a bicopter by tilting the rotors, but {name} turns too near the "
                "height of the centre of mass to give a pitching moment"
            )
        function = Function.TILT_RIGHT if pitch * yaw > 0 else Function.TILT_LEFT
        outputs[function] = _output(vehicle, function, name, pitch)
    if len(outputs) < 2:
        raise _no_frame("the two tilt servos cannot pitch and yaw it independently")
    return [outputs[Function.TILT_RIGHT], outputs[Function.TILT_LEFT]]


def _forward_tilts(hover: Response, tilts: list[Output]) -> dict[str, float]:
    """The value of each tilt command in cruise."""
    forward = {}
    for tilt in tilts:
        command = hover.vehicle.commands[tilt.command]
        if tilt.direction * hover.acceleration(tilt.command)[0] > 0:
            raise _no_frame(
                "ArduPlane tilts the rotors forward both to pitch down and to cruise, so they "
                "must be above the centre of mass"
            )
        level = math.pi / 2 - _lean_of_shaft(hover, command.actual)
        start = hover.trim.commands[tilt.command]
        end = min(max(start - tilt.direction * level, float(command.low)), float(command.high))
        if abs(end - start) < _LEAST_FORWARD_TILT:
            reach = math.degrees(abs(end - start))
            reason = f"ArduPlane cruises with the rotors level, and these tilt only {reach:.0f}°"
            raise _no_frame(reason, command.range_key)
        forward[tilt.command] = end
    return forward


def _lean_of_shaft(hover: Response, tilt: Expr) -> float:
    """In hover: how far forward of the body's vertical the rotor on this servo points."""
    shafts = (shape.link.to_root(vector(Z)) for shape in hover.vehicle.shapes if shape.thrust)
    x, _, z = hover.at_trim(next(s for s in shafts if ca.depends_on(ca.SX(s), tilt))).ravel()
    return math.atan(-x / z)


def _surfaces(cruise: Response) -> list[Output]:
    """A positive aileron rolls right, an elevator pitches up, and a rudder yaws right."""
    vehicle, outputs = cruise.vehicle, []
    moments = {name: cruise.moment(name) for name in vehicle.commands_with(CommandRole.SURFACE)}
    main_axes = {name: int(np.abs(moment).argmax()) for name, moment in moments.items()}

    def has_twin(name: str, axis: int) -> bool:
        """Whether another surface of its kind pitches alike while it rolls or yaws against it."""
        own = moments[name]
        return any(
            (main_axes[other] == ROLL) == (main_axes[name] == ROLL)
            and own[PITCH] * own[axis] * moment[PITCH] * moment[axis] < 0
            for other, moment in moments.items()
        )

    def in_v_tail(name: str) -> bool:
        weaker, stronger = sorted(np.abs(moments[name][PITCH:]))
        return main_axes[name] != ROLL and weaker > _MIXED * stronger and has_twin(name, YAW)

    has_tail = any(main_axes[name] == PITCH or in_v_tail(name) for name in moments)
    for name, (roll, pitch, yaw) in moments.items():
        if in_v_tail(name):
            function = Function.VTAIL_LEFT if pitch * yaw > 0 else Function.VTAIL_RIGHT
            outputs.append(_output(vehicle, function, name, pitch))
        elif main_axes[name] == ROLL and not has_tail and has_twin(name, ROLL):
            function = Function.ELEVON_RIGHT if pitch * roll > 0 else Function.ELEVON_LEFT
            outputs.append(_output(vehicle, function, name, pitch))
        else:
            function = (Function.AILERON, Function.ELEVATOR, Function.RUDDER)[main_axes[name]]
            outputs.append(_output(vehicle, function, name, moments[name][main_axes[name]]))
    functions = {output.function for output in outputs}
    if not functions & {Function.AILERON, Function.ELEVON_LEFT}:
        raise _no_frame("ArduPlane needs ailerons or elevons to roll it in cruise")
    if not functions & {Function.ELEVATOR, Function.ELEVON_LEFT, Function.VTAIL_LEFT}:
        raise _no_frame("ArduPlane needs an elevator, elevons or a V-tail to pitch it in cruise")
    return outputs
