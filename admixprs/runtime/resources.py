"""How many threads and how much memory a run may use."""

import os
from dataclasses import dataclass

from admixprs.errors import InputError

MIB = 1 << 20
POLITE_THREADS = 4  # on a shared login node


def allowed_threads(asked: int | None) -> int:
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(asked or _from_slurm("SLURM_CPUS_PER_TASK") or POLITE_THREADS, cpus)


def allowed_memory(asked_mib: int | None) -> int:
    """Bytes: as asked, else Slurm's allocation, else half of the machine, as PLINK takes."""
    per_cpu = _from_slurm("SLURM_MEM_PER_CPU") * (_from_slurm("SLURM_CPUS_PER_TASK") or 1)
    mib = asked_mib or _from_slurm("SLURM_MEM_PER_NODE") or per_cpu
    return mib * MIB or os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2


def _from_slurm(name: str) -> int:
    value = os.environ.get(name, "")
    return int(value) if value.isdigit() else 0


@dataclass
class Limits:
    threads: int
    memory: int

    def require_memory(self, needed: int, job: str, remedy: str) -> None:
        if needed > self.memory:
            raise InputError(
                f"{job} needs about {needed // MIB:,} MiB, but {self.memory // MIB:,} MiB are allowed. "
                f"Raise --memory, or {remedy}."
            )


limits = Limits(allowed_threads(None), allowed_memory(None))
