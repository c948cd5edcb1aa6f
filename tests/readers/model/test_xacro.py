from pathlib import Path

import pytest
from cad_support import box

import twinlift

pytest.importorskip("mujoco")
pytest.importorskip("xacrodoc")

ROBOT = """<!-- A licence -- above the declaration -->
<?xml version="1.0"?>
<robot name="quad" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:arg name="payload" default="0.25"/>
  <xacro:include filename="$(find common_parts)/rotor.xacro"/>
  <xacro:include filename="sizes.xacro"/>
  <link name="hull">
    <xacro:weigh mass="${hull + $(arg payload)}"/>
    <visual><geometry><mesh filename="package://common_parts/hull.stl"/></geometry></visual>
  </link>
  <xacro:rotor name="left" side="1" spin="cw"/>
  <xacro:rotor name="right" side="$(eval 1 - 2)" spin="ccw"/>
</robot>"""
PARTS = """<robot xmlns:xacro="http://www.ros.org/wiki/xacro">
  <!-- Für den Rotor -->
  <xacro:macro name="weigh" params="mass"><inertial><mass value="${mass}"/>
    <inertia ixx="${mass / 100}" iyy="${mass / 100}" izz="${mass / 100}" ixy="0" ixz="0" iyz="0"/>
  </inertial></xacro:macro>
  <xacro:macro name="rotor" params="name side spin">
    <link name="${name}"><xacro:weigh mass="0.05"/></link>
    <joint name="${name}_shaft" type="continuous"><parent link="hull"/><child link="${name}"/>
      <origin xyz="0 ${side * 0.6 * sin(pi / 6)} 0"/><axis xyz="0 0 1"/></joint>
    <gazebo><plugin name="${name}" filename="librotors_gazebo_motor_model.so">
      <linkName>${name}</linkName><turningDirection>${spin}</turningDirection>
      <motorConstant>1e-5</motorConstant><maxRotVelocity>1000</maxRotVelocity>
    </plugin></gazebo>
  </xacro:macro>
</robot>"""


def template(text):
    return f'<robot name="r" xmlns:xacro="http://www.ros.org/wiki/xacro">{text}</robot>'


@pytest.fixture
def robot(tmp_path):
    own, common = tmp_path / "src/quad/urdf", tmp_path / "src/parts-main"
    own.mkdir(parents=True)
    common.mkdir()
    (common / "package.xml").write_text("<package><name>common_parts</name></package>")
    (common / "rotor.xacro").write_text(PARTS, encoding="utf-16")
    box((-0.1, -0.1, 0), (0.1, 0.1, 0.05)).export(common / "hull.stl")
    (own / "sizes.xacro").write_text(template('<xacro:property name="hull" value="1.5"/>'))
    (own / "quad.urdf.xacro").write_text(ROBOT)
    return own / "quad.urdf.xacro"


def test_a_template_imports_with_its_includes_arguments_meshes_and_motors(cli, robot):
    summary = cli("import", robot, "--out", "out/quad.toml", "--json").json
    assert (summary["mass"], summary["warnings"]) == (pytest.approx(1.85), [])
    loaded = cli("import", robot, "--out", "heavy.toml", "--arg", "payload:=1", "--json").json
    assert loaded["mass"] == pytest.approx(2.6)

    robot.unlink()
    scenario = twinlift.load("out/quad.toml", {"body.fixed": False})
    assert twinlift.trim(scenario).summary["commands"]["rotors.left.thrust"] == pytest.approx(
        1.85 * 9.81 / 2
    )
    source = scenario.parts["model"].source()
    assert source.robot.bodies["right"].origin == pytest.approx([0, 0.3, 0])
    assert [file.name for file in source.files] == ["quad.expanded.urdf", "hull.stl"]


def test_a_new_expansion_keeps_the_keys_of_the_scenario(cli, robot):
    cli("import", robot, "--out", "quad.toml", "--set", "model.bodies.left.mass=1 kg")
    again = ("import", robot, "--out", "quad.expanded.urdf", "--arg", "payload=0.5")
    assert cli(*again).status == 2
    assert cli(*again, "--force").status == 0
    assert twinlift.load("quad.toml").vehicle.mass == pytest.approx(1.5 + 0.5 + 1 + 0.05)


def test_a_template_of_an_sdf_keeps_the_models_that_it_includes(tmp_path):
    models = tmp_path / "a/b/models"
    for name in ("base", "craft"):
        (models / name).mkdir(parents=True)
    link = '<link name="a"><inertial><mass>2</mass></inertial></link>'
    (models / "base/model.sdf").write_text(f'<sdf><model name="base">{link}</model></sdf>')
    include = "<include><uri>model://${'ba' + 'se'}</uri></include>"
    (models / "craft/model.sdf.xacro").write_text(f"<sdf><model>{include}</model></sdf>")
    file = twinlift.import_model(models / "craft/model.sdf.xacro", tmp_path / "craft.toml").file
    assert twinlift.load(file).vehicle.mass == 2


@pytest.mark.parametrize(
    ("included", "out"),
    [("part.urdf", "part.urdf"), ("part.xacro", "part.xacro"), ("r.expanded.urdf", "r.toml")],
)
def test_an_import_does_not_overwrite_a_file_that_the_template_includes(cli, robot, included, out):
    part = robot.with_name("sizes.xacro").rename(robot.with_name(included))
    robot.write_text(ROBOT.replace("sizes.xacro", included))
    before = part.read_text()
    assert "is an input" in cli("import", robot, "--out", robot.with_name(out), "--force").err
    assert part.read_text() == before


def test_a_scenario_never_evaluates_a_template(cli, robot):
    Path("quad.toml").write_text(f"[model]\nfile = '{robot}'")
    result = cli("run", "quad.toml")
    assert result.status == 2
    assert "a scenario never evaluates" in result.err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('<link name="$(arg name)"/>', "name. Give it with --arg NAME=VALUE"),
        ('<xacro:include filename="$(find gone)/a.xacro"/>', "Package not found: gone"),
        ('<xacro:include filename="gone.xacro"/>', "gone.xacro"),
        ('<xacro:macro name="m"><xacro:m/></xacro:macro><xacro:m/>', "recursion"),
        ('<link name="${1 / 0}"/>', "division by zero"),
        ('<link name="${(lambda: ().__class__)()}"/>', "'__class__' is not allowed"),
        ('<link name="${(x for x in [1]).gi_frame}"/>', "'gi_frame' is not allowed"),
        ('<link name="${python.vars(int)}"/>', "xacro cannot expand it"),
        ("<link name=\"$(eval open('made', 'w'))\"/>", "xacro cannot expand it"),
        ('<link name="a"/>', "the model has no mass"),
    ],
)
def test_a_faulty_template_is_refused_and_leaves_nothing(cli, text, message):
    Path("model.xacro").write_text(template(text))
    result = cli("import", "model.xacro", "--out", "model.toml")
    assert result.status == 2
    assert "model.xacro" in result.err
    assert message in result.err
    assert [file.name for file in Path().iterdir()] == ["model.xacro"]
