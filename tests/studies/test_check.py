import pytest
from support import CLOSED_FORM, scenario_file

import twinlift
from twinlift.scenario.document import built_ins


def findings(source, overrides):
    return twinlift.check(twinlift.load(source, overrides)).findings


@pytest.mark.parametrize("name", built_ins())
def test_every_built_in_passes_with_no_warning(cli, name, monkeypatch):
    verdict = twinlift.check(name)
    monkeypatch.setattr("twinlift.cli.check.check", lambda _: verdict)  # One is printed twice.
    result = cli("check", name, "--json")
    assert (result.status, result.json["findings"]) == (0, [])
    assert "Nothing was found" in cli("check", name).out


def test_rotors_ahead_of_the_centre_of_mass_are_named_as_the_cause(cli):
    result = cli("check", scenario_file("examples/bicopter-cannot-hover.toml"), "--json")
    finding = result.json["findings"][0]
    assert (result.status, finding["level"], finding["key"]) == (1, "error", "rotors.left.position")
    # The weight times 0.35 m when level, and times 0.1 m with the rotors tilted 90 degrees.
    for part in ("29.2 N·m nose up", "8.34 N·m", "0.35 m", "aft", "tilt.range"):
        assert part in finding["message"]
    assert result.json["effects"]["rotors.left.thrust"]["moment"] == pytest.approx(
        [0.6, 0.35, -0.02]
    )


def test_lift_and_authority_are_those_of_a_hand_calculation():
    verdict = twinlift.check("bicopter")
    assert verdict.lift_over_weight == pytest.approx(160 / (8.5 * 9.81))
    assert verdict.authority["roll"][1] == pytest.approx(2 * 0.6 * (80 - 41.6925), rel=0.01)


@pytest.mark.parametrize(
    ("overrides", "level", "key", "words"),
    [
        ({"rotors.left.position.z": 0}, "error", "rotors.left.position", "no pitch authority"),
        ({"body.mass": 8500}, "warning", "body.mass", "wrong unit"),
        ({"body.mass": 8500}, "error", "rotors.left.max_thrust", "vertical force"),
        ({"body.inertia": [5000, 5000, 5300]}, "warning", "body.inertia", "gyration of 30 m"),
        ({"rotors.left.position": [0, -600, -100]}, "warning", "rotors.left", "reaches 608 m"),
        ({"body.mass": 15.5}, "warning", "rotors.left.max_thrust", "little for control"),
        ({"run.step": "40 ms"}, "error", "run.step", "rotors.left.tilt"),
        ({"mission.0.velocity": [0, 0, -40]}, "error", "mission.0.velocity", "no trim at 40 m/s"),
        ({"perturbed.rotors.left.time_constant": 0.35}, "warning", "control", "margins of only"),
        ({"perturbed.rotors.left.time_constant": 2}, "error", "control", "unstable"),
    ],
)
def test_a_fault_is_found_with_its_key(overrides, level, key, words):
    found = findings("bicopter", overrides)
    assert any((f.level, f.key) == (level, key) and words in f.message for f in found), found


@pytest.mark.parametrize(
    ("overrides", "key", "words"),
    [
        ({"mission.1.cruise.airspeed": 60}, "mission.1.cruise.airspeed", "no trim"),
        ({"control.transition.vertical_velocity_p": 60}, "control", "unstable at mission.1.cruise"),
    ],
)
def test_a_fault_that_shows_only_in_cruise_is_found(overrides, key, words):
    (finding,) = findings("tiltrotor", overrides)
    assert finding.key == key and words in finding.message


def test_rotors_level_with_the_centre_of_mass_lack_pitch_authority_in_wind_too():
    level = {"rotors.left.offset": [0, 0, 0], "rotors.left.position.z": 0}
    (finding,) = findings("tiltrotor", level)
    assert finding.key == "rotors.left.position" and "no pitch authority" in finding.message


def test_linked_tilts_lose_yaw_authority_and_keep_roll():
    (finding,) = findings("bicopter", {"rotors.right.tilt.follows": "left"})
    assert (finding.level, "no yaw authority" in finding.message) == ("warning", True)


def test_wings_strike_only_once_their_tips_can_cross_the_centre_line():
    # From 14 mm out, a 70 mm spar reaches the centre line at 90 + asin(0.2) = 101.5 degrees.
    # The trailing edge lags, so it never gets there first.
    assert findings("flapper-stand", {"wings.left.stroke.amplitude": "88 deg"}) == []
    (strike,) = findings("flapper-stand", {"wings.left.stroke.amplitude": "104 deg"})
    assert (strike.key, "strike" in strike.message) == ("wings.left.stroke", True)


def test_a_flapper_that_cannot_lift_itself_is_told_by_how_much():
    heavy = {"body.fixed": False, "body.mass": "89 g"} | CLOSED_FORM
    verdict = twinlift.check(twinlift.load("flapper-stand", heavy))
    # The reference lift at 30 Hz, scaled to the top frequency of 55 Hz.
    assert verdict.lift_over_weight == pytest.approx(0.1886 * (55 / 30) ** 2 / 0.981, rel=0.03)
    assert verdict.failed


@pytest.mark.parametrize("rate", [100, 10_000])
def test_a_small_downward_gain_margin_is_found_at_any_control_rate(rate):
    found = findings("bicopter", {"control.pitch.rate_p": 3, "control.rate": rate})
    (finding,) = found
    assert finding.level == "warning" and "pitch loop" in finding.message
    assert "dB downward" in finding.message and "Raise its gain" in finding.message


@pytest.mark.parametrize(("gain", "advice"), [(1, "Raise its gain"), (80, "Lower its gains")])
def test_an_unstable_loop_is_told_which_way_to_move_its_gain(gain, advice):
    (finding,) = findings("bicopter", {"control.pitch.rate_p": gain})
    assert finding.level == "error" and advice in finding.message


def test_a_flappers_regulator_gets_advice_in_its_own_keys():
    found = findings("flapper-averaged", {"control.bandwidth": "4 Hz"})
    assert found and all("control.bandwidth" in finding.message for finding in found)


def test_a_gain_lowered_by_its_downward_margin_makes_the_loop_unstable():
    gains = {"rate_p": 3, "rate_i": 4}
    margins = twinlift.check(twinlift.load("bicopter", {"control.pitch": gains})).margins["pitch"]

    def levels(share):
        lowered = {name: gain * share * margins.gain_reduction for name, gain in gains.items()}
        return {finding.level for finding in findings("bicopter", {"control.pitch": lowered})}

    assert (levels(1.05), levels(0.95)) == ({"warning"}, {"error"})


@pytest.mark.parametrize(
    "command",
    [
        ["check"],
        ["run"],
        ["trim"],
        ["linearize"],
        ["identify", "--out", "twin.toml"],
        ["tune", "--out", "tuned.toml"],
        ["sweep", "--vary", "body.mass=[0.019, 0.02]"],
    ],
    ids=lambda command: command[0],
)
def test_a_wing_a_thousand_times_too_light_is_refused_with_its_key(cli, command):
    """With added mass such a wing flies, so this one has none."""
    light = ["--set", "wings.left.mass=0.0625mg", "--set", "wings.left.aero.kind=closed-form"]
    result = cli(command[0], "flapper", *command[1:], *light)
    assert result.status == 2
    assert "wings.left.mass" in result.err and "10,000 steps a beat" in result.err


def test_a_hinge_that_is_far_too_stiff_is_refused_too(cli):
    result = cli("check", "flapper-stand", "--set", "wings.left.feather.stiffness=200")
    assert result.status == 2 and "wings.left.feather" in result.err and "a beat" in result.err


def test_rotors_over_the_wing_are_told_what_their_wakes_take():
    over_the_wing = {"rotors.left.position.y": -0.6, "rotors.left.max_thrust": "100 N"}
    verdict = twinlift.check(twinlift.load("tiltrotor-ideal", over_the_wing | {"mission": []}))
    assert any("press its wings down" in note for note in verdict.notes)
    # The wing blocks three quarters of each disc, and so takes about 45% of the thrust.
    assert verdict.lift_over_weight == pytest.approx(0.55 * 200 / (9.1 * 9.81), rel=0.1)
