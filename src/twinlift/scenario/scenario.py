"""A scenario: one flight, described in full and checked."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from twinlift.assembly import PARTS, Part
from twinlift.assembly.part import kinds_in
from twinlift.control import CONTROLLERS, Controller
from twinlift.control.guidance.failsafe import Failsafe
from twinlift.control.guidance.limits import GuidanceSettings
from twinlift.errors import InputError, blaming, in_file, suggestion, within
from twinlift.kernel import is_symbolic
from twinlift.plant.vehicle import Parts, Vehicle, assemble
from twinlift.scenario.document import Document
from twinlift.scenario.metrics import Metric, metrics_of
from twinlift.scenario.mission import Leg
from twinlift.scenario.mission.legs import check_order, with_start_times
from twinlift.scenario.named_parts import NamedParts
from twinlift.scenario.perturbations import perturbations, separated, without_perturbations
from twinlift.scenario.requirements import Bounds, Requirement
from twinlift.scenario.settings import Initial, Run
from twinlift.schema import Table, require, validate

T = TypeVar("T", bound=Table)
TABLES: dict[str, type[Table]] = {
    "initial": Initial,
    "mission": Leg,
    "run": Run,
    "guidance": GuidanceSettings,
    "failsafe": Failsafe,
    "verdict": Bounds,
    "require": Requirement,
    "metrics": Metric,
}
"""Those that are neither a part nor the controller."""
_OWN_KEYS = ("name", "control", "perturbed", *TABLES)


class Scenario:
    """The checked tables of a document. `parts` are by dotted key, such as `rotors.left`."""

    def __init__(self, document: Document) -> None:
        self.document = document
        with self.naming_files():
            self.document = document = separated(document)
            data = document.data
            for table in sorted(data.keys() - {*kinds_in(data), *_OWN_KEYS}):
                hint = suggestion(table, [*PARTS.all(), *_OWN_KEYS, "extends", "format", "unset"])
                raise InputError(f"unknown key. {hint}", table)
            self.nominal = self
            """The scenario without its `[perturbed]` table: all that the controller knows."""
            if "perturbed" not in data:
                self._read(data)
                return
            self.nominal = Scenario(without_perturbations(document))
            # The nominal scenario is valid, so any error comes from that table, and from its file.
            with within("perturbed"), in_file(""):
                self._read(self.nominal.document.overridden(perturbations(document)).data)

    def _read(self, data: Mapping[str, Any]) -> None:
        self.name = str(data.get("name", Path(self.document.source).stem))
        self.parts = parts_of(data)
        self.control = _control(data.get("control", {}))
        self.initial = validate(Initial, data.get("initial", {}), "initial")
        self.run = validate(Run, data.get("run", {}), "run")
        self.bounds = validate(Bounds, data.get("verdict", {}), "verdict")
        self.metrics = metrics_of(data.get("metrics", {}))
        self.mission, self.requirements = (
            _listed(Leg, data, "mission"),
            _listed(Requirement, data, "require"),
        )
        if not self.control.closed_loop and not any(leg.guides for leg in self.mission):
            self.mission = with_start_times(self.mission)
        check_order(self.mission)
        self.guidance = validate(GuidanceSettings, data.get("guidance", {}), "guidance")
        self.failsafe = (
            validate(Failsafe, data["failsafe"], "failsafe") if "failsafe" in data else None
        )
        for part in self.parts.values():
            part.check_among(self.parts, self.run.engine)
        self._check_start()

    def _check_start(self) -> None:
        down = self.initial.position[2]
        fix = "" if is_symbolic(down) else f": a height of {down:g} m is {-down:g}"
        with blaming("initial.position"):
            require(down <= 0, f"the start is below ground. Down is positive{fix}")

    def changed(self, overrides: Mapping[str, Any]) -> "Scenario":
        """Return a copy of the scenario with these values set, by dotted key."""
        return Scenario(self.document.overridden(overrides))

    @property
    def vehicle(self) -> Vehicle:
        with self.naming_files():
            return assemble(self.parts)

    @contextmanager
    def naming_files(self) -> Iterator[None]:
        """Add to each `InputError` raised inside the name of the file that set its key."""
        try:
            yield
        except InputError as error:
            error.file = error.file or self.document.origin(error.key)
            raise

    @property
    def is_designed(self) -> bool:
        """Whether a controller's design or a trim follows the vehicle's values."""
        return bool(self.control.closed_loop or self.initial.trim)

    def __repr__(self) -> str:
        return f"<Scenario {self.name}: {', '.join(self.parts)}; {self.control.kind}>"


def _listed(model: type[T], data: Mapping[str, Any], name: str) -> tuple[T, ...]:
    if not isinstance(tables := data.get(name, []), list):
        raise InputError(f"write each of these as [[{name}]], in double brackets", name)
    return tuple(validate(model, table, f"{name}.{i}") for i, table in enumerate(tables))


def completed(data: Mapping[str, Any]) -> dict[str, Any]:
    """The data with what one table implies for others, such as an estimator's sensors."""
    for table, model in kinds_in(data).items():
        data = model.completed(data) if table in data else data
    return dict(data)


def parts_of(data: Mapping[str, Any]) -> dict[str, Part]:
    """Read the parts in a fixed order, so that the order of a file's tables has no effect."""
    parts: dict[str, Part] = {}
    named = NamedParts(data := completed(data))
    for table, model in kinds_in(data).items():
        if model.named:
            parts |= named.of_kind(table)
        else:
            parts[table] = validate(model, data.get(table, {}), table)
    return Parts(parts)


def _control(data: Any) -> Controller:
    kind = data.get("kind", "open-loop") if isinstance(data, dict) else "open-loop"
    if not (model := CONTROLLERS.get(str(kind))):
        hint = f"{suggestion(str(kind), CONTROLLERS.all())} A law of your own needs --plugin."
        raise InputError(f"unknown kind {kind!r}. {hint}", "control.kind")
    return validate(model, data, "control")
