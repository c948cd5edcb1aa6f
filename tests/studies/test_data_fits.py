import math

import numpy as np
import pytest
from parts.craft import BOLTED, LAG, WING, commanding, flown, notices, scenario, wrench
from support import shared

import twinlift
from twinlift import InputError

UIUC = [f"apce_16x8_{name}.txt" for name in ("static_2150od", "2154od_4968", "2155od_5027")]


def fitted(*files, **options):
    (found,) = twinlift.fit(*files, **options).summary["fits"]
    return found


def written(folder, name, text):
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


def made_up_table(folder, name, advances=range(7)):
    rows = (f"{J / 10} {0.1 - 0.002 * J**2} 0.03" for J in advances)
    return written(folder, name, "\n".join(["J CT CP", *rows]))


@pytest.mark.parametrize(("folder", "count"), [("propellers", 8), ("thrust-stand", 3)])
def test_every_real_propeller_file_loads_with_its_error(folder, count):
    files = [f for f in shared(f"data/{folder}").iterdir() if not f.match("*.PE0")]
    files = [f for f in files if not f.match("*_geom.txt")]
    assert len(files) == count
    for file in files:
        size = {"diameter": "5 in"} if folder == "thrust-stand" else {}
        rotor = LAG | {"propeller": {"files": [file], **size}}
        vehicle = scenario(rotors={"a": rotor}).vehicle
        assert wrench(vehicle, commands={"rotors.a.thrust": 2})[2] == pytest.approx(-2)
        assert "rotors.a.propeller.fit_error" in vehicle.figures
        assert 0 < fitted(file)["thrust_error"] < 0.04


def test_every_real_polar_loads_with_its_error():
    files = sorted(shared("data/polars").iterdir())
    assert len(files) == 3
    for file in files:
        vehicle = scenario(surfaces={"a": WING | {"file": file}}).vehicle
        assert 0 < float(vehicle.signals["surfaces.a.fit_error"].value) < 0.05
        assert fitted(file)["lift_slope"] == pytest.approx(math.tau, rel=0.15)


def test_the_16x8_has_its_published_coefficients_at_rest():
    measured = fitted(*(shared(f"data/propellers/{name}") for name in UIUC))
    computed = fitted(shared("data/propellers/PER3_16x8E.dat"))
    assert [measured[c][0] for c in ("thrust", "power")] == pytest.approx([0.0956, 0.0285], 0.02)
    assert [computed[c][0] for c in ("thrust", "power")] == pytest.approx([0.0856, 0.0279], 0.02)
    assert measured["diameter"] == computed["diameter"] == pytest.approx(16 * 0.0254)


def test_repeated_rows_count_once(tmp_path):
    assert fitted(made_up_table(tmp_path, "a_16x8_run_5000.txt", [*range(7), 6, 6]))["rows"] == 7


def test_uiucs_sweep_has_twenty_distinct_rows():
    assert fitted(shared(f"data/propellers/{UIUC[2]}"))["rows"] == 20


def between_speeds(file):
    keys = {"files": [file], "speeds": ["4500 rpm", "6500 rpm"]}
    rotor = scenario(rotors={"a": LAG | {"propeller": keys}}).parts["rotors.a"]
    fit = rotor.propeller.built("").table
    return fit.thrust[0], fit.power[0]


def test_speeds_picks_the_rows_that_are_fitted(tmp_path):
    lines = ["10x7 (10x7.dat)"]
    for rpm, at_rest in ((3000, 0.08), (5000, 0.12), (6000, 0.12), (9000, 0.2)):
        lines += [f"PROP RPM = {rpm}", "V J Pe Ct Cp PWR Torque Thrust"]
        lines += [f"1 {J / 10} 0.5 {at_rest - 0.002 * J**2} 0.05 1 1 1" for J in range(7)]
    file = written(tmp_path, "PER3_10x7.dat", "\n".join(lines))
    assert between_speeds(file) == pytest.approx((0.12, 0.05), rel=1e-3)


def test_apcs_10x7_has_its_published_coefficients_at_middling_speeds():
    found = between_speeds(shared("data/propellers/PER3_10x7SF.dat"))
    assert found == pytest.approx((0.1568, 0.082), rel=0.05)


def test_a_real_stand_log_gives_back_its_own_rows():
    found = fitted(shared("data/thrust-stand/StepsTest_2020-05-22_102946.csv"))
    square = (21984 * math.tau / 60) ** 2
    assert found["thrust_constant"] * square == pytest.approx(35.235e-3 * 9.80665, rel=0.02)
    assert found["torque_constant"] * square == pytest.approx(2.968e-3, rel=0.02)
    assert fitted(shared("data/thrust-stand/a1_11.csv"))["torque_constant"] is None


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("RPM,Thrust (N),Torque (N·m)", "{n},{T},{Q}"),
        ("Speed (rpm);Thrust [g];Torque [Nmm]", "{n};{grams};{Nmm}"),
        ("thrust_N\ttorque_Nm\tspeed_rpm", "-{T}\t-{Q}\t{n}"),
    ],
)
def test_a_stand_log_gives_its_constants_in_any_units_and_either_sign(tmp_path, header, row):
    def line(n):
        T, Q = np.array([2e-5, 4e-7]) * (n * math.tau / 60) ** 2
        return row.format(n=n, T=T, Q=Q, grams=T / 9.80665e-3, Nmm=Q * 1e3)

    log = written(tmp_path, "log.csv", "\n".join([header, *map(line, range(0, 7000, 1000))]))
    found = fitted(log, diameter="10 in")
    assert (found["thrust_constant"], found["torque_constant"]) == pytest.approx((2e-5, 4e-7))
    assert found["thrust"][0] == pytest.approx(2e-5 * math.tau**2 / (1.225 * 0.254**4))


@pytest.mark.parametrize(
    ("thrust", "inflow", "told"), [(20, 10, False), (20, 30, True), (20, -6, True), (39, 0, True)]
)
def test_a_table_used_outside_its_range_is_reported(tmp_path, thrust, inflow, told):
    table = made_up_table(tmp_path, "mine_16x8_run_5000.txt")
    rotors = {"a": LAG | {"propeller": {"files": [table]}}}
    tables = commanding({"rotors.a.thrust": thrust}) | {"air": {"wind": [0, 0, inflow]}}
    flight = flown(0.1, body=BOLTED, rotors=rotors, **tables)
    assert (
        "0 to 0.6, up to 5,000 rpm" in notices(flight).get("rotors.a.propeller.files", "")
    ) == told


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("J CT CP\n0 0.1 0.03\n0.2 0.O9 0.03\n0.4 0.05 0.02", "line 3: '0.O9' in column 'CT'"),
        ("J CT\n0 0.1\n0.2 0.09\n0.4 0.05", "no column is named 'CP'. Found: 'J', 'CT'"),
        ("J CT CP\n0 0.1 0.03\n0.2 0.09 0.03", "3 rows or more, and there are 2"),
        ("J CT CP\n0 -0.1 0.03\n0.2 -0.1 0.03\n0.4 -0.1 0.03", "no thrust or no power at rest"),
        ("9x6\nPROP RPM = 1000\n0 0 0 0.1 0.05", "line 3: expected 8 or more numbers"),
        ("9x6\nPROP RPM = 1000\n", "no rows of numbers follow"),
        ("rpm,thrust\n1000,20\n2000,80", "'thrust' needs its unit"),
        ("rpm,thrust (N)\n0,2\n0,8", "no row has both a rotor speed and a thrust"),
        ("time (s),thrust (N)\n0,2\n1,8", "no column is named 'rpm'"),
        ("alpha,cl,cd\n0,0,0.01\n1,0.1,-0.01", "line 3: a drag coefficient must be positive"),
        ("alpha,cl,cd\n0,0,0.01\n1,0.1,0.01", "3 or more angles of attack"),
        ("", "no rows"),
    ],
)
def test_an_unusable_file_is_refused_with_its_line_and_cause(cli, tmp_path, text, message):
    result = cli("fit", written(tmp_path, "bad.txt", text))
    assert result.status == 2
    assert "bad.txt" in result.err
    assert message in result.err


def test_tables_of_two_propellers_are_fitted_apart_and_refused_on_one_rotor(cli, tmp_path):
    names = [*(f"a_16x8_run_{rpm}.txt" for rpm in (4000, 5000, 6000)), "b_10x7_run_5000.txt"]
    files = [made_up_table(tmp_path, name) for name in names]
    assert [len(fit["files"]) for fit in cli("fit", *files, "--json").json["fits"]] == [3, 1]
    assert cli("fit", *files).out.count("Thrust error") == 2
    with pytest.raises(InputError, match="different propellers"):
        _ = scenario(rotors={"a": LAG | {"propeller": {"files": files}}}).vehicle
