"""Pick the engine that a scenario asks for."""

from twinlift.errors import InputError
from twinlift.flight.engine import NATIVE, Engine
from twinlift.flight.scenario import Scenario


def engine_of(scenario: Scenario) -> Engine:
    if scenario.run.engine != "native":
        raise InputError("only the native engine is built", "run.engine", scenario.document.source)
    return NATIVE
