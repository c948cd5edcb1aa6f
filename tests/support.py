"""What many tests share."""

from pathlib import Path

import numpy as np
import pytest

import twinlift

ROOT = Path(__file__).parents[1]
NED = ("north", "east", "down")


def shared(relative):
    """A reference file from beside the checkout. The test skips where there is none."""
    path = ROOT.parent / "shared" / relative
    if not path.exists():
        pytest.skip(f"the reference file ../shared/{relative} is not on this machine")
    return path


def fly(source, overrides=None):
    return twinlift.simulate(twinlift.load(source, overrides))


def stack(flight, name, components=NED):
    """A vector signal, one row a sample."""
    return np.column_stack([flight[f"{name}.{component}"] for component in components])
