"""A record's own copies of the files that its scenario reads.

They lie in `flown-data/DIGEST/`, where the digest is that of the names and contents inside. A file
keeps its name, from which some readers take its format or a propeller's size.
"""

import os
import re
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from hashlib import sha1
from pathlib import Path
from typing import Any

from twinlift import files
from twinlift.errors import InputError, blaming
from twinlift.scenario.document import files_in
from twinlift.scenario.scenario import Scenario
from twinlift.schema import DataFile
from twinlift.sim.records.choices import all_tables

DATA = "flown-data"
PLUGIN_PREFIX = "twinlift_plugin_"
"""Of the name of a module that was loaded from a file named on the command line."""
_MOST_IN_MEMORY = 8_000_000
_MARKUP = (".xml", ".urdf", ".sdf", ".mjcf", ".world")


@dataclass(frozen=True)
class _Copy:
    source: Path
    digest: str
    content: bytes | None
    """A small file is kept, so that a flight can be saved after the file has been edited."""


@dataclass
class Copies:
    """The files to hold, by their paths from the record's folder."""

    held: dict[str, _Copy] = field(default_factory=dict)
    _names: dict[str, str] = field(default_factory=dict)

    @staticmethod
    def stored(manifest: Mapping[str, Any], folder: Path) -> "Copies":
        """Those of a record on disk."""
        if any(Path(name).parts[:1] != (DATA,) or ".." in Path(name).parts for name in manifest):
            raise InputError("its list of data files is damaged", file=folder)
        return Copies({n: _Copy(folder / n, about["sha1"], None) for n, about in manifest.items()})

    @property
    def manifest(self) -> dict[str, Any]:
        return {n: {"sha1": c.digest, "source": c.source.as_posix()} for n, c in self.held.items()}

    def name_of(self, path: str | Path) -> str:
        """The copy's path, or the same path for a file that is not held."""
        return self._names.get(os.path.normpath(path), str(path))

    def add_data(self, scenario: Scenario) -> None:
        for part in (*scenario.parts.values(), *scenario.nominal.parts.values()):
            if paths := part.included_files():
                self._add_model(paths)
        for file in data_files(scenario):
            self.add(file.path)

    def add_module(self, name: str) -> str | None:
        """The copy of a module, if it came from a file that was named on the command line.

        Any other is left out: a user's own script may hold what they would not pass on.
        """
        path = Path(getattr(sys.modules.get(name), "__file__", None) or "").absolute()
        return self.add(path) if name.startswith(PLUGIN_PREFIX) and path.is_file() else None

    def add(self, path: Path) -> str:
        if os.path.normpath(path) not in self._names:
            self._add_group({path.name: _copy_of(path)})
        return self.name_of(path)

    def _add_model(self, paths: Sequence[Path]) -> None:
        """Its files keep their places, from as far up as a model's meshes are looked for."""
        home = paths[0].parent
        near = [path for path in paths if path.anchor == home.anchor]
        root = Path(os.path.commonpath([home.parent.parent, *(path.parent for path in near)]))
        tops = {root / path.relative_to(root).parts[0] for path in near}
        group = {}
        for path in paths:
            place = path if path in near else home / path.parent.name / path.name
            copy = _copy_of(path)
            if path == paths[0] or path.suffix.lower() in _MARKUP:
                content = _with_relative_paths(path.read_bytes(), tops, home)
                copy = _Copy(path, sha1(content).hexdigest(), content)
            group[place.relative_to(root).as_posix()] = copy
        self._add_group(group)

    def _add_group(self, group: Mapping[str, _Copy]) -> None:
        digest = _group_digest({name: copy.digest for name, copy in group.items()})
        for name, copy in group.items():
            self.held[f"{DATA}/{digest}/{name}"] = copy
            self._names[os.path.normpath(copy.source)] = f"{DATA}/{digest}/{name}"

    def write(self, folder: Path) -> None:
        for name, copy in self.held.items():
            if digest_of(target := folder / name) == copy.digest:
                continue
            with files.replacing(files.claim(target, force=True)) as draft:
                if copy.content is not None:
                    draft.write_bytes(copy.content)
                elif copy.source.is_file():
                    shutil.copyfile(copy.source, draft)
                if digest_of(draft) != copy.digest:
                    cause = "it has changed since the flight, whose record must hold it. Restore it"
                    raise InputError(cause, file=copy.source)

    def check(self) -> None:
        for copy in self.held.values():
            if (digest := digest_of(copy.source)) != copy.digest:
                fate = "has been changed" if digest else "is missing"
                cause = f"the record's own copy of this file {fate}. Restore the whole folder"
                raise InputError(cause, file=copy.source)


def listed_files(about: Mapping[str, Any], folder: Path) -> Iterator[Path]:
    """The data files of a run or a sweep: each original, and its copy in this folder."""
    yield from (folder / name for name in files_in(about["scenario"]))
    for name, held in about.get("files", {}).items():
        yield from (Path(held["source"]), folder / name)


def data_files(scenario: Scenario) -> Iterator[DataFile]:
    for _, table in all_tables(scenario):
        for value in vars(table).values():
            items = value if isinstance(value, tuple) else [value]
            yield from (item for item in items if isinstance(item, DataFile))


def with_present_files(scenario: Scenario) -> Scenario:
    """Read again if a data file was edited after it was loaded, so that what flies is held."""
    same = all(digest_of(file.path) == file.digest for file in set(data_files(scenario)))
    return scenario if same else Scenario(scenario.document)


def digest_of(path: Path) -> str | None:
    try:
        return DataFile.read(path).digest
    except ValueError:
        return None


def remove_unused(folder: Path, used: Mapping[str, Any]) -> None:
    """Delete the copies that the record does not list. One that was edited or added to stays."""
    wanted = {Path(name).parts[1] for name in used}
    for group in (folder / DATA).glob("[0-9a-f]" * 12):
        if group.name in wanted or group.is_symlink() or not group.is_dir():
            continue
        inside = (p for p in group.rglob("*") if p.is_file() and p.parent.name != "__pycache__")
        digests = {
            path.relative_to(group).as_posix(): digest_of(path)
            for path in inside
            if not files.is_draft(path)
        }
        if not digests or _group_digest(digests) == group.name:
            shutil.rmtree(group)
    with suppress(OSError):
        (folder / DATA).rmdir()


def _group_digest(digests: Mapping[str, str | None]) -> str:
    return sha1(ascii(sorted(digests.items())).encode()).hexdigest()[:12]


def _copy_of(path: Path) -> _Copy:
    with blaming():
        return _with_content(DataFile.read(path))


@lru_cache(maxsize=64)
def _with_content(file: DataFile) -> _Copy:
    """Flights that read the same file share its content."""
    if file.path.stat().st_size > _MOST_IN_MEMORY:
        return _Copy(file.path, file.digest, None)
    return _Copy(file.path, file.digest, file.path.read_bytes())


def _with_relative_paths(markup: bytes, tops: set[Path], home: Path) -> bytes:
    """A full path in a model would lead from the copy back to the original."""
    for top in sorted(tops):
        full = rb"""(?<=["'>])(?:file://)?%s(?=[/"'<])""" % re.escape(os.fsencode(top.as_posix()))
        relative = os.fsencode(Path(os.path.relpath(top, home)).as_posix())
        markup = relative.join(re.split(full, markup))
    return markup
