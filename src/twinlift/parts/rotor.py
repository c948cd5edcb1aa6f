"""A rotor: a plain lag on thrust, or a propeller with its motor and the pitch of its blades."""

from typing import Annotated, Literal

import casadi as ca

from twinlift.aero.atmosphere import SEA_LEVEL_DENSITY, SPEED_OF_SOUND
from twinlift.aero.rotor_disc import Gimbal
from twinlift.assembly import Assembly, Command, CommandRole, Part, Phase, Role, Shape, Steps
from twinlift.assembly.actuators import commanded_rate, first_order
from twinlift.assembly.electric import Supply, draw_unknown
from twinlift.assembly.failures import Failures, remaining_share
from twinlift.assembly.servo import Servo
from twinlift.errors import InputError
from twinlift.kernel import Expr, is_symbolic
from twinlift.mechanics.link import Link
from twinlift.mechanics.rotation import Z, vector
from twinlift.parts.motor import Acceleration, Motor
from twinlift.parts.propeller import Blades, Propeller, report_fit
from twinlift.parts.rotor_air import Hub, RotorAir
from twinlift.parts.rotor_mount import Mount, SideTilt
from twinlift.schema import XYZ, Distance, Duration, Quantity, key, require
from twinlift.schema.mirror import swapping

_UP = (0.0, 0.0, -1.0)
_LINEAR_BELOW = 1e-3
"""The fraction of the greatest thrust below which a governed speed is linear in its state."""
_MAX_ACCELERATION = 2.0
"""In top speeds per time constant. From rest, a lag on thrust would need an infinite torque."""
_GOVERNOR_LAG = 0.1
"""In seconds, for a rotor that is held at one speed and has no `time_constant`."""
_LEAST_HELD = 0.995
"""An engine that cannot keep this fraction of its speed has no trim."""
_PITCH_SERVOS = ("collective", "cyclic", "lateral_cyclic")
_THRUST_KEYS = ("max_thrust", "min_thrust", "max_rate")


class Rotor(Mount, Part):
    """A rotor on a nacelle that may tilt. Its thrust lags its command, or a propeller makes it."""

    table, named, has_position = "rotors", True, True

    spin: Annotated[Literal["cw", "ccw"], swapping("cw", "ccw")] = key("Direction, seen from above")
    max_thrust: Annotated[float | None, Quantity("N", above=0)] = key(
        "Greatest command. With a propeller, a command is the thrust at rest at sea level", None
    )
    min_thrust: Annotated[float, Quantity("N")] = key("Minimum thrust", 0.0)
    time_constant: Duration | None = key("Time constant of the thrust, or of a held speed", None)
    max_rate: Annotated[float | None, Quantity("N/s", above=0)] = key("Thrust rate limit", None)
    torque_ratio: Distance = key(
        "Reaction torque per unit thrust, if no propeller's data give it", 0.0
    )
    propeller: Propeller | None = key("A propeller, whose thrust depends on the airflow", None)
    motor: Motor | None = key("The motor that turns the propeller, powered by the battery", None)
    speed: Annotated[float | None, Quantity("rad/s", at_least=0)] = key(
        'The rotor is held at this speed, such as "589 rpm", and has no thrust command', None
    )
    max_power: Annotated[float | None, Quantity("W", above=0)] = key(
        "Greatest shaft power of an engine at a held `speed`. It falls with the air's density", None
    )
    collective: Servo | None = key("A servo that adds to the pitch of all blades", None)
    cyclic: Servo | None = key("A servo for cyclic pitch; positive leans the disc forward", None)
    lateral_cyclic: SideTilt | None = key("Likewise; positive leans the disc to the right", None)
    hub: Hub | None = key("A gimbal, on which the disc flaps; without it the hub is rigid", None)
    wake: bool = key("Whether other parts feel the propeller's wake", True)

    def model_post_init(self, context: object) -> None:
        super().model_post_init(context)
        require(bool(self.propeller) or not self.motor, "a motor needs a propeller")
        engine = self.speed is not None and not self.motor
        require(engine or self.max_power is None, "max_power needs a held speed, and no motor")
        if not self.propeller:
            for name in (
                n for n in ("speed", *_PITCH_SERVOS, "hub") if getattr(self, n) is not None
            ):
                raise InputError("this needs a propeller, with at least its diameter", name)
        measured = self.propeller and not self.propeller.only_sized
        unused = {"torque_ratio": "a propeller's own data"} if measured else {}
        if self._throttled:
            governing = (*_THRUST_KEYS, "time_constant", "speed")
            unused |= dict.fromkeys(governing, "a throttle or pulse for its input")
        elif self.speed is not None:
            unused |= dict.fromkeys(_THRUST_KEYS, "a held speed")
        else:
            for name in ("max_thrust", "time_constant"):
                if getattr(self, name) is None:
                    raise InputError("this key is required", name)
            assert self.max_thrust is not None
            require(self.min_thrust < self.max_thrust, "min_thrust must be less than max_thrust")
        for name in sorted(unused.keys() & self.model_fields_set):
            cause = f"this has no effect with {unused[name]}; `unset` drops an inherited key"
            raise InputError(cause, name)
        one_way = not self.propeller or self.min_thrust >= 0
        require(one_way, "a propeller turns one way: min_thrust cannot be negative")

    @property
    def _throttled(self) -> bool:
        return self.motor is not None and self.motor.input != "thrust"

    @property
    def _hand(self) -> int:
        """The sign of the rotor's spin about its thrust."""
        return -1 if self.spin == "cw" else 1

    def build(self, name: str, vehicle: Assembly) -> Steps:
        signal, limits = f"{name}.thrust", (self.min_thrust, self.max_thrust)
        if self.max_thrust is not None:
            command = vehicle.command(signal, "N", limits, f"{name}.max_thrust", CommandRole.THRUST)
            command.max_rate = self.max_rate
        health, radius = remaining_share(vehicle.shared(Failures).of("lost-thrust", name)), None

        if self.propeller:
            nacelle = self.carrier(name, vehicle)
            stated = is_symbolic(self.torque_ratio) or self.torque_ratio > 0
            ratio = self.torque_ratio if stated else None
            blades = self.propeller.built(f"{name}.propeller", bool(self.collective), ratio)
            radius = blades.model.radius
            yield from self._propelled(name, vehicle, nacelle, blades, health)
        else:
            lagged, _ = first_order(vehicle, command, self.time_constant, f"{name}.time_constant")
            nacelle, thrust, up = self.carrier(name, vehicle), health * lagged, vector(_UP)
            yield Phase.LOADS
            draw_unknown(vehicle, f"{name}.motor")
            vehicle.signal(signal, "N", thrust)
            reaction = -self._hand * self.torque_ratio * thrust
            vehicle.load(name, nacelle, thrust * up, reaction * up, at=self.offset)
        self.add_drag(name, vehicle, nacelle)
        vehicle.shapes.append(Shape(name, nacelle, "disc", [self.offset], radius, thrust=signal))

    def _propelled(
        self, name: str, vehicle: Assembly, nacelle: Link, blades: Blades, health: Expr
    ) -> Steps:
        if self.motor and self._throttled:
            speed, accelerate = self.motor.throttled(name, vehicle, blades)
        elif self.speed is not None:
            speed, accelerate = self._held(name, vehicle, blades)
        else:
            speed, accelerate = self._governed(name, vehicle, blades)
        collective, *cyclic = (self._pitch(name, vehicle, servo) for servo in _PITCH_SERVOS)
        air = RotorAir(name, vehicle, nacelle, self.offset, blades.model, speed)
        yield Phase.FLOW
        if self.wake:
            air.add_wake(health)

        yield Phase.LOADS
        gimbal, per_density = None, 1 / ca.fmax(vehicle.density, 1e-9)
        if self.hub:
            gimbal = Gimbal(self.hub.stiffness * per_density, blades.inertia * speed * per_density)
        loads = air.loads(self._hand, collective, ca.vertcat(*cyclic), gimbal)
        density = health * vehicle.density
        thrust, torque = density * loads.thrust, density * loads.torque
        force = ca.vertcat(density * loads.force, -thrust)
        moment = ca.vertcat(density * loads.moment, self._hand * torque)
        vehicle.load(name, nacelle, force, moment, at=self.offset)
        shaft = self._hand * blades.inertia * vector(_UP)
        nacelle.spin, nacelle.spin_rate = speed * shaft, accelerate(torque) * shaft

        vehicle.signal(f"{name}.thrust", "N", thrust)
        vehicle.signal(f"{name}.speed", "rad/s", speed)
        vehicle.signal(f"{name}.torque", "N*m", torque)
        vehicle.signal(f"{name}.force", "N", nacelle.to_root(force), XYZ)
        if self.hub:
            vehicle.signal(f"{name}.flapping", "rad", loads.flapping, ("forward", "right"))
        inflow = vehicle.signals[f"{name}.inflow"].value
        report_fit(f"{name}.propeller", vehicle, blades, speed, inflow)

    def _pitch(self, name: str, vehicle: Assembly, servo: str) -> Expr:
        if not (keys := getattr(self, servo)):
            return 0.0
        role = CommandRole.BLADE_PITCH
        return keys.joint(vehicle, name, role, f"{name}.{servo}", Z, massless=True).position

    def _held(self, name: str, vehicle: Assembly, blades: Blades) -> tuple[Expr, Acceleration]:
        """The rotor's speed and its equation of motion. Only a lack of power can slow it."""
        assert self.speed is not None
        held, supply = self.speed, vehicle.shared(Supply)
        if not is_symbolic(tip := held * blades.model.radius) and tip > SPEED_OF_SOUND:
            cause = f"the tips would move at {tip:,.0f} m/s, which is faster than sound"
            raise InputError(f"{cause}. Check the speed and the diameter", f"{name}.speed")
        speed, wanted = ca.SX(held), ca.SX(0)
        if slows := bool(supply.terminal) or self.max_power is not None:
            lag = _GOVERNOR_LAG if self.time_constant is None else self.time_constant
            speed = vehicle.state(f"{name}.speed", "rad/s", Role.FREE, held, held + 1)
            wanted = (supply.live * held - speed) / lag
            vehicle.time_scale(f"{name}.time_constant", f"the governor of {name}", lag)

        def accelerate(torque: Expr) -> Expr:
            possible = wanted
            if self.max_power is not None:
                vehicle.states[f"{name}.speed"].least = _LEAST_HELD * held
                most = self.max_power / held * (vehicle.density / SEA_LEVEL_DENSITY)
                supply.usage[f"power of {name}"] = torque / most
                possible = ca.fmin(wanted, (most - torque) / blades.inertia)
            rate = self._driven(name, vehicle, blades, speed, torque, possible)
            if slows:
                vehicle.derivative(speed, rate)
            return rate

        return speed, accelerate

    def _governed(self, name: str, vehicle: Assembly, blades: Blades) -> tuple[Expr, Acceleration]:
        """The rotor's speed and its equation of motion, under a command in newtons.

        The state is the speed, measured as the thrust that it gives at rest. Near a standstill
        that would be flat, and the rotor could never start, so there it is linear in the speed.
        """
        command: Command = vehicle.commands[f"{name}.thrust"]
        if not is_symbolic(blades.constants[0]) and blades.constants[0] <= 0:
            cause = "at zero collective its blades give no thrust to command. Give it a `speed`"
            raise InputError(cause, f"{name}.max_thrust")
        role = Role.FREE if self.motor else Role.ACTUATOR
        static = vehicle.state(f"{name}.static_thrust", "N", role, command.symbol, command.high)
        vehicle.time_scale(f"{name}.time_constant", f"the lag of {name}", self.time_constant)
        threshold = _LINEAR_BELOW * command.high
        k_T = ca.SX(blades.model.static_constants(ca.fmax(static, threshold))[0])
        per_speed = ca.sqrt(k_T * ca.fmax(static, threshold))
        speed, slope = static / per_speed, per_speed * (1 + (static > threshold))
        slope /= 1 - static * ca.densify(ca.jacobian(k_T, static)) / k_T
        wanted = commanded_rate(vehicle, command, static, self.time_constant) / slope
        if not self.motor:
            top_speed = ca.sqrt(command.high / blades.constants[0])
            wanted = ca.fmin(wanted, _MAX_ACCELERATION * top_speed / self.time_constant)

        def accelerate(torque: Expr) -> Expr:
            rate = self._driven(name, vehicle, blades, speed, torque, wanted)
            vehicle.derivative(static, slope * rate)
            return rate

        return speed, accelerate

    def _driven(
        self, name: str, vehicle: Assembly, blades: Blades, speed: Expr, torque: Expr, wanted: Expr
    ) -> Expr:
        """The rotor's acceleration. Without a motor, it is the one that is wanted."""
        if self.motor:
            return self.motor.governed(name, vehicle, blades, speed, torque, wanted)
        draw_unknown(vehicle, f"{name}.motor", (torque + blades.inertia * wanted) * speed)
        return wanted
