"""What the built-in sensors share."""

from collections.abc import Sequence

from twinlift.assembly import Assembly
from twinlift.assembly.sensor import Names, Sampler, Sensor
from twinlift.kernel import Expr
from twinlift.kernel.curves import clamp
from twinlift.kernel.partials import rounded

NOISE = "Standard deviation of each sample"
RANDOM_BIAS = "Standard deviation of a further bias, which is drawn from the run's seed"
DRIFT = "Standard deviation of the change of bias in one minute, as a random walk"
DRIFT_TIME = 60.0


class BuiltIn(Sensor):
    def build(self, name: str, vehicle: Assembly) -> None:
        self.measure(Sampler(name, vehicle, self))

    def measure(self, sampler: Sampler) -> None:
        raise NotImplementedError


def bias_of(
    sampler: Sampler, components: Names, bias: Sequence[Expr], first: Expr, drift: Expr = None
) -> list[Expr]:
    """A constant bias, plus one that is drawn at the start and then drifts. Either may be None."""
    if first is None and drift is None:
        return list(bias)
    step = 0 if drift is None else drift / (DRIFT_TIME * sampler.clock.rate) ** 0.5
    drawn = sampler.wandering("bias", components, 0 if first is None else first, 1, step)
    return [constant + drawn[i] for i, constant in enumerate(bias)]


def digitised(reading: Expr, limit: Expr, resolution: Expr) -> Expr:
    """Saturate a reading and round it. Either step is left out if its key is None."""
    if limit is not None:
        reading = clamp(reading, -limit, limit)
    return reading if resolution is None else resolution * rounded(reading / resolution)
