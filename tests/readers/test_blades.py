import math

import numpy as np
import pytest
from parts.craft import scenario
from pytest import approx
from support import scenario_file, shared

import twinlift
from twinlift import InputError
from twinlift.aero.airfoil_shape import drawn_shape, named_shape
from twinlift.parts import blade
from twinlift.readers.airfoil import read_outline
from twinlift.readers.blade import read_blade
from twinlift.schema import DataFile
from validation.rotors import Tunnel

PLAIN = "r/R,c/R,twist\n0.2,0.15,30\n0.6,0.2,15\n1,0.05,9\n"
SIZE = {"blades": 2, "diameter": 0.4}


def written(folder, text, name="blade.csv"):
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


def test_apc_and_uiuc_files_give_their_size():
    apc = read_blade(shared("data/propellers/10x7SF-PERF.PE0"))
    uiuc = read_blade(shared("data/propellers/apcsf_10x7_geom.txt"))
    for shape in (apc, uiuc):
        assert (shape.diameter, shape.blades) == (approx(0.254), 2)
        assert shape.chord.max() == approx(0.225, rel=0.03)
    # Its pitch is 7 in.
    twist = np.interp(0.75, apc.station, apc.twist)
    assert twist == approx(math.atan(7 / (7.5 * math.pi)), rel=1e-3) and apc.inertia == 4.2e-5


@pytest.mark.parametrize(
    "text",
    [
        "Radius (mm);Chord (cm);Twist (deg)\n40;3;30\n120;4,0;15\n200;1;9\n",
        "r/R\tchord (m)\tbeta (rad)\n1\t0.01\t0.15708\n0.6\t0.04\t0.2618\n0.2\t0.03\t0.5236\n",
        "r_R,c_R,theta\n0.2,0.15,30\n0.6,0.2,15\n1,0.05,9\n",
    ],
)
def test_a_blade_is_the_same_in_any_units_and_order(tmp_path, text):
    loads = [
        Tunnel(SIZE | {"geometry": str(written(tmp_path, each, name))})(500, 5)
        for each, name in ((PLAIN, "plain.csv"), (text, "other.csv"))
    ]
    assert loads[1] == approx(loads[0], rel=1e-3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("radius,chord,twist\n1,1,30\n5,1,9\n", "unit of 'radius' is unknown"),
        ("r/R,c/R,twist\n0.2,0.1,0.5\n1,0.1,0.15\n", "degrees or radians"),
        ("r/R,c/R,twist\n0.2,0.1,30\n0.6,0.1,9\n", "the tip is at 1"),
        ("r/R,c/R,twist\n0.2,0.1,30\n1,0.1,9\n1,0.2,9\n", "its own radius"),
        ("r/R,c/R,twist\n0.2,-0.1,30\n1,0.1,9\n", "must be positive"),
        ("r/R,chord (m),twist\n0.2,30,30\n1,10,9\n", "would cover the disc"),
        ("r/R,c/R,twist,t/c\n0.2,0.1,30,12\n1,0.1,9,9\n", "share of the chord"),
        ("r/R,c/R\n0.2,0.1\n1,0.1\n", "no column is named 'twist'"),
    ],
)
def test_an_impossible_or_ambiguous_blade_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        Tunnel(SIZE | {"geometry": str(written(tmp_path, text))})


def naca4412():
    x = (1 - np.cos(np.linspace(0, math.pi, 40))) / 2
    half = 0.6 * (0.2969 * x**0.5 - 0.126 * x - 0.3516 * x**2 + 0.2843 * x**3 - 0.1036 * x**4)
    line = 0.04 * (1 - ((x - 0.4) / np.where(x < 0.4, 0.4, 0.6)) ** 2)
    return np.c_[x, line + half], np.c_[x, line - half]


@pytest.mark.parametrize("layout", ["selig", "lednicer", "millimetres", "typeset", "y first"])
def test_an_outline_has_the_zero_lift_angle_of_thin_aerofoil_theory(tmp_path, layout):
    upper, lower = naca4412()
    rows = (
        np.r_[[[40, 40]], upper, lower] if layout == "lednicer" else np.r_[upper[::-1], lower[1:]]
    )
    text = "NACA 4412\n" + "".join(f" {x:.5f}  {y:.5f}\n" for x, y in rows)
    if layout == "millimetres":
        text = "".join(f"{150 * x:.3f};{150 * y:.3f};0\n" for x, y in rows).replace(".", ",")
    if layout == "typeset":
        text = text.replace("-", "\N{MINUS SIGN}")
    if layout == "y first":
        text = "y,x\n" + "".join(f"{y:.5f},{x:.5f}\n" for x, y in rows)
    for shape in (drawn_shape(*read_outline(written(tmp_path, text))), named_shape("NACA 4412")):
        assert math.degrees(shape.camber_lift / math.tau) == approx(4.15, abs=0.15)
        assert shape.thickness == approx(0.12, abs=0.002)


def test_a_point_that_cannot_be_read_is_not_skipped(tmp_path):
    rows = np.r_[naca4412()[0][::-1], naca4412()[1][1:]]
    text = "".join(f"{x:.5f} {y:.5f}\n" if y >= 0 else f"{x:.5f} ({-y:.5f})\n" for x, y in rows)
    with pytest.raises(InputError, match=r"line \d+: expected x and y"):
        read_outline(written(tmp_path, text))


@pytest.mark.parametrize("section", ["clarky", "naca4412"])
def test_a_polar_gives_the_rotor_of_the_section_that_it_is_of(tmp_path, section):
    blades = SIZE | {"geometry": str(written(tmp_path, PLAIN))}
    if section == "clarky":
        polar = str(scenario_file("aircraft/wing-polar.csv"))
    else:
        polar = str(shared("data/polars/NACA_4412_T1_Re0.100_M0.00_N6.0.txt"))
    fitted, named = (Tunnel(blades | {"airfoil": each})(500, 5) for each in (polar, section))
    assert fitted == approx(named, rel=0.05)


def test_the_files_are_relative_to_the_scenario_and_are_kept_in_its_record(tmp_path):
    files = [written(tmp_path, PLAIN)]
    outline = np.r_[naca4412()[0][::-1], naca4412()[1][1:]]
    files.append(written(tmp_path, "".join(f"{x:.5f} {y:.5f}\n" for x, y in outline), "foil.dat"))
    text = """
        body = { mass = 1, inertia = [1, 1, 1], fixed = true }
        run.duration = 0.05
        [rotors.a]
        position = [0, 0, 0]
        spin = "cw"
        speed = "5000 rpm"
        propeller = { geometry = "blade.csv", airfoil = "foil.dat", blades = 2, diameter = 0.4 }
    """
    first = twinlift.simulate(twinlift.load(written(tmp_path, text, "stand.toml")))
    first.save(tmp_path / "record")
    for file in files:
        file.unlink()
    again = twinlift.simulate(twinlift.load(tmp_path / "record"))
    assert (
        again["rotors.a.thrust"] == approx(first["rotors.a.thrust"])
        and again["rotors.a.thrust"][0] > 1
    )


def test_a_blade_is_fitted_once_and_then_read_from_the_disk(tmp_path, monkeypatch):
    def fitted(text, name):
        return blade.fitted_blade(
            DataFile.read(str(written(tmp_path, text, name))), 0.4, 2, None, False
        )

    first = fitted(PLAIN, "first.csv")
    monkeypatch.setattr(blade, "fit_blade", lambda *_: 1 / 0)
    assert fitted(PLAIN, "copy.csv") == first
    with pytest.raises(ZeroDivisionError):
        fitted(PLAIN.replace(",15", ",16"), "steeper.csv")


def test_a_geometry_must_say_how_many_blades_it_has(tmp_path):
    rotor = {"position": [0, 0, 0], "spin": "cw", "speed": "10 rpm"}
    rotor["propeller"] = {"geometry": str(written(tmp_path, PLAIN)), "diameter": 0.4}
    with pytest.raises(InputError, match=r"propeller\.blades: this key is required"):
        _ = scenario(rotors={"a": rotor}).vehicle
