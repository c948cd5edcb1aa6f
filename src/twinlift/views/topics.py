"""Choose the signals that a flight's report shows, and group them into charts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from twinlift.assembly.payloads import Payloads
from twinlift.errors import capital
from twinlift.schema import NED, XYZ
from twinlift.schema.patterns import selects
from twinlift.views.signals import Signals, setpoint_of


@dataclass(frozen=True)
class Line:
    label: str
    signal: str
    wanted: str = ""
    """The signal that it should follow."""
    sign: float = 1.0


@dataclass(frozen=True)
class Topic:
    name: str
    title: str
    lines: Sequence[Line]
    limits: Sequence[tuple[float, str]] = ()
    """Levels to mark, in SI, with their labels."""
    demands: Sequence[str] = ()
    """The axes whose saturation explains an error here."""
    note: str = ""


def _followed(label: str, signal: str, sign: float = 1.0) -> Line:
    return Line(label, signal, setpoint_of(signal), sign)


def _vector(name: str, title: str, components: Sequence[str]) -> Topic:
    return Topic(name, title, [Line(c, f"{name}.{c}") for c in components])


def _scalar(name: str, title: str) -> Topic:
    return Topic(name, title, [Line(title.lower(), name)])


_TILTS = ("roll", "pitch")
_MOTION = (
    Topic("height", "Height", [_followed("height", "position.down", -1)], demands=["lift"]),
    Topic("position", "Position", [_followed(c, f"position.{c}") for c in NED[:2]]),
    _scalar("position_error", "Distance from the wanted position"),
    Topic("speed", "Speed", [_followed("over ground", "speed"), Line("through air", "airspeed")]),
    Topic("attitude", "Attitude", [_followed(a, f"euler.{a}") for a in _TILTS], demands=_TILTS),
    Topic("heading", "Heading", [_followed("yaw", "euler.yaw")], demands=["yaw"]),
)
_REST = (
    _vector("stand.force", "Force on the stand", XYZ),
    _vector("stand.moment", "Moment on the stand", XYZ),
    _scalar("blend", "Share of cruise control"),
    _vector("wind", "Wind", NED),
    Topic(
        "power", "Power", [Line("electrical", "power"), Line("wings against the air", "aero_power")]
    ),
    _scalar("battery.voltage", "Battery voltage"),
    _scalar("battery.current", "Battery current"),
    _scalar("battery.charge", "Battery charge"),
)


def report_topics(signals: Signals) -> list[Topic]:
    """The topics that this flight has signals for, in the order of its report."""
    vehicle = signals.vehicle
    weight = [(vehicle.mass * vehicle.gravity, "weight")] if vehicle.gravity else []
    lift = replace(_scalar("lift", "Lift"), limits=weight)
    motion = [
        topic for topic in _present(_MOTION, signals) if vehicle.floating or _moves(topic, signals)
    ]
    return [*motion, *_present([*_actuators(signals), lift, *_payloads(signals), *_REST], signals)]


def _payloads(signals: Signals) -> Iterator[Topic]:
    names = signals.vehicle.shared(Payloads)
    for signal, title in (("swing", "Swing of the payload"), ("tension", "Tension of the line")):
        lines = [Line(name.partition(".")[2], f"{name}.{signal}") for name in names]
        yield Topic(f"payloads.{signal}", title, lines)
    lines = [Line(name.partition(".")[2], f"{name}.position.down", sign=-1) for name in names]
    yield Topic("payloads.height", "Height of the payload", lines)


def _moves(topic: Topic, signals: Signals) -> bool:
    return any(signals[line.signal].std() > 1e-9 for line in topic.lines)


def _present(topics: Sequence[Topic], signals: Signals) -> Iterator[Topic]:
    for topic in topics:
        if lines := [line for line in topic.lines if line.signal in signals]:
            lone = len(lines) == 1 < len(topic.lines)
            yield replace(topic, title=topic.title + f", {lines[0].label}" * lone, lines=lines)


def _actuators(signals: Signals) -> Iterator[Topic]:
    """Commands of one kind share a chart, such as the thrusts of all rotors."""
    groups: dict[tuple[str, str], list[tuple[str, str]]] = {}
    for name, command in signals.vehicle.commands.items():
        table, _, rest = name.partition(".")
        label, _, quantity = rest.partition(".")
        group = f"{table}.{quantity}" if quantity else table
        groups.setdefault((group, command.unit), []).append((label or name, name))
    for (group, _), members in groups.items():
        lines = [
            Line(label, follower, f"command.{name}")
            if (follower := signals.commanded(name)) in signals and follower != f"command.{name}"
            else Line(label, f"command.{name}")
            for label, name in members
        ]
        commands = [signals.vehicle.commands[name] for _, name in members]
        limits = sorted({float(end) for c in commands for end in (c.low, c.high)})
        name = members[0][1] if len(members) == 1 else group
        title = name.replace(".", ": ").replace("_", " ")
        topic = Topic(name, capital(title), lines, [(x, "limit") for x in limits])
        if any(line.signal.endswith(".static_thrust") for line in lines):
            given = [Line(label, name) for label, name in members if name in signals]
            yield replace(topic, lines=given, limits=())
            static = f"{topic.title.removesuffix('thrust')}static thrust"
            topic = replace(topic, title=static, note="in still air, at the same rotor speed")
        yield topic


def matching(pattern: str, signals: Signals) -> list[Topic]:
    """The signals with this name, prefix or pattern of stars, with a topic for each unit."""
    by_unit: dict[str, list[Line]] = {}
    for name, unit in signals.units.items():
        if selects(pattern, name):
            line = Line(name.removeprefix(f"{pattern}."), name, signals.wanted(name))
            by_unit.setdefault(unit, []).append(line)
    return [Topic(pattern, pattern, lines) for lines in by_unit.values()]
