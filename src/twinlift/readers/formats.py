"""Formats that users have and Twinlift does not read, and what to export in their place."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from twinlift.errors import InputError, in_file

_FROM_CAD = "Export a vehicle as URDF or MJCF with STL meshes, or a wing's outline as DXF or STL"
_AS_TABLE = "Export the data as CSV"
_AS_WORKBOOK = "Save it as .xlsx or CSV"
_FROM_MATLAB = "In MATLAB, write the signals with writetable, or as vectors with save -v7"


@dataclass(frozen=True)
class _Format:
    name: str
    instead: str
    suffixes: str = ""
    start: bytes = b""
    """A pattern for its first bytes, which identifies it under any file name."""


_FORMATS = (
    _Format("a STEP file", _FROM_CAD, ".step .stp .p21", rb"\s*ISO-10303-21;"),
    _Format("an IGES file", _FROM_CAD, ".iges .igs"),
    _Format("a SolidWorks file", _FROM_CAD, ".sldprt .sldasm .slddrw"),
    _Format("a Fusion file", _FROM_CAD, ".f3d .f3z"),
    _Format("an Inventor file", _FROM_CAD, ".ipt .iam"),
    _Format("a CATIA file", _FROM_CAD, ".catpart .catproduct"),
    _Format("a Parasolid file", _FROM_CAD, ".x_t .x_b"),
    _Format("a Creo or NX file", _FROM_CAD, ".prt .asm"),
    _Format("a FreeCAD file", _FROM_CAD, ".fcstd"),
    _Format("a Rhino file", _FROM_CAD, ".3dm"),
    _Format("a SketchUp file", _FROM_CAD, ".skp"),
    _Format("a Blender or FBX scene", _FROM_CAD, ".blend .fbx"),
    _Format("a USD scene", _FROM_CAD, ".usd .usda .usdc .usdz"),
    _Format("an OpenVSP model", f"{_FROM_CAD}, and polars as CSV", ".vsp3"),
    _Format("an AutoCAD DWG drawing", "Save it as DXF", ".dwg", rb"AC10\d\d\0"),
    _Format("an XFLR5 project", "Export each polar as text or CSV", ".xfl .wpa .fl5"),
    _Format(
        "a Simulink model",
        "Export its logged signals as .mat or CSV, or a Simscape vehicle as URDF. "
        "To fly a Twinlift vehicle in Simulink, use `twinlift export fmu`",
        ".slx .mdl",
    ),
    _Format("a MATLAB 7.3 (HDF5) file", _FROM_MATLAB, "", rb"MATLAB 7\.3"),
    _Format("a MATLAB figure or live script", _FROM_MATLAB, ".fig .mlx"),
    _Format("an HDF5 file", _AS_TABLE, ".h5 .hdf5", rb"\x89HDF"),
    _Format("a LabVIEW TDMS file", _AS_TABLE, ".tdms", rb"TDSm"),
    _Format("a ROS bag", "Export its topics as CSV", ".bag .mcap .db3", rb"#ROSBAG|\x89MCAP"),
    _Format("a MAVLink telemetry log", "Use the autopilot's own .ulg or .bin log", ".tlog"),
    _Format("an ArduPilot log in text", "Use the .bin that it was made from", "", rb"FMT, ?128,"),
    _Format("a motion-capture take", "Export it as CSV from Motive or Vicon", ".c3d .tak .x2d"),
    _Format("a NumPy or pickle file", _AS_TABLE, ".npy .npz .pkl .pickle", rb"\x93NUMPY"),
    _Format("an Origin project", _AS_TABLE, ".opj .opju"),
    _Format("an Apple Numbers file", _AS_WORKBOOK, ".numbers"),
    _Format("a Word document", "Copy its table into a workbook or a CSV file", ".doc .docx"),
    _Format("a PDF", "Export a table as CSV, or a drawing as DXF or SVG", ".pdf", rb"%PDF-"),
    _Format(
        "a picture",
        "Trace an outline as SVG or DXF, or digitise a plot as CSV",
        ".png .jpg .jpeg .bmp .tif .tiff",
        rb"\x89PNG|\xff\xd8\xff",
    ),
    _Format("an archive", "Unpack it first", ".zip .7z .rar .tar .gz .bz2 .xz", rb"\x1f\x8b"),
    # Not by its suffix: many loggers write tab-separated text and name it .xls.
    _Format(
        "an old Excel workbook (.xls), or one with a password",
        f"{_AS_WORKBOOK}, with no password",
        start=rb"\xd0\xcf\x11\xe0",
    ),
)


def first_bytes(path: Path) -> bytes:
    """The start of a file. It is empty if the file is unreadable, which its reader reports."""
    try:
        with path.open("rb") as stream:
            return stream.read(128)
    except OSError:
        return b""


def refuse_unsupported(path: Path) -> None:
    """Raise an `InputError` that names the file's format, if it is a known one that is not read."""
    head = first_bytes(path)
    by_suffix = [known for known in _FORMATS if path.suffix.lower() in known.suffixes.split()]
    by_content = [known for known in _FORMATS if known.start and re.match(known.start, head)]
    for found in by_suffix + by_content:
        cause = f"this is {found.name}, which Twinlift does not read. {found.instead}"
        raise InputError(cause, file=path)


@contextmanager
def reading(kind: str, file: str | Path = "") -> Iterator[None]:
    """Turn the many kinds of error that libraries raise for a damaged file into an `InputError`."""
    with in_file(file):
        try:
            yield
        except InputError:
            raise
        except Exception as error:
            raise InputError(
                f"it cannot be read as {kind}, and may be damaged ({error!r})"
            ) from None
