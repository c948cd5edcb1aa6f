"""Write the parameter file of a scenario's vehicle."""

from pathlib import Path

from twinlift import files
from twinlift.interop.ardupilot import cruising, hovering
from twinlift.interop.ardupilot.layout import Layout, layout_of
from twinlift.interop.ardupilot.parameters import ParameterSet
from twinlift.interop.ardupilot.thrust_curve import thrust_curve
from twinlift.parts.battery import Battery
from twinlift.scenario.scenario import Scenario
from twinlift.sim.verdict.limits import Limits, Scale

VERSION = "4.7.0-dev"
"""Of the firmware whose names and ranges these are."""
_TWO_ROTORS, _BICOPTER_TILT = 10, 3
_LOW_BATTERY = {"off": (0, 0), "land": (1, 4), "return": (2, 1)}
"""`BATT_FS_LOW_ACT` in ArduCopter and in ArduPlane."""


def layout_for(scenario: Scenario) -> Layout:
    with scenario.naming_files():
        return layout_of(scenario.nominal.vehicle.freed)


def parameters_of(scenario: Scenario) -> ParameterSet:
    scenario, layout = scenario.nominal, layout_for(scenario)
    parameters, curve = ParameterSet(quadplane=bool(layout.wing)), thrust_curve(layout)
    with scenario.naming_files():
        _add_frame(parameters)
        hovering.add_motors(parameters, layout, curve)
        speed = cruising.cruise_speed(layout.wing, scenario) if layout.wing else 0.0
        offset = cruising.tilt_in_hover(layout, curve, speed) if layout.wing else 0.0
        gains = hovering.add_attitude(parameters, layout, curve, offset)
        hovering.add_position(parameters, layout, curve, gains, scenario.guidance)
        if layout.wing:
            cruising.add_wing(parameters, layout, curve, speed)
        _add_landing(parameters, scenario, layout)
    advice = "Measure them, or check each direction and range on the bench, before a real flight"
    parameters.warnings += [f"{remark}. {advice}" for remark in layout.assumed_pulses]
    driven = {output.command for output in layout.outputs}
    if idle := [name for name in layout.vehicle.commands if name not in driven]:
        parameters.warnings.append(f"ArduPilot does not move {', '.join(idle)}")
    return parameters


def _add_frame(parameters: ParameterSet) -> None:
    parameters.section, add = "Frame", parameters.add
    source = "Two rotors side by side, each on a tilt servo"
    if not parameters.quadplane:
        add("FRAME_CLASS", _TWO_ROTORS, source)
        return
    add("Q_ENABLE", 1, "A wing, and rotors that hover")
    add("Q_FRAME_CLASS", _TWO_ROTORS, source)
    add("Q_TAILSIT_ENABLE", 0, source)
    add("Q_TILT_ENABLE", 1, source)
    add("Q_TILT_TYPE", _BICOPTER_TILT, source)
    add("Q_TILT_MASK", 3, source)


def _add_landing(parameters: ParameterSet, scenario: Scenario, layout: Layout) -> None:
    parameters.section, add, vehicle = "Landing and battery", parameters.add, layout.vehicle
    scale = Scale(vehicle.gyration, float(vehicle.gravity))
    sink = min(max(0.5 * Limits(scenario.bounds, scale, 0.0, 0.0).touchdown_sink, 0.3), 0.5)
    source = "Half of the descent rate of a hard landing, from 0.3 to 0.5 m/s"
    if layout.wing:
        add("Q_LAND_FINAL_SPD", sink, source)
        add("Q_RTL_MODE", 1, "It comes home on the wing, and lands in hover")
    else:
        add("LAND_SPEED", round(100 * sink), source)
        add("LAND_ALT_LOW", round(1300 * sink), "Thirteen seconds at that rate")
    battery, failsafe = scenario.parts.get("battery"), scenario.failsafe
    if not isinstance(battery, Battery) or battery.capacity is None:
        return
    capacity = add("BATT_CAPACITY", round(battery.capacity / 3.6), "battery.capacity")
    reserve = failsafe.reserve_or(battery.reserve) if failsafe else battery.reserve
    add("BATT_LOW_MAH", round(reserve * capacity), "The reserve")
    if failsafe:
        action = _LOW_BATTERY[failsafe.low_battery][parameters.quadplane]
        add("BATT_FS_LOW_ACT", action, "failsafe.low_battery")


def write_parameters(scenario: Scenario, out: Path, force: bool) -> Path:
    """A name that ends in `.params` gets the five columns of QGroundControl's own format."""
    files.claim(out, force)
    heading = (
        f"{layout_for(scenario).firmware} {VERSION} parameters for {scenario.name}, derived from "
        "its model by Twinlift. Load them, restart the board, and load them again: some appear "
        "only after a restart. Calibrate the sensors and the radio as usual."
    )
    lines = parameters_of(scenario).lines(heading, out.suffix.lower() == ".params")
    return files.write_text(out, lines, force)
