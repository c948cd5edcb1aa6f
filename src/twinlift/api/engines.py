"""Pick the engine that a scenario asks for."""

from twinlift.errors import optional
from twinlift.flight.engine import NATIVE, Engine
from twinlift.flight.scenario import Scenario


def engine_of(scenario: Scenario) -> Engine:
    with scenario.naming_files():
        if scenario.run.engine == "native":
            return NATIVE
        optional("mujoco", "mujoco")
        from twinlift.bridges.mujoco.engine import MujocoEngine

        return MujocoEngine(scenario.vehicle)
