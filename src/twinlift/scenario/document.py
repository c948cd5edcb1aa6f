"""A scenario as plain TOML data: read from its files, merged, and overridden."""

import os
import re
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from twinlift.errors import InputError, in_file, suggestion
from twinlift.readers.text import read_text
from twinlift.scenario import format_1, nesting
from twinlift.scenario.missing_units import refuse_bare_numbers
from twinlift.schema.fields import names_a_file
from twinlift.schema.merging import flattened, merged, nested

FORMAT = 2
BUILT_IN = Path(__file__).parents[1] / "builtin"
LARGEST_SCENARIO = 10_000_000
OVERRIDE, _IN_PYTHON = "--set", "scenario"
FLOWN = "flown.toml"
"""The name of the scenario in a run's folder."""


def built_ins() -> dict[str, Path]:
    return {path.stem: path for path in sorted(BUILT_IN.glob("*.toml"))}


@dataclass(frozen=True)
class Document:
    """The merged keys of a scenario, before parts are mirrored, and where each was written."""

    source: str
    data: Mapping[str, Any] = field(default_factory=dict)
    origins: Mapping[str, str] = field(default_factory=dict)
    notices: Mapping[str, str] = field(default_factory=dict)
    """For each key whose value may have been meant differently, a note of how it was read."""
    defaults: Mapping[str, Any] = field(default_factory=dict)
    derived: Mapping[str, Any] = field(default_factory=dict)
    """`defaults` and `derived` hold the values that a record's omitted keys had when it ran."""
    copies: Mapping[str, str] = field(default_factory=dict)
    """The path of a saved sweep's own copy of each data file that it varies."""
    files: tuple[Path, ...] = ()
    """The scenario files that it was read from."""

    def origin(self, key: str) -> str:
        """The file that set this key, or the last to set anything in its nearest table."""
        while key:
            for name, file in reversed(list(self.origins.items())):
                if name == key or name.startswith(f"{key}."):
                    return f"{self.source} ({file})" if file == OVERRIDE else file
            key = key.rpartition(".")[0]
        return self.source

    def merged_with(self, data: Mapping[str, Any], origin: str, folder: Path) -> "Document":
        """Merge `data` over this document. File paths in `data` are relative to `folder`."""
        over = with_files(data, lambda name: self.copies.get(name) or absolute(name, folder))
        base, dropped = dict(self.data), over.pop("unset", [])
        dropped = list(map(str, dropped if isinstance(dropped, list) else [dropped]))
        with in_file(origin):
            refuse_bare_numbers(over)
            for key in dropped:
                base = _without(base, key.split("."), key)
            base = merged(base, over)
            nesting.check_mirrors(base)
        keys = dict.fromkeys(flattened(over), origin)
        kept = {key: file for key, file in self.origins.items() if key not in keys}
        changed = tuple(f"{key}." for key in (*keys, *dropped)) if self.notices else ()
        notices = {k: text for k, text in self.notices.items() if not f"{k}.".startswith(changed)}
        return replace(self, data=base, origins=kept | keys, notices=notices)

    def with_file(
        self, data: Mapping[str, Any], origin: str, folder: Path, flown: bool = False
    ) -> "Document":
        """Like `merged_with`, for a whole file or record, which is migrated from its format."""
        data, notices = dict(data), dict[str, str]()
        if version_of(data.pop("format", FORMAT), origin) == 1:
            data, notices = format_1.migrated(data, flown)
            if flown:
                data = with_files(data, lambda name: format_1.found(name, folder, notices))
        choices = {name: data.pop(name) for name in ("defaults", "derived") if name in data}
        for name, table in choices.items():
            if not isinstance(table, dict):
                raise InputError(f"expected a table of keys, not {table!r}", name, origin)
        document = self.merged_with(data, origin, folder)
        flat: dict[str, Any] = {name: flattened(table) for name, table in choices.items()}
        return replace(document, notices={**document.notices, **notices}, **flat)

    def overridden(self, overrides: Mapping[str, Any]) -> "Document":
        """Set values by dotted key. A `*` in a key stands for every part of a table."""
        document = self
        nesting.check_depth(overrides)
        # A new kind empties its table, so it goes before the keys that fill it again.
        for key in sorted(overrides, key=lambda k: (k != "unset", not k.endswith(".kind"))):
            for name in document.expand(key):
                data = nested(name, _plain(overrides[key]))
                document = document.merged_with(data, OVERRIDE, Path())
        return document

    def expand(self, key: str) -> list[str]:
        """The keys that a key with a `*` stands for."""
        table, star, rest = key.partition(".*")
        if not star:
            return [key]
        parts: Any = self.data
        for name in table.removeprefix("perturbed.").split("."):
            parts = parts.get(name) if isinstance(parts, dict) else None
        if not isinstance(parts, dict) or not parts:
            raise InputError(f"the scenario has no {table}", key, self.source)
        return [f"{table}.{name}{rest}" for name in parts]


def read_document(source: str | Path | Mapping[str, Any]) -> Document:
    """Read a built-in's name, a path or a dict, with all that it extends."""
    if not isinstance(source, str | os.PathLike | Mapping):
        raise InputError(f"expected a built-in's name, a path or a dict, not {source!r}")
    if isinstance(source, Mapping):
        nesting.check_depth(source)
        path, label, data = Path(_IN_PYTHON), _IN_PYTHON, _plain(source)
    else:
        path, label = _find(source, Path())
        data = _parse(path, label)
    layers, seen = [(data, label, path.parent)], {path.resolve(): None}
    while (parent := data.pop("extends", None)) is not None:
        if not isinstance(parent, str):
            raise InputError("expected a built-in name or a path", "extends", label)
        if len(layers) > nesting.MAX_EXTENDS:
            cause = f"this chain of files is past the limit of {nesting.MAX_EXTENDS:,}"
            raise InputError(cause, "extends", layers[0][1])
        path, parent_label = _find(parent, path.parent, child=label)
        if path.resolve() in seen:
            names = " -> ".join(p.name for p in (*seen, path))
            raise InputError(f"these files extend each other in a cycle: {names}", "extends", label)
        data, label = _parse(path, parent_label), parent_label
        layers.append((data, label, path.parent))
        seen[path.resolve()] = None
    document = Document(layers[0][1], files=tuple(seen))
    for data, label, folder in reversed(layers):
        document = document.with_file(data, label, folder, flown=Path(label).name == FLOWN)
    return document


def _find(source: str | Path, folder: Path, child: str = "") -> tuple[Path, str]:
    """Return a scenario's path and its name in messages. `child` is the file that extends it."""
    if isinstance(source, str) and source in built_ins():
        return built_ins()[source], source
    if os.path.isfile(path := folder / source):  # noqa: PTH113 (it takes a name of any length)
        return path, str(path)
    cause = f"no such file or built-in scenario. {suggestion(str(source), built_ins())}"
    if child:
        raise InputError(f"'{source}': {cause}", "extends", child)
    raise InputError(cause, file=path)


def version_of(stated: object, file: str | Path) -> int:
    """The format that a scenario, a record or a sweep states, if this Twinlift reads it."""
    if type(stated) is not int:
        raise InputError(f"expected a whole number without quotes, not {stated!r}", "format", file)
    if not 1 <= stated <= FORMAT:
        cause = f"this Twinlift reads format 1 to {FORMAT}, not {stated}. A newer one may read it"
        raise InputError(cause, "format", file)
    return stated


_OTHER_FILES = {
    (".urdf", ".xacro", ".sdf", ".mjcf", ".xml"): (
        "a robot's model",
        "Make a scenario of it with `twinlift import`",
    ),
    (".ulg", ".bin", ".bbl", ".bfl", ".csv", ".xlsx", ".mat"): (
        "a log or a table",
        "Compare it with a scenario by `twinlift compare`",
    ),
    (".plan", ".waypoints"): ("a ground station's mission", "Name it in a leg's `plan.file`"),
    (".html",): ("a web page", "Open it in a browser, or give the folder of its run"),
}


def _parse(path: Path, label: str) -> dict[str, Any]:
    for suffixes, (kind, instead) in _OTHER_FILES.items():
        if path.suffix.lower() in suffixes:
            raise InputError(f"this is {kind}, and not a scenario. {instead}", file=label)
    text = read_text(path, LARGEST_SCENARIO)
    try:
        nesting.check_toml(text)
        data = tomllib.loads(text)
        nesting.check_depth(data)
    except InputError as error:
        raise InputError(error.cause, error.key, label) from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"not valid TOML: {error}.{_toml_hint(text, error)}", file=label) from None
    except ValueError:
        raise InputError("an integer in this file has too many digits", file=label) from None
    return data


def _toml_hint(text: str, error: Exception) -> str:
    place = re.search(r"line (\d+)", str(error))
    line = text.split("\n")[int(place[1]) - 1 if place else -1].partition("#")[0]
    hints = {
        "[“”‘’„]": 'The quotes are curly; type straight ones (")',
        r"\\": "Write a path with forward slashes, or in single quotes",
        "[\u00a0\u2212\u2013]": "The line contains a non-breaking space or a typographic minus",
        r"=\s*-?\d+,\d": "Use a decimal point, not a comma",
        r"[=\[,]\s*-?[\d.]+\s*[^\W\deE]": 'A number with a unit goes in quotes, as in "8.5 kg"',
        r"=\s*(True|False|TRUE|FALSE)": "Write true and false in lower case",
        r"=\s*[A-Za-z]": "Text goes in quotes",
    }
    return next((f" {hint}" for pattern, hint in hints.items() if re.search(pattern, line)), "")


def parse_value(text: str) -> Any:
    """Parse a value from the command line, where text and quantities need no quotes."""
    nesting.check_toml(text := text.strip())
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except ValueError:
        flat_list = text.startswith("[") and text.endswith("]") and text.count("[") == 1
        return [parse_value(item) for item in text[1:-1].split(",")] if flat_list else text
    nesting.check_depth(value)
    return value


def _plain(value: Any) -> Any:
    """Convert Python and NumPy containers and numbers to the types that TOML gives."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Mapping):
        plain: dict[str, Any] = {}
        for key, item in value.items():
            name, dot, rest = key.partition(".")
            item = _plain(item)
            plain[name] = merged(plain.get(name), nested(rest, item) if dot else item, name)
        return plain
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return str(value) if isinstance(value, Path) else value


def _without(table: Any, path: list[str], key: str) -> dict[str, Any]:
    if not isinstance(table, dict) or path[0] not in table:
        hint = suggestion(path[0], table if isinstance(table, dict) else ())
        raise InputError(f"'{key}' is not inherited, so it cannot be dropped. {hint}", "unset")
    rest = {name: value for name, value in table.items() if name != path[0]}
    return table | {path[0]: _without(table[path[0]], path[1:], key)} if path[1:] else rest


def with_files(value: Any, change: Callable[[str], str], key: str = "") -> Any:
    """A copy of a scenario's data in which the path of each data file is changed."""
    if isinstance(value, Mapping):
        # In `files.0`, the place in the list stands where a key's name would.
        return {
            name: with_files(item, change, key if name.isdecimal() else name)
            for name, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [with_files(item, change, key) for item in value]
    if not isinstance(value, str):
        return value
    is_file = key in ("file", "files", "geometry") or (key == "airfoil" and names_a_file(value))
    return change(value) if is_file else value


def files_in(data: Mapping[str, Any]) -> list[str]:
    names: list[str] = []

    def note(name: str) -> str:
        names.append(name)
        return name

    with_files(data, note)
    return names


def absolute(name: str, folder: Path) -> str:
    return (folder / name.replace("\\", "/")).absolute().as_posix()
