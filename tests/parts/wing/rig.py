"""Ways to set up a wing, and to read it at one instant."""

import math

from support import ROOT

import twinlift
from twinlift.kernel import column
from twinlift.sim.plan import plan_of

FLAPPY = ROOT / "validation" / "flappy.toml"
DENSITY, LENGTH, CHORD = 1.225, 0.07, 0.02
STRIPS, UNSTEADY = {"kind": "strips"}, {"kind": "unsteady"}
NORMAL_ONLY = STRIPS | {"coefficients": "dickinson", "edgewise": False}
NORMAL_ONLY |= {"rotation": False, "added_mass": False}


def stand(wing=None, unset=(), **others):
    """The built-in robot with some keys of both wings changed; by default, in closed form."""
    wing = wing or {}
    if not wing.keys() & {"aero", "aero.kind"}:
        wing = {"aero.kind": "closed-form"} | wing
    keys = {f"wings.left.{key}": value for key, value in wing.items()}
    return twinlift.load(
        "flapper-stand", {"unset": [f"wings.left.{k}" for k in unset], **keys, **others}
    )


def free(wing=None, unset=(), **others):
    return stand(wing, unset, **{"body.fixed": False, **others})


def planform(outline, **wing):
    scenario = stand({"outline": outline, **wing}, unset=["length", "chord"])
    return scenario.parts["wings.left"].planform()


def at(scenario, state, frequency=30.0):
    """Every signal, at a state that is at rest but for what is given."""
    vehicle = scenario.vehicle
    commands = vehicle.within_limits({}) | {"wingbeat.frequency": frequency}
    whole = vehicle.at_rest(commands, {"position.down": -1.0}) | state
    values = vehicle.value(column(s.value for s in vehicle.signals.values()), whole, commands)
    return dict(zip(vehicle.signals, values.ravel().tolist(), strict=True))


def feathered(angle, rate=0.0):
    return {
        f"wings.{side}.feather{suffix}": value
        for side in ("left", "right")
        for suffix, value in (("", angle), ("_rate", rate))
    }


def moving(velocity, rate=(0, 0, 0)):
    names = [f"velocity.{c}" for c in ("north", "east", "down")] + [f"rate.{c}" for c in "xyz"]
    return dict(zip(names, map(float, (*velocity, *rate)), strict=True))


def similar(size, frequency, wing=None):
    """The robot scaled in length and time, in the same air and with gravity to match."""
    k, w = size / LENGTH, frequency / 30
    keys = {"length": size, "chord": CHORD * k, "mass": 62.5e-6 * k**3, **(wing or {})}
    keys |= {"feather.stiffness": 2e-7 * k**5 * w**2, "feather.damping": 1e-9 * k**5 * w}
    others = {
        "world.gravity": 9.81 * k * w**2,
        "air.viscosity": 1.5e-5 * k**2 * w,
        "wingbeat.range": [10 * w, 55 * w],
        "control.commands.wingbeat.frequency": frequency,
        "run.duration": 8 / frequency,
    }
    return stand(keys, **others), k**4 * w**2, k**5 * w**3


def means(scenario):
    summary = twinlift.simulate(scenario, diagnose=False).summary
    assert summary["outcome"] == "completed"
    return summary["mean_lift"], summary["mean_aero_power"]


def default_step(scenario):
    return plan_of(scenario).timing.step


def halved(scenario):
    return scenario.changed({"run.step": default_step(scenario) / 2})


def every_step(scenario):
    step = default_step(scenario)
    flight = twinlift.simulate(scenario.changed({"run.log_rate": 1 / step}))
    assert math.isclose(flight.summary["step"], step)
    return flight
