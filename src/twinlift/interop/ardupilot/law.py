"""What the native loop tells the firmware, and how it turns the firmware's pulses into commands."""

import casadi as ca

from twinlift.assembly.failures import Failures, total_offset
from twinlift.control import Law
from twinlift.interop.ardupilot.frames import MILLIONTHS
from twinlift.interop.ardupilot.layout import Layout
from twinlift.interop.ardupilot.outputs import Calibration
from twinlift.kernel import Expr, Struct, column
from twinlift.kernel.curves import piecewise_linear
from twinlift.mechanics.rotation import X, Z, vector
from twinlift.plant.vehicle import Vehicle
from twinlift.schema import NED, XYZ
from twinlift.sim.tick import COMPLETED

STATE, POSITION, AIRSPEED = slice(0, 17), slice(6, 9), 16
VOLTAGE = 17
"""Places in the question. The current follows the voltage."""
MAY_LAND = "autopilot.may_land"
SENSED_HERE = ("gyro", "accelerometer", "pitot", "airspeed", "battery")
"""The sensors whose faults act on the question."""


class FirmwareLaw(Law):
    """The board sits at the centre of mass. The firmware adds its own sensors' noise and lag.

    The answer has a pulse for each output, and then what is known of the mission.
    """

    def __init__(self, vehicle: Vehicle, layout: Layout, period: float) -> None:
        super().__init__(vehicle, period)
        self.complete, self.answers, self._vehicle = True, Struct(), vehicle
        for output in layout.outputs:
            calibration = output.calibration
            if calibration.source:  # A perturbed calibration is the true one.
                calibration = Calibration.of(vehicle, output.command)
            pulse = self.answers.add(output.command)
            # Without pulses a motor stops, and a servo stays where it is.
            off = calibration.values[0] if output in layout.motors else vehicle.u[output.command]
            asked = piecewise_linear(pulse, calibration.pulses, calibration.values)
            self.commands[output.command] = ca.if_else(pulse > 0, asked, off)
            self.signal(f"pulse.{output.command}", "s", 1e-6 * pulse)
        self.signal(MAY_LAND, "", self.answers.add("may_land"))
        self.signal("autopilot.item", "", self.answers.add("item"))
        disarmed, done = self.answers.add("disarmed"), self.answers.add("done")
        self.endings[COMPLETED] = ca.logic_or(done, disarmed * vehicle.parked)
        self.reads["answer"] = self.answers.symbols

        centre = vector(layout.hover.centre.tolist())
        velocity = vehicle.velocity_at(centre)
        self.update(before := self.state("velocity", None, NED), velocity)
        # The mean over a frame misses nothing of a brief blow, such as a touchdown.
        force = vehicle.R_WB.T @ ((velocity - before) / period - vehicle.gravity * vector(Z))
        airspeed = ca.fmax(ca.dot(vector(X), vehicle.free_stream_velocity(vehicle.root)), 0)
        for name in ("sensors.pitot", "sensors.airspeed"):
            airspeed = self._faulty(name, "m/s", airspeed)
        supply = [vehicle.signals.get(f"battery.{name}") for name in ("voltage", "current")]
        voltage, current = (signal.value if signal else ca.SX(0) for signal in supply)
        self.question = MILLIONTHS * column(
            [
                self._faulty("sensors.gyro", "rad/s", vehicle.omega_B),
                self._faulty("sensors.accelerometer", "m/s^2", force),
                vehicle.position_W + vehicle.R_WB @ centre - vector(Z) * centre[2],
                velocity,
                vehicle.q_WB,
                airspeed,
                self._faulty("sensors.battery", "V", voltage),
                current,
            ]
        )

    def _faulty(self, sensor: str, unit: str, reading: Expr) -> Expr:
        planned, several = self._vehicle.shared(Failures).planned, reading.numel() > 1
        for fault in planned.get(("blocked", sensor), ()):
            reading = reading * ca.if_else(fault.active, (fault.setting or 0) ** 0.5, 1)
        reading = reading + total_offset(planned.get(("offset", sensor), ()), unit, reading.numel())
        kinds = ("frozen", "stuck", "outage")
        if holds := [fault.active for kind in kinds for fault in planned.get((kind, sensor), ())]:
            last = self.state(sensor, None, XYZ * several)
            reading = self.update(last, ca.if_else(sum(holds), last, reading))
        return reading
