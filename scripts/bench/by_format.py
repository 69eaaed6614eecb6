"""Every command that reads genotypes, on every format."""

import os
import tempfile
from pathlib import Path
from unittest import mock

from scripts.bench.inputs import FORMAT_SIZES, both_gwas, formats, plink_score, trait, weights
from scripts.bench.timing import OUT, admixprs, plink, timed

_CLUMPING = "--clump-p1 1 --clump-p2 1 --clump-r2 0.1 --clump-kb 250"


def _commands(prefix: Path, genotypes: str) -> dict[str, tuple[str, str | None]]:
    """Each one's flags, and its peer's command."""
    theirs = genotypes.replace("--vcf", "--bcf") if genotypes.endswith(".bcf") else genotypes
    calls, gwas, path = f"--lanc {prefix}.msp.tsv.gz", f"{prefix}.Y1.AFR.gwas.tsv", weights(prefix)
    # PLINK 1.9 clumps only its own format.
    steps = [] if "--bfile" in theirs else [plink(f"{theirs} --make-bed")]
    steps.append(
        plink(f"--bfile {OUT if steps else prefix} --clump {gwas} --clump-snp-field ID {_CLUMPING}", "plink1.9")
    )
    commands = {
        "gwas": (trait(prefix), plink(f"{theirs} {trait(prefix)} --glm hide-covar")),
        "clump": (f"--sumstats {gwas} {_CLUMPING}", " && ".join(map(str, steps)) if all(steps) else None),
        "gps-score": (f"--weights {path}", plink(f"{theirs} {plink_score(path)}")),
        "ancestry-adjust": (f"--ref-pfile {prefix}.ref --weights {path}", None),
        "gps-tune": (f"{trait(prefix)} --sumstats {gwas}", None),
        "slaprs-stack": (f"{calls} {trait(prefix)} {both_gwas(prefix)}", None),
    }
    phased = {"lanc-design": calls, "gaudi-fit": f"{calls} {trait(prefix)}"}
    phased["joint-fit"] = f"{calls} {trait(prefix)} {both_gwas(prefix)}"
    return commands | {name: (flags, None) for name, flags in phased.items() if "--bfile" not in genotypes}


def _table(size: str) -> None:
    rows: dict[str, list[str]] = {}
    for form, (prefix, genotypes) in (found := formats(size)).items():
        for name, (flags, peer) in _commands(prefix, genotypes).items():
            if size == "small":  # compiles what this format needs, for the large size too
                admixprs(f"{name} {genotypes} {flags}" + " --effort 0.2" * (name == "joint-fit") + " --chr 1")
            seconds = admixprs(f"{name} {genotypes} {flags}").seconds
            beside = f" ({timed(peer).seconds:.1f})" if peer else ""
            rows.setdefault(name, [""] * len(found))[list(found).index(form)] = f"{seconds:.1f}{beside}"
    print(f"\n| {FORMAT_SIZES[size]} | {' | '.join(found)} |")
    for name, cells in rows.items():
        print(f"| `{name}` | {' | '.join(cells)} |", flush=True)


def small_formats() -> None:
    _table("small")


def large_formats() -> None:
    _table("large")


def cold() -> None:
    """With no compiled kernels: each command on the small PGEN, and gwas on the other formats."""
    for form, (prefix, genotypes) in formats("small").items():
        for name, (flags, _) in _commands(prefix, genotypes).items():
            if form == "PGEN" or name == "gwas":
                with tempfile.TemporaryDirectory() as cache, mock.patch.dict(os.environ, ADMIXPRS_CACHE_DIR=cache):
                    ours = admixprs(f"{name} {genotypes} {flags}")
                print(f"| `{name}`, {form} | {ours.seconds:.0f} s | {ours.memory_cells()} |", flush=True)
