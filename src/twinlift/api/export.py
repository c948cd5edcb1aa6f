"""Write a scenario or a run in another tool's format."""

from importlib import import_module
from pathlib import Path
from typing import Any

from twinlift.errors import InputError, suggestion

_WRITERS = {"csv": "api.export:_csv", "mat": "api.export:_mat"}


def export(kind: str, source: Any, out: str | Path, *, force: bool = False, **options: Any) -> Path:
    """Export a saved run as `csv` or `mat`."""
    if kind not in _WRITERS:
        raise InputError(f"cannot export '{kind}'. {suggestion(kind, _WRITERS)}")
    module, _, function = _WRITERS[kind].partition(":")
    writer = getattr(import_module(f"twinlift.{module}"), function)
    return Path(writer(source, out, force=force, **options))


def _flight(run: Any) -> Any:
    from twinlift.api.flights import Flight, read

    return run if isinstance(run, Flight) else read(run)


def _csv(run: Any, out: str | Path, force: bool) -> Any:
    return _flight(run).to_csv(out, force=force)


def _mat(run: Any, out: str | Path, force: bool) -> Any:
    return _flight(run).to_mat(out, force=force)
