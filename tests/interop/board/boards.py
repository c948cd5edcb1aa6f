"""Build an exported controller, and stand it at the far end of a link on this computer."""

import os
import select
import shutil
import socket
import subprocess
import threading
from contextlib import ExitStack, contextmanager, suppress

import numpy as np
import pytest
from support import ROOT, stack

from twinlift.interop.board.frames import Kind

FIRMWARE = ROOT / "examples" / "firmware"
LOOPBACK = "127.0.0.1"
_QUICK_FOR_BOARD = "CFLAGS=-Og --param=ira-max-conflict-table-size=0"
"""The full allocation of registers would take half as long again."""


def needs(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")


def run(*command, folder=None):
    """The output of a command that must succeed, and without a warning."""
    needs(command[0])
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout + done.stderr
    return done.stdout


def make(folder, *arguments, firmware=False, quick=True):
    """To be `quick`, a long source is optimised only as far as it must be to fit the board."""
    needs("cc")
    if quick and (folder / "controller.c").stat().st_size > 200_000:
        arguments += (_QUICK_FOR_BOARD if firmware and not arguments else "CFLAGS=-O0",)
    where = [FIRMWARE, f"CONTROLLER={folder}"] if firmware else [folder]
    return run("make", "--silent", "-C", *where, *arguments)


def firmware_of(folder, quick=True):
    """The image for an STM32F405, with its bytes of flash, and of RAM with the stack."""
    needs("arm-none-eabi-gcc")
    make(folder, firmware=True, quick=quick)
    sizes = run("arm-none-eabi-size", image := folder / "firmware.elf").splitlines()[1]
    text, data, bss = map(int, sizes.split()[:3])
    return image, text + data, data + bss


def most_instructions(flight):
    """With `-icount shift=3` an instruction takes 8 ns, and the board's timer runs at 168 MHz."""
    return flight.summary["link"]["board_step_ticks"] / (8e-9 * 168e6)


def run_with(folder, body):
    """The numbers that a `main` with this body prints, where it has the controller to call."""
    includes = '#include <math.h>\n#include <stdio.h>\n#include "controller.h"\n'
    (folder / "user.c").write_text(f"{includes}int main(void) {{ {body} return 0; }}")
    make(folder)
    run("cc", "user.c", "libcontroller.a", "-lm", "-o", "user", folder=folder)
    return [float(word) for word in run(folder / "user").split()]


@contextmanager
def _process(command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def desktop_board(folder):
    """The URL of the controller in a folder, running as a process."""
    make(folder)
    make(folder, "desktop", f"SOURCES={folder / 'libcontroller.a'}", firmware=True)
    with _process([folder / "desktop"], stdout=subprocess.PIPE, text=True) as process:
        yield process.stdout.readline().strip()


@contextmanager
def emulated_board(firmware, *options):
    """The URL of the serial port of an STM32F405 in qemu."""
    needs("qemu-system-arm")
    with socket.create_server((LOOPBACK, 0)) as listener:
        port = f"socket,id=link,fd={listener.fileno()},server=on,wait=off,nodelay=on"
        machine = (
            "qemu-system-arm -M netduinoplus2 -display none -monitor none -serial chardev:link"
        )
        command = [*machine.split(), "-chardev", port, "-kernel", firmware, *options]
        with _process(command, pass_fds=[listener.fileno()]):
            yield f"socket://{LOOPBACK}:{listener.getsockname()[1]}"


@contextmanager
def wire(url, to_board=None, to_computer=None, terminal=False):
    """The URL of a wire to a board, or with `terminal` the name of a serial device.

    Each function takes the number of a frame, of which the greeting is 0, and its bytes. It gives
    the bytes that arrive, or None to cut the wire. On a busy computer the greeting may be repeated,
    so each repeat, and its answer, has the number -1.
    """
    with ExitStack() as stack:
        board = stack.enter_context(socket.create_connection((LOOPBACK, url.rpartition(":")[2])))
        board.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        listener = stack.enter_context(socket.create_server((LOOPBACK, 0)))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        name = f"socket://{LOOPBACK}:{listener.getsockname()[1]}"
        if terminal:
            master, device = os.openpty()
            stack.callback(os.close, master)
            stack.callback(os.close, device)
            name = os.ttyname(device)

        def carry():
            with suppress(OSError), ExitStack() as inner:
                near = master if terminal else inner.enter_context(listener.accept()[0]).fileno()
                _relay({near: (board.fileno(), to_board), board.fileno(): (near, to_computer)})

        thread = threading.Thread(target=carry, daemon=True)
        thread.start()
        try:
            yield name
        finally:
            board.shutdown(socket.SHUT_RDWR)
            thread.join(5)


def _relay(routes):
    pending, counts = dict.fromkeys(routes, b""), dict.fromkeys(routes, 0)
    while True:
        for source in select.select(list(routes), [], [])[0]:
            if not (data := os.read(source, 4096)):
                return
            *frames, pending[source] = (pending[source] + data).split(b"\xc0")
            target, change = routes[source]
            for frame in (b"\xc0%b\xc0" % frame for frame in frames if frame):
                repeat = counts[source] > 0 and frame[1] in (Kind.HELLO, Kind.WELCOME)
                number = -1 if repeat else counts[source]
                if (arrives := change(number, frame) if change else frame) is None:
                    return
                counts[source] += not repeat
                os.write(target, arrives)


def farthest(flight, other):
    """The greatest distance between two flights, while both last."""
    ours, theirs = stack(flight, "position"), stack(other, "position")
    return np.linalg.norm(ours[: len(theirs)] - theirs[: len(ours)], axis=1).max()
