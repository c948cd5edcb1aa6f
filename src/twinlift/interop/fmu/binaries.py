"""Compile the FMU for each platform with Zig's C compiler."""

import platform
import struct
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from twinlift.errors import TwinliftError, optional
from twinlift.kernel.cores import cores

_ON_ARM_LINUX = sys.platform == "linux" and platform.machine() == "aarch64"
_FLAGS = "-std=c99 -O1 -fPIC -fvisibility=hidden -Wall -Wextra"
_DLL_ENTRY = "int DllMainCRTStartup(void) { return 1; }\n"
_PAGE_BITS = 14


@dataclass(frozen=True)
class Platform:
    folder: str
    suffix: str
    targets: Sequence[str]
    linked: str = "-lm"


# FMI 2.0 has one folder for a system, whatever its processor.
PLATFORMS = {
    "linux": Platform(
        "linux64", ".so", [f"{'aarch64' if _ON_ARM_LINUX else 'x86_64'}-linux-gnu.2.17"]
    ),
    # It takes the C library of Windows itself. Zig would need a minute to compile MinGW's.
    "windows": Platform(
        "win64", ".dll", ["x86_64-windows-gnu"], "-nostdlib -rtlib=compiler-rt entry.c -lucrtbase"
    ),
    "macos": Platform("darwin64", ".dylib", ["x86_64-macos.11.0", "aarch64-macos.11.0"]),
}


def fmi_headers() -> Path:
    """FMPy's copy. It is found without importing FMPy, which may print to standard output."""
    spec = find_spec("fmpy") or optional("fmpy", "hardware").__spec__
    assert spec and spec.origin
    return Path(spec.origin).with_name("c-code")


def libraries(sources: Path, identifier: str, systems: Sequence[Platform]) -> dict[str, bytes]:
    """The shared libraries of the `fmu.c` in a scratch folder, by their paths in the FMU."""
    optional("ziglang", "hardware")
    (sources / "entry.c").write_text(_DLL_ENTRY, encoding="ascii")
    with ThreadPoolExecutor(cores()) as pool:
        builds = {
            f"binaries/{system.folder}/{identifier}{system.suffix}": [
                pool.submit(_library, sources, identifier, system, target)
                for target in system.targets
            ]
            for system in systems
        }
    return {path: _universal([one.result() for one in built]) for path, built in builds.items()}


def _library(sources: Path, identifier: str, system: Platform, target: str) -> bytes:
    (sources / target).mkdir()
    compiled, library = f"{target}/fmu.o", f"{target}/{identifier}{system.suffix}"
    for arguments in (
        [*_FLAGS.split(), "-I", str(fmi_headers()), "-c", "fmu.c", "-o", compiled],
        ["-O1", "-shared", "-s", compiled, *system.linked.split(), "-o", library],
    ):
        command = [sys.executable, "-P", "-m", "ziglang", "cc", "-target", target, *arguments]
        run = subprocess.run(command, cwd=sources, capture_output=True, text=True, errors="replace")
        if run.returncode:
            raise TwinliftError(f"Zig could not build the FMU for {target}:\n{run.stderr[-2000:]}")
    return (sources / library).read_bytes()


def _universal(libraries: Sequence[bytes]) -> bytes:
    """Mach-O files joined as `lipo` joins them: a big-endian table, then each on its own page."""
    if len(libraries) == 1:
        return libraries[0]
    page = 1 << _PAGE_BITS
    table, body = struct.pack(">2I", 0xCAFEBABE, len(libraries)), b""
    for code in libraries:
        body += bytes(-len(body) % page)
        processor = struct.unpack_from("<2I", code, 4)
        table += struct.pack(">5I", *processor, page + len(body), len(code), _PAGE_BITS)
        body += code
    return table.ljust(page, b"\0") + body
