"""Which column of a log stands for which signal."""

from collections.abc import Mapping, Sequence

from twinlift.errors import InputError, suggestion
from twinlift.parts.pwm import Pwm
from twinlift.readers.logs import Log, Source, TableLog
from twinlift.scenario.mission.replay import calibrated, calibrated_outputs
from twinlift.scenario.scenario import Scenario
from twinlift.schema.patterns import selects

_PULSES = ("output", "aux")


def columns_of(
    log: Log, scenario: Scenario, units: Mapping[str, str], given: Mapping[str, Source]
) -> dict[str, Source]:
    """The source of each signal in `units` that the log holds. What is `given` wins."""
    for name in given.keys() - units.keys():
        raise InputError(f"no signal is named '{name}'. {suggestion(name, units)}", "--map")
    commands = scenario.vehicle.commands
    found = log.recognised(units)
    if any(map(_is_measured, given)):  # Whoever pairs a stand's columns has chosen among them.
        found = {name: source for name, source in found.items() if not _is_measured(name)}
    outputs = calibrated_outputs(log, commands, scenario.parts)
    found |= {f"command.{name}": source for name, source in outputs.items()}
    found |= {name: source for name in units if name not in given and (source := log.find(name))}
    found |= given
    for pwm in scenario.parts.values():
        if isinstance(pwm, Pwm) and not isinstance(log, TableLog):
            source = given.get(f"command.{pwm.command}")
            if source and source == Source(source.name) and source.name.startswith(_PULSES):
                found[f"command.{pwm.command}"] = calibrated(source, commands[pwm.command], pwm)
    return {name: found[name] for name in units if name in found}


def _is_measured(name: str) -> bool:
    return name != "time" and not name.startswith("command.")


def chosen(signals: Mapping[str, Source], only: Sequence[str]) -> dict[str, Source]:
    """Those that `only` names, if it names any. `rate` and `rate.*` both stand for a vector."""
    for pattern in only:
        if not any(selects(pattern, name) for name in signals):
            cause = f"the log has no '{pattern}'. {suggestion(pattern, signals)}"
            raise InputError(cause, "--only")
    return {n: s for n, s in signals.items() if not only or any(selects(p, n) for p in only)}
