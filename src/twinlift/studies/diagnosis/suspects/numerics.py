"""A step that is too long for the flight."""

import math
from collections.abc import Iterator
from functools import partial

from twinlift.schema import NED
from twinlift.studies.diagnosis.edits import edited, to
from twinlift.studies.diagnosis.evidence import Evidence
from twinlift.studies.diagnosis.suspect import Suspect

_SPEED_OF_SOUND = 340


def suspects(evidence: Evidence) -> Iterator[Suspect]:
    summary = evidence.summary
    final = {name: abs(value or 0) for name, value in summary["final"].items()}
    # A numerical blow-up often throws the vehicle into the ground before it overflows.
    turn = math.hypot(*(final.get(f"rate.{c}", 0) for c in "xyz")) * summary["step"]
    speed = math.hypot(*(final.get(f"velocity.{c}", 0) for c in NED))
    if summary["outcome"] == "diverged" or turn > 1 or speed > _SPEED_OF_SOUND:
        step = summary["step"] / 8
        yield Suspect(
            "step",
            "step-dependent divergence",
            1.0,
            ("run.step",),
            f"The step of {8 * step:.3g} s exceeds the fastest time constant that it reached.",
            f"Set run.step to {step:.3g} s or less.",
            "at an eighth of the step",
            partial(edited, edits={"run.step": to(step)}),
        )
