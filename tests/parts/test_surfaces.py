import math

import casadi as ca
import numpy as np
import pytest
from parts.craft import BOLTED, SERVO, WING, flown, moving, notices, scenario, wrench
from support import scenario_file, shared

from twinlift import InputError

PRESSURE_AREA = 0.5 * 1.225 * 20**2 * 0.5


def coefficients(vehicle, degrees, commands=None):
    """Lift, drag and moment at 20 m/s, for each angle of attack."""
    loads = vehicle.function(vehicle.wrench(vehicle.loads))
    rest, rows = vehicle.at_rest(commands or {}), []
    for alpha in np.radians(np.atleast_1d(degrees)):
        s, c = math.sin(alpha), math.cos(alpha)
        x = vehicle.x.pack(rest | moving(20 * c, 0, 20 * s))
        X, _, Z, _, M, _ = loads(x, vehicle.u.pack(commands)).full().ravel() / PRESSURE_AREA
        rows.append((X * s - Z * c, -X * c - Z * s, M / 0.25))
    return np.transpose(rows).squeeze()


def wing(**keys):
    return scenario(surfaces={"wing": WING | keys}).vehicle


def test_lift_is_linear_and_drag_parabolic_below_stall():
    vehicle = wing(lift=0.3, lift_slope=5.0, drag=0.02, moment=-0.05, span_efficiency=0.8)
    lift = 0.3 + 5 * math.radians(4)
    expected = [lift, 0.02 + lift**2 / (math.pi * 0.8 * 8)]
    assert coefficients(vehicle, 4)[:2] == pytest.approx(expected, rel=2e-3)
    assert coefficients(vehicle, 0)[2] == pytest.approx(-0.05, abs=1e-4)


def test_two_mirrored_halves_lift_as_the_whole_wing():
    half = WING | {"span": 1.0, "position": [0, -0.5, 0]}
    halves = scenario(surfaces={"left": half, "right": {"mirror": "left"}}).vehicle
    assert coefficients(halves, 5) == pytest.approx(coefficients(wing(), 5))


def test_lift_peaks_near_the_stated_angles_of_stall():
    degrees = np.arange(-18, 21, 0.25)
    lift = coefficients(wing(lift=0.1, stall=["-13 deg", "16 deg"]), degrees)[0]
    assert degrees[[lift.argmin(), lift.argmax()]] == pytest.approx([-13, 16], abs=2)


def test_square_to_the_flow_a_wing_is_a_plate_loaded_at_mid_chord():
    assert coefficients(wing(drag=0), 90) == pytest.approx([0, 1.2, -0.3], abs=1e-6)


def test_loads_are_smooth_through_a_whole_turn_and_drag_never_pushes():
    values = coefficients(wing(lift=0.4, moment=-0.1), np.arange(-180, 180.1, 0.25))
    assert np.abs(np.diff(values, 2)).max() < 0.02
    assert values[:, 0] == pytest.approx(values[:, -1])
    assert values[1].min() > 0


def test_at_rest_there_is_no_load_and_its_derivatives_are_finite():
    vehicle = wing(lift=0.4, control=SERVO)
    slopes = ca.jacobian(vehicle.x_dot, vehicle.x.symbols)
    assert wrench(vehicle) == pytest.approx(np.zeros(6), abs=1e-12)
    assert np.isfinite(vehicle.value(slopes, vehicle.at_rest({}), {})).all()


def test_a_quarter_chord_flap_follows_thin_aerofoil_theory():
    vehicle = wing(lift_slope=math.tau, control=SERVO | {"efficiency": 1})
    lift, _, moment = coefficients(vehicle, 0, {"surfaces.wing.deflection": 0.1})
    # Glauert's result for a hinge at θ = 120°.
    assert lift == pytest.approx(0.1 * 2 * (math.pi / 3 + math.sqrt(3) / 2), rel=1e-3)
    assert moment == pytest.approx(-0.1 * 3 * math.sqrt(3) / 8, rel=1e-3)


def test_linked_ailerons_have_one_command_and_only_roll():
    left = WING | {"position": [0, -1, 0], "control": SERVO}
    right = {"mirror": "left", "control": {"follows": "left", "ratio": -1}}
    vehicle = scenario(surfaces={"left": left, "right": right}).vehicle
    loads = wrench(vehicle, moving(20), {"surfaces.left.deflection": 0.1})
    assert list(vehicle.commands) == ["surfaces.left.deflection"]
    assert loads[3] > 10
    assert loads[[1, 2, 4, 5]] == pytest.approx(np.zeros(4), abs=1e-9)


def test_each_surface_feels_its_own_air_velocity_once():
    fin = WING | {"position": [-1, 0, 0], "orientation": ["90 deg", 0, 0]}
    calm = scenario(surfaces={"fin": fin}).vehicle
    windy = scenario(surfaces={"fin": fin}, air={"wind": [-20, -2, 0]}).vehicle
    slipping = wrench(calm, moving(20, 2))
    assert slipping[1] < 0 < slipping[5]
    assert wrench(windy) == pytest.approx(slipping)
    # The three-quarter chord is 1.125 m behind the axis of yaw.
    assert wrench(calm, moving(20) | {"rate.z": -2 / 1.125})[:3] == pytest.approx(slipping[:3])


@pytest.mark.parametrize("published", [False, True])
def test_a_polar_gives_its_own_values_on_a_wing_of_endless_span(published):
    if published:
        file = shared("data/polars/xf-clarky-il-500000.csv")
        table = np.loadtxt(file, delimiter=",", skiprows=11, usecols=(0, 1, 2, 4))
    else:
        table = np.loadtxt(
            file := scenario_file("aircraft/wing-polar.csv"), delimiter=",", skiprows=1
        )
    vehicle = wing(file=file, aspect_ratio=1e9)
    alpha, lift, drag, moment = table[(table[:, 0] > -3) & (table[:, 0] < 10)].T
    fitted = coefficients(vehicle, alpha)
    assert fitted[0] == pytest.approx(lift, abs=0.04)
    assert fitted[1] == pytest.approx(drag, rel=0.2)
    assert fitted[2] == pytest.approx(moment, abs=0.01)


@pytest.fixture
def thin_aerofoil(tmp_path):
    rows = (f"{a},{math.tau * math.radians(a):.5f},0.01" for a in range(-8, 9))
    (tmp_path / "thin.csv").write_text("\n".join(["alpha,cl,cd", *rows]))
    return tmp_path / "thin.csv"


def test_a_polar_is_corrected_for_the_wings_span(thin_aerofoil):
    lift, drag, _ = coefficients(wing(file=thin_aerofoil, aspect_ratio=8, span_efficiency=1), 5)
    assert lift == pytest.approx(math.tau * math.radians(5) / (1 + 2 / 8), rel=0.01)
    assert drag == pytest.approx(0.01 + lift**2 / (8 * math.pi), rel=0.02)


def test_a_thin_aerofoils_polar_lifts_as_the_default_section_on_any_planform(thin_aerofoil):
    shape = {"sweep": "35 deg", "taper": 0.4, "span": 1.0}
    lift = coefficients(wing(file=thin_aerofoil, **shape), 4)[0]
    assert lift == pytest.approx(coefficients(wing(**shape), 4)[0], rel=0.01)


@pytest.mark.parametrize(("wind", "told"), [([-20, 0, -1], False), ([-20, 0, -10], True)])
def test_leaving_the_polar_is_reported(thin_aerofoil, wind, told):
    surfaces = {"wing": WING | {"file": thin_aerofoil}}
    flight = flown(0.1, body=BOLTED, surfaces=surfaces, air={"wind": wind})
    assert ("surfaces.wing.file" in notices(flight)) == told
    assert flight.summary["surfaces.wing.fit_error"] < 0.01


def test_a_coefficient_beside_a_polar_is_refused(thin_aerofoil):
    with pytest.raises(InputError, match="the polar sets lift"):
        wing(file=thin_aerofoil, lift=0.2)


def test_a_named_aerofoil_has_the_lift_and_moment_of_thin_aerofoil_theory():
    # NACA 4412: no lift at -4.15°, and a moment coefficient of -0.106.
    lift, drag, moment = coefficients(wing(airfoil="NACA 4412"), [-4.15, 2])
    assert lift == pytest.approx([0, 4.58 * math.radians(6.15)], abs=0.04)
    assert moment == pytest.approx([-0.106, -0.106], abs=0.01)
    assert 0.007 < drag[0] < 0.02


def test_an_aerofoil_may_be_a_file_of_coordinates_or_a_polar(tmp_path, thin_aerofoil):
    x = (1 + np.cos(np.linspace(0, math.tau, 81))) / 2
    half = 0.6 * np.polyval([-0.1036, 0.2843, -0.3516, -0.126, 0], x) + 0.6 * 0.2969 * np.sqrt(x)
    camber = 0.02 * (1 - ((x - 0.4) / np.where(x < 0.4, 0.4, 0.6)) ** 2)
    y = camber + half * np.sign(40 - np.arange(81))
    np.savetxt(tmp_path / "drawn.dat", np.column_stack([x, y]), header="NACA 2412", comments="")
    drawn, named = (coefficients(wing(airfoil=a), 4) for a in (tmp_path / "drawn.dat", "naca2412"))
    assert drawn == pytest.approx(named, rel=0.02)
    as_file = coefficients(wing(file=thin_aerofoil), 4)
    assert coefficients(wing(airfoil=thin_aerofoil), 4) == pytest.approx(as_file)


@pytest.mark.parametrize(
    ("keys", "message"),
    [({"airfoil": "naca44"}, "not a known aerofoil"), ({"airfoil": "e63", "lift": 1}, "sets lift")],
)
def test_an_unknown_or_contradicted_aerofoil_is_refused(keys, message):
    with pytest.raises(InputError, match=message):
        wing(**keys)
