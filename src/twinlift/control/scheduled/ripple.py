"""Take the ripple of the wingbeat out of measurements, without the delay of a mean over a beat.

The ripple is a Fourier series in the phase of each beat, whose coefficients are learnt in flight:
an adaptive notch filter. The beats need no common period, and may stop.
"""

import math
from collections.abc import Mapping, Sequence

import casadi as ca

from twinlift.control.law import Law
from twinlift.kernel import Expr
from twinlift.kernel.curves import clamp
from twinlift.mechanics.rotation import nearest_turn

_WIDTH = 0.3
"""Of each notch, as a share of the beat's frequency."""
_SAMPLES = 5
"""A harmonic is removed if it is sampled so many times in each of its cycles."""


def without_ripple(
    law: Law,
    values: Expr,
    names: Sequence[str],
    phases: Mapping[str, Expr],
    period: float,
    expected: tuple[Expr, Expr],
) -> Expr:
    """`period` is that of a usual beat. The `expected` ripple has a column for each harmonic, of
    the cosines and of the sines. Only the difference from it has to be learnt.
    """
    harmonics = min(max(int(period / (_SAMPLES * law.period)), 1), expected[0].shape[1])
    usual, waves, steps = math.tau * law.period / period, dict[str, Expr](), []
    for name, phase in phases.items():
        before = law.state(f"ripple.{name}.before", phase - usual, unit="rad")
        law.update(before, phase)
        step = nearest_turn(phase - before)
        mean = law.state(f"ripple.{name}.step", usual, unit="rad")
        steps.append(law.update(mean, mean + min(usual, 1) * (step - mean)))
        # Wings that come to rest leave no ripple.
        cos, sin = (clamp(steps[-1] * (1.5 / usual), 0, 1) * f(phase) for f in (ca.cos, ca.sin))
        wave = cos, sin
        for k in range(1, harmonics + 1):
            waves |= {f"{name}.cos{k}": wave[0], f"{name}.sin{k}": wave[1]}
            values -= sum(e[:, k - 1] * w for e, w in zip(expected, wave, strict=True)) / len(
                phases
            )
            wave = wave[0] * cos - wave[1] * sin, wave[1] * cos + wave[0] * sin
    step = ca.fmax(sum(steps) / len(steps), usual / 2)
    sizes = {name: law.state(f"ripple.{name}", None, names) for name in waves}
    smooth = values - sum(sizes[name] * wave for name, wave in waves.items())
    # The slow motion is kept out of the coefficients, so that it passes with no lag.
    slow = law.state("ripple.slow", values, names)
    law.update(slow, slow + 0.5 * ca.fmin(step, 1) * (smooth - slow))
    change = (_WIDTH / len(phases)) * ca.fmin(step, 1) * (smooth - slow)
    for name, wave in waves.items():
        law.update(sizes[name], sizes[name] + wave * change)
    return smooth
