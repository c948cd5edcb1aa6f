"""An x86-64 Python under QEMU, and a Windows one under Wine, each unpacked into one folder.

It needs Debian 12, uv and, for Windows, micromamba. Nothing is installed outside the folder.
"""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).parents[1]
_PYTHON = "3.11"
# Under QEMU 7.2, NumPy's own AVX2 code sorts wrongly. Twinlift's loops still use AVX2.
_NUMPY = {"NPY_DISABLE_CPU_FEATURES": "X86_V3"}
# Wine 8 lacks this library, from which Rust's standard library takes its random numbers.
_RANDOM_BYTES = """
__declspec(dllimport) unsigned char SystemFunction036(void *, unsigned long);
__declspec(dllexport) int ProcessPrng(void *to, unsigned long long size) {
  return SystemFunction036(to, (unsigned long)size);
}
"""


def call(*command: str | Path, cwd: Path | None = None) -> None:
    subprocess.run([str(word) for word in command], cwd=cwd, check=True, stdout=sys.stderr)


def launcher(path: Path, *command: str | Path, **environment: str | Path) -> Path:
    """Write a program that runs a command with its own arguments."""
    words = ["env", *(f"{name}={value}" for name, value in environment.items()), *command]
    path.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, words))} "$@"\n', encoding="utf-8")
    path.chmod(0o755)
    return path


class Emulator:
    """Debian's x86-64 packages, and the QEMU that runs them."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.root = folder, folder / "root"
        self.qemu = [folder / "qemu/usr/bin/qemu-x86_64-static", "-cpu", "max", "-L", self.root]
        if not (done := folder / "unpacked").exists():
            self._unpack(f"python{_PYTHON}", "libstdc++6", "wine64", "wine")
            done.touch()

    def _unpack(self, *packages: str) -> None:
        apt = self.folder / "apt"
        for name in ("lists/partial", "archives/partial"):
            (apt / name).mkdir(parents=True, exist_ok=True)
        call("apt-get", "download", "qemu-user-static", cwd=apt)
        call("dpkg-deb", "-x", next(apt.glob("qemu-user-static*.deb")), self.folder / "qemu")
        (apt / "status").touch()
        settings = {"APT::Architecture": "amd64", "APT::Architectures": "amd64"}
        settings |= {"Dir::State": str(apt), "Dir::Cache": str(apt)}
        settings |= {"Dir::State::status": str(apt / "status")}
        apt_get = ["apt-get", "-qq", *(f"-o{name}={value}" for name, value in settings.items())]
        call(*apt_get, "update")
        call(*apt_get, "install", "--download-only", "--no-install-recommends", *packages)
        for package in sorted((apt / "archives").glob("*.deb")):
            call("dpkg-deb", "-x", package, self.root)
        for link in filter(Path.is_symlink, list(self.root.rglob("*"))):
            if (target := link.readlink()).is_absolute():
                link.unlink()
                link.symlink_to(os.path.relpath(self.root / target.relative_to("/"), link.parent))

    def linux(self) -> Path:
        """A program that acts as that Python, with Twinlift and what its core tests need."""
        _install("x86_64-manylinux_2_28", site := self.folder / "site", "pytest", "mujoco")
        python, real = self.folder / "python", self.root / f"usr/bin/python{_PYTHON}"
        # With this as its own name, the processes that Python starts are emulated too.
        command = [*self.qemu, "-0", python, real]
        return launcher(python, *command, PYTHONHOME=self.root / "usr", PYTHONPATH=site, **_NUMPY)

    def windows(self) -> Path:
        """A program that acts as a Python for Windows. It sees the folder as drive W."""
        home, wine = self.folder / "windows", self.root / "usr/lib/wine"
        if not (library := home / "bcryptprimitives.dll").exists():
            create = ["micromamba", "create", "-qy", "-c", "conda-forge", "--platform", "win-64"]
            call(*create, "--prefix", home, f"python={_PYTHON}")
            shutil.rmtree(home / "lib")  # Wine would confuse it with Lib.
            self._prepare_wine(wine)
            (source := home / "random.c").write_text(_RANDOM_BYTES, encoding="ascii")
            zig = [sys.executable, "-m", "ziglang", "cc", "-target", "x86_64-windows-gnu"]
            call(*zig, "-shared", "-o", library, source, "-ladvapi32")
        _install("x86_64-pc-windows-msvc", home / "Lib/site-packages", "fmpy")
        environment: dict[str, str | Path] = {
            **_NUMPY,
            "LC_ALL": "C.UTF-8",
            "WINEDEBUG": "-all",
            "WINEDLLOVERRIDES": "ucrtbase=n,b;mscoree,mshtml=",
            "WINEPREFIX": self.folder / "wine",
            "WINESERVER": wine / "wineserver",
        }
        if not (drive := self.folder / "wine/dosdevices/w:").exists():
            call(launcher(self.folder / "wineboot", wine / "wine64", "wineboot", **environment))
            drive.symlink_to(self.folder)
        python = "W:/windows/python.exe"
        return launcher(self.folder / "python.exe", wine / "wine64", python, **environment)

    def _prepare_wine(self, wine: Path) -> None:
        """Wine starts its own programs, and each must go through QEMU."""
        for name, program in (("wine64", "wine64"), ("wineserver", "wineserver64")):
            if not (real := wine / f"{program}.real").exists():
                (wine / program).rename(real)
            launcher(wine / name, *self.qemu, "-0", wine / name, real)
        libraries = self.root / "usr/lib/x86_64-linux-gnu/wine/x86_64-windows"
        zlib = bytearray((self.root / "usr/x86_64-w64-mingw32/lib/zlib1.dll").read_bytes())
        zlib[64:96] = b"Wine builtin DLL".ljust(32, b"\0")
        (libraries / "zlib1.dll").write_bytes(zlib)


def _install(platform: str, site: Path, *others: str) -> None:
    target = ["--python-platform", platform, "--python-version", _PYTHON, "--target", site]
    fresh = ["--reinstall-package", "twinlift"]
    call("uv", "pip", "install", "--quiet", *target, *fresh, CHECKOUT, *others)
