"""The mission: setpoints against time, known ahead and sampled a chunk at a time."""

from twinlift.flight.mission.legs import Leg
from twinlift.flight.mission.timeline import SETPOINTS, Mission, steady_setpoints

__all__ = ["SETPOINTS", "Leg", "Mission", "steady_setpoints"]
