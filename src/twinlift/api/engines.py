"""Pick the engine that a scenario asks for."""

from twinlift.errors import InputError, optional
from twinlift.flight.engine import NATIVE, Engine
from twinlift.flight.scenario import Scenario


def engine_of(scenario: Scenario) -> Engine:
    with scenario.naming_files():
        if scenario.run.engine == "native":
            if getattr(scenario.parts.get("model"), "contacts", False):
                raise InputError('contacts need run.engine = "mujoco"', "model.contacts")
            return NATIVE
        optional("mujoco", "mujoco")
        from twinlift.bridges.mujoco.engine import MujocoEngine

        return MujocoEngine(scenario.vehicle)
