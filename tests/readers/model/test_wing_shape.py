"""A wing lifts the same whatever its collision shape, and however it was posed in CAD."""

import shutil
from functools import cache

import numpy as np
import pytest
from cad_support import box, words
from scipy.spatial.transform import Rotation
from support import ROOT, fly

import twinlift

mujoco = pytest.importorskip("mujoco")
CASES = ROOT / "tests/readers/model"
BEAT = {"control.commands.wingbeat.frequency": "30 Hz", "wingbeat.range": [10, 50]}
VISUAL = '<visual><geometry><mesh filename="vane.stl"/></geometry></visual>'


def flown(model, folder, overrides=None):
    keys = BEAT | {"run.duration": 0.3} | (overrides or {})
    return fly(twinlift.import_model(model, folder / "robot.toml", keys, force=True).file)


def lift(model, folder, overrides=None):
    return flown(model, folder, overrides).summary["mean_lift"]


@pytest.fixture(scope="module")
def visual_lift(tmp_path_factory):
    return lift(CASES / "visual-only.urdf", tmp_path_factory.mktemp("visual"))


def with_shapes(folder, shapes):
    shutil.copy(CASES / "vane.stl", folder)
    text = (CASES / "visual-only.urdf").read_text()
    (folder / "robot.urdf").write_text(text.replace(VISUAL, shapes))
    return folder / "robot.urdf"


def collision(shape):
    return f"<collision><geometry>{shape}</geometry></collision>"


def test_a_wing_with_only_a_visual_mesh_lifts_like_one_that_collides_too(tmp_path, visual_lift):
    expected = lift(CASES / "with-collision.urdf", tmp_path)
    assert expected > 0.01
    assert visual_lift == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(
    "shape",
    [
        '<box size="0.002 0.3 0.1"/>',
        '<sphere radius="0.05"/>',
        '<mesh filename="collision/vane.stl"/>',
        '<mesh filename="package://robot/gone.stl"/>',
    ],
)
def test_the_collision_shape_does_not_change_the_lift(tmp_path, shape, visual_lift):
    (tmp_path / "collision").mkdir()
    box((-0.001, 0, -0.05), (0.001, 0.2, 0)).export(tmp_path / "collision/vane.stl")
    model = with_shapes(tmp_path, collision(shape) + VISUAL)
    assert lift(model, tmp_path) == pytest.approx(visual_lift)


def test_a_collada_mesh_is_read_in_its_own_unit(tmp_path, visual_lift):
    pytest.importorskip("collada")
    model = with_shapes(tmp_path, VISUAL.replace(".stl", ".dae"))
    mesh = pytest.importorskip("trimesh").load_mesh(tmp_path / "vane.stl").apply_scale(100)
    text = mesh.export(file_type="dae").decode()
    (tmp_path / "vane.dae").write_text(text.replace("<up_axis", '<unit meter="0.01"/><up_axis'))
    assert lift(model, tmp_path) == pytest.approx(visual_lift, rel=1e-4)


def test_a_wing_whose_mesh_is_missing_is_the_rectangle_that_has_its_inertia(tmp_path):
    model = with_shapes(
        tmp_path, VISUAL.replace("vane", "gone") + collision('<sphere radius="1"/>')
    )
    twinlift.import_model(model, tmp_path / "robot.toml")
    wing = twinlift.load(tmp_path / "robot.toml").parts["model"].wings["vane"]
    length, chord = np.sqrt(12 * np.array([1.8e-8, 2e-9]) / 6e-5)
    sizes = (wing.length, wing.chord, wing.root_offset)
    assert sizes == pytest.approx((length, chord, 0.045 - length / 2), rel=1e-3)


def test_files_that_a_flight_does_not_need_may_be_missing(tmp_path):
    (tmp_path / "robot.xml").write_text("""<mujoco><compiler inertiagrouprange="0 1"/>
      <asset><mesh file="shell.stl"/><hfield name="hills" file="hills.png" size="1 1 1 1"/>
        <texture name="paint" type="2d" file="paint.png"/><material name="red" texture="paint"/>
      </asset>
      <worldbody><geom name="ground" type="hfield" hfield="hills"/>
        <body name="hull"><geom size=".1" mass="2" material="red"/>
          <geom name="shell" type="mesh" mesh="shell" group="2"/></body></worldbody>
      <contact><pair geom1="ground" geom2="shell"/></contact></mujoco>""")
    assert twinlift.import_model(tmp_path / "robot.xml", tmp_path / "a.toml").summary["mass"] == 2


def test_a_wing_drawn_flat_lifts_like_one_drawn_hanging(tmp_path):
    expected = lift(CASES / "wing-drawn-hanging.xml", tmp_path)
    assert expected > 0.05
    assert lift(CASES / "wing-drawn-flat.xml", tmp_path) == pytest.approx(expected, rel=1e-4)


def posed(folder, strokes=(0, 0), feathers=(0, 0), turn=(0, 0, 0), limited=False):
    """The same mechanism, saved with its joints at these angles and its axes turned."""
    wings = ""
    for side, stroke, feather in zip((1, -1), strokes, feathers, strict=True):
        stops = f'range="{words(np.array([-40, 40]) - feather)}"' if limited else ""
        wings += f"""<body pos="0 {side * 0.008} 0.006" euler="0 0 {stroke}"><joint axis="0 0 1"/>
          <inertial pos="0 0 0" mass="1e-5" diaginertia="1e-11 1e-11 1e-11"/>
          <body euler="0 {feather} 0">
            <joint axis="0 1 0" stiffness="2e-5" springref="{-feather}" {stops}/>
            <geom type="box" pos="0 {side * 0.04} -0.01" size="5e-5 0.035 0.01" mass="6e-5"/>
          </body></body>"""
    quat = words(Rotation.from_euler("xyz", turn, degrees=True).as_quat(scalar_first=True))
    (folder / "posed.xml").write_text(f"""<mujoco><worldbody><body name="hull" quat="{quat}">
      <geom type="box" size="0.01 0.005 0.005" mass="0.012"/>{wings}</body></worldbody></mujoco>""")
    return folder / "posed.xml"


@pytest.fixture(scope="module")
def at_zero(tmp_path_factory):
    """The flight of the mechanism that was saved with every joint at zero."""

    @cache
    def flight(limited):
        folder = tmp_path_factory.mktemp("zero")
        return flown(posed(folder, limited=limited), folder)

    return flight


@pytest.mark.parametrize("seed", range(6))
def test_lift_and_its_moment_do_not_depend_on_the_pose_in_cad(tmp_path, seed, at_zero):
    rng, limited = np.random.default_rng(seed), bool(seed % 2)
    turn = [(0, 0, 0), (-90, 0, 0), (0, 0, 90)][seed % 3]
    expected = at_zero(limited)
    strokes, feathers = rng.uniform(-90, 90, 2), rng.uniform(-180, 180, 2)
    flight = flown(posed(tmp_path, strokes, feathers, turn, limited), tmp_path)
    force = expected.summary["mean_lift"]
    assert flight.summary["mean_lift"] == pytest.approx(force, rel=2e-3)
    for name in ("aero.moment.x", "aero.moment.z"):
        assert abs(flight[name]).max() < 0.01 * force * 0.07
    for name in ("wings.left.feather", "wings.right.feather"):
        assert flight[name] == pytest.approx(expected[name], abs=0.01)


def test_mujoco_and_the_export_count_from_hanging_too(tmp_path):
    model = posed(tmp_path, feathers=(90, -130))
    native = lift(model, tmp_path)
    twinlift.export("mjcf", tmp_path / "robot.toml", tmp_path / "out.xml")
    assert lift(model, tmp_path, {"run.engine": "mujoco"}) == pytest.approx(native, rel=0.01)

    exported = mujoco.MjModel.from_xml_path(str(tmp_path / "out.xml"))
    data = mujoco.MjData(exported)
    mujoco.mj_resetDataKeyframe(exported, data, exported.key("start").id)
    mujoco.mj_kinematics(exported, data)
    for body in (3, 5):
        assert (data.xipos - data.xpos)[body, [0, 2]] == pytest.approx([0, -0.01], abs=1e-5)
    assert exported.jnt_range[[1, 3]] == pytest.approx(np.radians([[-45, 45]] * 2), abs=1e-4)


def test_the_files_that_a_model_needs_are_enough_to_read_it_elsewhere(tmp_path):
    from twinlift.readers.model.opening import model_files

    old = tmp_path / "old"
    (old / "parts").mkdir(parents=True)
    shutil.copy(CASES / "vane.stl", old / "parts")
    (old / "robot.xml").write_text('<mujoco><include file="parts/hull.xml"/></mujoco>')
    (old / "parts/hull.xml").write_text("""<mujoco><asset><mesh file="parts/vane.stl"/></asset>
      <worldbody><body><geom type="mesh" mesh="vane" mass="3"/></body></worldbody></mujoco>""")
    names = [file.relative_to(old).as_posix() for file in model_files(old / "robot.xml")]
    assert names == ["robot.xml", "parts/hull.xml", "parts/vane.stl"]
    new = old.rename(tmp_path / "new")
    assert twinlift.import_model(new / "robot.xml", tmp_path / "a.toml").summary["mass"] == 3
