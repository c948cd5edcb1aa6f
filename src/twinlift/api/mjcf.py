"""Write a scenario's vehicle as a MuJoCo model."""

from pathlib import Path

from twinlift import files
from twinlift.api.scenarios import Source, load
from twinlift.errors import optional


def export_mjcf(scenario: Source, out: str | Path, force: bool = False) -> Path:
    """Its bodies, joints, shapes and actuators. The air's loads are not in it: see `attach`."""
    optional("mujoco", "mujoco")
    from twinlift.bridges.mujoco.mjcf import to_mjcf

    scenario, target = load(scenario), files.claim(out, force)
    with scenario.naming_files():
        return files.write_text(target, to_mjcf(scenario), force)
