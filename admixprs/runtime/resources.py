"""How many threads and how much memory a run may use."""

import contextlib
import ctypes
import os
import re
from dataclasses import dataclass
from pathlib import Path

from admixprs.errors import InputError

MIB = 1 << 20
_DEFAULT_THREADS = 4  # few, since the machine may be a shared login node
_LOADED_BYTES = 200 * MIB  # Python and the libraries, before any work
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # mallopt's parameters, from malloc.h


def allowed_threads(asked: int | None) -> int:
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(asked or _from_slurm("SLURM_CPUS_PER_TASK") or _DEFAULT_THREADS, cpus)


def allowed_memory(asked_mib: int | None) -> int:
    """Bytes: as asked, else Slurm's allocation, else half of the machine, as PLINK takes."""
    # Slurm sets SLURM_CPUS_PER_TASK only if asked for it, and SLURM_CPUS_ON_NODE always.
    cpus = _from_slurm("SLURM_CPUS_ON_NODE") or _from_slurm("SLURM_CPUS_PER_TASK") or 1
    mib = asked_mib or _from_slurm("SLURM_MEM_PER_NODE") or _from_slurm("SLURM_MEM_PER_CPU") * cpus
    return mib * MIB or os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2


def _from_slurm(name: str) -> int:
    value = os.environ.get(name, "")
    return int(value) if value.isdigit() else 0


def keep_freed_blocks() -> None:
    """Make glibc reuse freed blocks. By default it returns them to the kernel, and page faults then rival the work."""
    with contextlib.suppress(AttributeError):
        for setting, size in ((_M_MMAP_THRESHOLD, 32 * MIB), (_M_TRIM_THRESHOLD, 48 * MIB)):
            ctypes.CDLL(None).mallopt(setting, size)


def _from_status(name: str) -> int:
    """A size in this process's status, in bytes; 0 where there is no /proc."""
    status = Path("/proc/self/status")
    found = re.search(rf"{name}:\s*(\d+) kB", status.read_text()) if status.exists() else None
    return 1024 * int(found[1]) if found else 0


def _resident_bytes() -> int:
    return _from_status("VmRSS")


def peak_bytes() -> int:
    return _from_status("VmHWM")


@dataclass
class Limits:
    threads: int
    memory: int
    _callers_bytes: int = 0  # what a calling notebook holds, which is not the run's

    def begin(self, threads: int | None, memory_mib: int | None) -> None:
        self.threads = allowed_threads(threads)
        self.memory = allowed_memory(memory_mib)
        self._callers_bytes = max(_resident_bytes() - _LOADED_BYTES, 0)

    def require_memory(self, more: int, job: str, remedy: str) -> None:
        """Refuse a job whose arrays are known to need `more` bytes than the run holds now, if they do not fit."""
        if not self.has_room(more):
            needed = self._used() + more
            raise InputError(
                f"{job} needs about {-(-needed // (50 * MIB)) * 50} MiB, but {self.memory // MIB} MiB are allowed. "
                f"Raise --memory (under Slurm, --mem), or {remedy}."
            )

    def has_room(self, more: int) -> bool:
        return self._used() + more <= self.memory

    def _used(self) -> int:
        return _resident_bytes() - self._callers_bytes

    def check(self) -> None:
        """Stop a run that has outgrown its limit, before it harms others on the node."""
        if not self.has_room(0):
            raise MemoryError


limits = Limits(allowed_threads(None), allowed_memory(None))
