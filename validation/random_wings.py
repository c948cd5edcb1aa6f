"""Random wings and motions, in hover and in forward flight."""

import math
from typing import Any

import numpy as np

from twinlift.kernel import Array


def drawn(seed: int, turns: Array) -> dict[str, Any]:
    """Keys for rig.toml, with the angles at these shares of a beat. An even seed hovers."""
    uniform = np.random.default_rng(seed).uniform
    length, centroid = math.exp(uniform(math.log(1.2), math.log(4.5))), uniform(0.42, 0.58)
    offset = min(max(uniform(-0.7, 1.5), 0), 5 - length)
    sweep, square = math.radians(uniform(50, 170)), uniform(0.05, 0.97)
    sharp, lead = uniform(0.5, 3.5), math.radians(uniform(-20, 25))
    advance = seed % 2 * uniform(0.1, 1.2)
    plane = seed % 2 * math.radians(np.clip(90 * advance + uniform(-20, 20), 0, 90))

    # The waveforms are Berman and Wang's. The feather sets the angle of attack in mid-stroke.
    stroke = squared_stroke(sweep / 2, square, turns)
    gyration = offset + 0.929 * centroid**0.732 * length
    wind = advance * 2 * sweep * (offset + length)
    fastest = gyration * np.gradient(stroke, turns).max()
    along, through = wind * math.cos(plane), wind * math.sin(plane)
    attack = math.radians(uniform(25, 55))
    down = math.atan2(along + fastest, through) - attack
    up = math.atan2(along - fastest, through) + attack * (uniform(0, 1) if wind else 1)
    flip = np.tanh(sharp * np.sin(math.tau * turns + lead)) / math.tanh(sharp)
    feather = (down + up) / 2 + (down - up) / 2 * flip
    reynolds = math.exp(uniform(math.log(70), math.log(700)))
    wing = {
        "length": length,
        "root_offset": offset,
        "outline": {"kind": "beta", "centroid": centroid, "min_chord": 0.1},
        "feather_axis": uniform(0.1, 0.5),
        "stroke_plane": f"{plane} rad",
        "stroke.angles": [f"{angle} rad" for angle in stroke],
        "feather.angles": [f"{angle} rad" for angle in feather],
    }
    return {f"wings.left.{name}": value for name, value in wing.items()} | {
        "air.wind": [-wind, 0, 0],
        "air.viscosity": math.hypot(2 * sweep * gyration, wind) / reynolds,
        "run.duration": 3,
    }


def squared_stroke(amplitude: float, square: float, turns: Array) -> Array:
    """As `square` goes from 0 to 1, the stroke goes from a cosine to one of constant speed."""
    return -amplitude * np.arcsin(square * np.cos(math.tau * turns)) / math.asin(square)
