"""Turn routines into code in this process, through the disk cache.

LLVM takes over ten times as long to optimise a routine as to translate it plainly, and plain code
takes only half as long again to run. So each starts plain, and is optimised once it runs often.
"""

import ctypes
import marshal
import zlib
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from hashlib import sha256
from pathlib import Path
from threading import Lock
from typing import Any

import llvmlite.binding as llvm
import numpy as np

from twinlift.kernel import cache as disk
from twinlift.kernel.routine import WORD, Routine

Lower = Callable[[bool], Routine]
"""Gives a stage's routine, for a processor with or without a fused multiply-add."""

RUNS_TO_OPTIMISE, _SHORT_CODE_BYTES = 100_000, 30_000
"""Longer code takes LLVM longer for each byte, and so must run up to half as often again."""
_ALIGNMENT = 64
_LOCK = Lock()

_Outline = list[tuple[str, bytes, bytes, list[tuple[int, float]]]]
"""Routines, callees first: the `_packed` assembly, the numbers, and the callees by place."""


@cache
def _host() -> tuple[str, str, str]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    triple, features = llvm.get_process_triple(), llvm.get_host_cpu_features().flatten()
    # LLVM's generic model of an Arm core hides more latency: up to 15% on a Cortex-A78.
    return triple, "generic" if triple.startswith("aarch64") else llvm.get_host_cpu_name(), features


def _target(optimised: bool) -> llvm.TargetMachine:
    triple, cpu, features = _host()
    target = llvm.Target.from_triple(triple)
    return target.create_target_machine(cpu, features, 2 if optimised else 0, jit=True)


_shared_target = cache(_target)
"""For compiling. An engine needs one of its own, which it frees."""


def best_lanes(precision: str) -> int:
    """As many as fill a vector register. Four float32 lanes leave units idle, so they get two."""
    features = _host()[2].split(",")
    doubles = 8 if "+avx512f" in features else 4 if "+avx2" in features else 2
    return doubles if precision == "float64" else max(8, 2 * doubles)


@cache
def _toolchain() -> bytes:
    """All that shapes the machine code besides the graph: the CPU, LLVM, and this package."""
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    return sha256(repr((_host(), llvm.llvm_version_info)).encode() + sources).digest()


def _key(text: str) -> str:
    return sha256(_toolchain() + text.encode()).hexdigest()


class _Code:
    """One routine's machine code, which all loops in this process share."""

    def __init__(self, key: str, assembly: bytes) -> None:
        self.key, self._assembly, self.runs = key, assembly, 0.0
        self.address, self.optimised, self._size = 0, False, 0
        self._engines: list[llvm.ExecutionEngine] = []
        """The plain code is kept, since another thread may be in it."""

    def is_due(self, more_runs: float) -> bool:
        """Whether it is to be optimised before these runs."""
        enough = RUNS_TO_OPTIMISE * min(max(1, self._size / _SHORT_CODE_BYTES), 1.5)
        return not self.optimised and self.runs + more_runs >= enough

    def load(self, optimised: bool) -> None:
        """Make sure of code that is at least this good. Optimised code on disk costs nothing."""
        if self.optimised or (self.address and not optimised):
            return
        keys = {level: _key(f"{self.key} {level}") for level in (False, True)}
        if code := disk.read(keys[True]):
            optimised = True
        elif not (code := disk.read(keys[optimised])):
            code = _compile(zlib.decompress(self._assembly).decode(), optimised)
            disk.write(keys[optimised], code)
        engine = llvm.create_mcjit_compiler(_module(""), _target(False))
        engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        self._engines.append(engine)
        self._size = len(code)
        # This also links the code. `finalize_object` would first compile the empty module.
        self.address, self.optimised = engine.get_function_address("run"), optimised


_code = lru_cache(maxsize=512)(_Code)


def _stage(identity: str, lower: Lower) -> "_Linked":
    if entry := disk.read(own := _key(identity)):
        outline = marshal.loads(entry)
    else:
        disk.write(own, marshal.dumps(outline := _outline(lower)))
    linked: list[_Linked] = []
    for key, assembly, numbers, callees in outline:
        (code := _code(key, assembly)).load(optimised=False)
        linked.append(_Linked(code, numbers, [(linked[place], share) for place, share in callees]))
    return linked[-1]


def _outline(lower: Lower) -> _Outline:
    outline: _Outline = []

    @cache
    def place(routine: Routine) -> int:
        callees = [(place(callee), share) for callee, share in routine.callees]
        outline.append((*_packed(routine.assembly), routine.numbers, callees))
        return len(outline) - 1

    triple, _, features = _host()
    place(lower(not triple.startswith("x86") or "+fma" in features.split(",")))
    return outline


def _packed(assembly: str) -> tuple[str, bytes]:
    """The key of its code, and the text compressed.

    The text is kept, since it may be optimised on a thread that must not use CasADi.
    """
    return _key(assembly), zlib.compress(assembly.encode(), 1)


class _Linked:
    """A routine's code, with the pool of its numbers and of its callees."""

    def __init__(self, code: _Code, numbers: bytes, callees: list[tuple["_Linked", float]]) -> None:
        self.code, self.callees = code, callees
        words = WORD * (len(callees) + 1)
        self._pool = pool = np.zeros(words + _ALIGNMENT + len(numbers), np.uint8)
        start = words + -(pool.ctypes.data + words) % _ALIGNMENT
        pool[start : start + len(numbers)] = np.frombuffer(numbers, np.uint8)
        self.addresses: Any = pool[start - words : start].view(np.uint64)[::-1]
        self.addresses[:] = [code.address, *(callee.pool_address for callee, _ in callees)]
        self.pool_address: int = pool.ctypes.data + start

    def runs(self, own: float, total: dict["_Linked", float]) -> None:
        """Add to `total` how often it and each routine below it run."""
        total[self] = total.get(self, 0) + own
        for callee, share in self.callees:
            callee.runs(own * share, total)


class NativeLoop:
    """The `i64 run(ptr)` of a loop, whose callees are its stages. Calling it releases the GIL."""

    def __init__(self, loop: Callable[[str], str], stages: Sequence[tuple[str, Lower]]) -> None:
        """`loop` gives the assembly for a target triple.

        Each stage comes with a text that must determine its routine, and so is its key on disk.
        """
        with _LOCK:
            (code := _code(*_packed(loop(_host()[0])))).load(optimised=True)
            self._loop = _Linked(code, b"", [(_stage(*stage), 1.0) for stage in stages])
        self.pool_address = self._loop.pool_address
        self.call = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p)(code.address)

    def prepare(self, shares: Sequence[float], steps: float) -> bool:
        """Optimise what will have run often after these steps, with each stage in its share.

        Returns whether all that those stages run is optimised now.
        """
        for routine, runs in (routines := self._runs(shares, steps)).items():
            if routine.code.is_due(runs):
                with _LOCK:
                    routine.code.load(optimised=True)
            routine.addresses[0] = routine.code.address
        return all(routine.code.optimised for routine in routines)

    def count(self, shares: Sequence[float], steps: float) -> None:
        """Take note of steps that have run."""
        for routine, runs in self._runs(shares, steps).items():
            routine.code.runs += runs

    def _runs(self, shares: Sequence[float], steps: float) -> dict[_Linked, float]:
        total: dict[_Linked, float] = {}
        for (stage, _), share in zip(self._loop.callees, shares, strict=True):
            if share:
                stage.runs(share * steps, total)
        return total


def _module(assembly: str) -> llvm.ModuleRef:
    module = llvm.parse_assembly(assembly)
    module.verify()
    module.triple, module.data_layout = _host()[0], str(_shared_target(False).target_data)
    return module


def _compile(assembly: str, optimised: bool) -> bytes:
    """An object file. The graph is simplified already, so the back end does nearly all."""
    module, target = _module(assembly), _shared_target(optimised)
    if optimised:
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()  # It keeps the loop's counters in registers.
        passes.run(module, llvm.create_pass_builder(target, llvm.create_pipeline_tuning_options()))
    return bytes(target.emit_object(module))
