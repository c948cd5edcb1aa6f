import numpy as np
import pytest
from support import fly

from twinlift.views import timeline
from twinlift.views.signals import Signals
from twinlift.views.thinning import envelope, evenly, spans, thinned
from twinlift.views.topics import matching


@pytest.mark.parametrize("seed", range(20))
def test_thinning_keeps_both_ends_and_every_lone_spike(seed):
    random = np.random.default_rng(seed)
    time = np.arange(random.integers(3_000, 200_000))
    values = random.normal(size=len(time))
    spikes = np.arange(random.integers(400), len(time), 400)
    values[spikes] = random.choice([-1, 1], len(spikes)) * random.uniform(10, 20, len(spikes))
    x, y = thinned(time, values)
    assert len(x) <= 3002 and np.all(np.diff(x) > 0)
    assert set(x) >= {0, len(time) - 1, *spikes}
    assert np.array_equal(y, values[x])


def test_the_mean_over_whole_beats_has_no_ripple_though_rows_do_not_divide_them():
    time = np.arange(0, 10, 1 / 1500)
    wave = 3 + np.cos(2 * np.pi * 37.3 * time)
    mean, low, high = envelope(time, wave, np.arange(370) / 37.3)
    assert mean == pytest.approx(3, abs=1e-4)
    assert low == pytest.approx(2, abs=0.013) and high == pytest.approx(4, abs=0.013)


@pytest.mark.parametrize("log_rate", ["1500 Hz", "47 Hz"])
def test_a_long_wingbeat_is_a_steady_band_even_from_a_log_too_slow_for_it(log_rate):
    signals = Signals(fly("flapper-stand", {"run.duration": 20, "run.log_rate": log_rate}))
    assert len(signals.beats) == 20 * 30
    (stroke,) = timeline.charts(signals, matching("wings.left.stroke", signals))[0].series
    amplitude = np.degrees(1.5)
    assert stroke.band[0] == pytest.approx(-amplitude, rel=0.03)
    assert stroke.band[1] == pytest.approx(amplitude, rel=0.03)
    assert np.abs(stroke.y).max() < 0.03 * amplitude


def test_spans_cover_the_times_when_something_held():
    time = np.arange(10.0)
    assert spans(time, np.isin(time, [0, 1, 5, 9])) == [(0, 2), (5, 6), (9, 9)]
    assert spans(time, time < 0) == []


def test_chatter_makes_a_bounded_number_of_spans():
    time = np.arange(1e6)
    assert spans(time, time % 2 == 0) == [(0, 999_999)]


@pytest.mark.parametrize("count", [1, 2, 9, 10, 11, 12345])
def test_even_indices_reach_both_ends_within_their_budget(count):
    rows = evenly(count, 10)
    assert (rows[0], rows[-1]) == (0, count - 1) and len(rows) <= 10
