"""Take a user's own parts and controllers to the workers of a cluster."""

import pickle
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import import_module
from importlib.abc import MetaPathFinder, SourceLoader
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_loader
from pathlib import Path

import pyarrow as pa

from twinlift.assembly import PARTS
from twinlift.control import CONTROLLERS
from twinlift.errors import optional
from twinlift.sim.variants import USING_CASADI
from twinlift.studies.sweeps.rows import fly_rows, forget_rows

_NEVER_SENT = ("twinlift", "__main__")


@dataclass(frozen=True)
class Plugins:
    sources: Mapping[str, tuple[str, bytes]] = field(default_factory=dict)
    """By name, the path and the text of each module: those of plug-ins, and their helpers."""
    modules: tuple[str, ...] = ()
    """Those that define a plug-in."""
    pickled: tuple[tuple[str, bytes], ...] = ()
    """By table or kind: the classes of a script or a notebook, which must not run again."""


class _Importer(MetaPathFinder, SourceLoader):  # type: ignore[misc]
    """Imports the modules that this worker was sent."""

    plugins = Plugins()

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return spec_from_loader(name, self) if name in self.plugins.sources else None

    def get_filename(self, fullname: str) -> str:
        return self.plugins.sources[fullname][0]

    def get_data(self, path: str) -> bytes:
        return dict(self.plugins.sources.values())[path]

    def install(self, plugins: Plugins) -> None:
        if self not in sys.meta_path:
            sys.meta_path.insert(0, self)
        for name in {*self.plugins.sources, *plugins.sources}:
            sys.modules.pop(name, None)
        self.plugins = plugins
        for name in plugins.modules:
            import_module(name)
        for name, data in plugins.pickled:
            cls = pickle.loads(data)
            (CONTROLLERS if hasattr(cls, "design") else PARTS).add(name, cls)


_importer, _installed = _Importer(), [Plugins()]


def plugins_in(text: str) -> Plugins:
    """Those whose table or kind the study's text names."""
    sources, modules, pickled = dict[str, tuple[str, bytes]](), [], []
    for name, cls in (*PARTS.loaded().items(), *CONTROLLERS.loaded().items()):
        if cls.__module__.startswith("twinlift.") or name not in text:
            continue
        module, file = cls.__module__, _file_of(sys.modules.get(cls.__module__))
        if module == "__main__" or "<locals>" in cls.__qualname__ or not file.is_file():
            pickled.append((name, code := optional("cloudpickle", "cluster").dumps(cls)))
        else:
            modules.append(module)
            sources[module] = str(file), (code := file.read_bytes())
        sources |= _helpers(code + module.encode(), file, module)
    return Plugins(sources, tuple(modules), tuple(pickled))


def _file_of(module: object) -> Path:
    """A package that is only a folder is given the name of an empty file in it."""
    own = getattr(module, "__dict__", {})
    folder = next(iter(own.get("__path__") or ()), None)
    return Path(own.get("__file__") or (Path(folder, "__init__.py") if folder else ""))


def _helpers(code: bytes, file: Path, module: str) -> dict[str, tuple[str, bytes]]:
    """The modules from a plug-in's folder that it names, and those that they name in turn."""
    depth = module.count(".") + (file.name == "__init__.py")
    home = file.resolve().parents[depth] if file.is_file() else Path.cwd()
    beside, found = {}, dict[str, tuple[str, bytes]]()
    if home.name in ("site-packages", "dist-packages"):
        return found
    for name, other in sorted(sys.modules.copy().items()):
        place = home.joinpath(*name.split("."))
        own = (place.with_name(f"{place.name}.py"), place / "__init__.py")
        if name.partition(".")[0] not in _NEVER_SENT and (path := _file_of(other).resolve()) in own:
            beside[name] = path
    while named := [
        name
        for name in beside
        if name not in found and all(word.encode() in code for word in name.split("."))
    ]:
        for name in named:
            path = beside[name]
            found[name] = str(path), path.read_bytes() if path.is_file() else b""
            code += found[name][1]
    return found


def fly_with(plugins: Plugins, text: str, rows: range) -> pa.Table:
    """A worker may outlive a sweep, so it loads a plug-in again once that has been edited."""
    with USING_CASADI:
        if plugins != _installed[0]:
            _importer.install(plugins)
            forget_rows()
            _installed[0] = plugins
    return fly_rows(text, rows)
