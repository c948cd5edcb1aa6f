"""Pack the description, the sources and the binaries into one file."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4
from zipfile import ZIP_DEFLATED, ZipFile

from twinlift import files
from twinlift.errors import InputError, suggestion
from twinlift.interop.cgen import identifiers
from twinlift.interop.fmu.binaries import PLATFORMS, libraries
from twinlift.interop.fmu.description import description
from twinlift.interop.fmu.model import Model
from twinlift.scenario.scenario import Scenario


def write_fmu(
    scenario: Scenario,
    path: Path,
    force: bool,
    parameters: Sequence[str] = (),
    platforms: Sequence[str] = tuple(PLATFORMS),
) -> Path:
    files.claim(path, force)
    for name in set(platforms) - PLATFORMS.keys():
        raise InputError(f"there is no '{name}'. {suggestion(name, PLATFORMS)}", "platforms")
    model, guid = Model(scenario, parameters), f"{{{uuid4()}}}"
    (identifier,) = identifiers([f"twinlift {scenario.name}"])
    with (
        files.replacing(path) as draft,
        TemporaryDirectory() as scratch,
        ZipFile(draft, "w", ZIP_DEFLATED) as archive,
    ):
        archive.writestr("modelDescription.xml", description(model, identifier, guid))
        for name, text in model.sources(guid).items():
            archive.writestr(f"sources/{name}", text)
            Path(scratch, name).write_text(text, encoding="utf-8")
        systems = [PLATFORMS[name] for name in dict.fromkeys(platforms)]
        for name, code in libraries(Path(scratch), identifier, systems).items():
            archive.writestr(name, code)
    return path
