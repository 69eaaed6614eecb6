"""The benchmarks' cohorts, simulated on first use. Together they take about 35 GB."""

from pathlib import Path

import numpy as np
import pandas as pd

from scripts.bench.timing import FOLDER, admixprs, plink, timed

_BARE = "--gwas 0 --formats pgen"
_GWAS = "--causal 2000 --gwas EUR=20000 AFR=5000"
_COHORTS = {
    "usual": f"--people 8000 --variants 150000 {_GWAS} --seed 11",
    "long": f"--people 8000 --variants 1500000 --traits 20 {_BARE} --panel 0 --seed 12",
    "wide": f"--people 100000 --variants 100000 --traits 20 {_BARE} --panel 1250 --seed 13",
    "missing": f"--people 8000 --variants 150000 --missing 0.02 {_BARE} --panel 0 --seed 14",
    "dosage": f"--people 8000 --variants 150000 --dosages {_BARE} --panel 0 --seed 15",
    "threeway": "--people 30000 --variants 30000 --ancestries AFR=0.3 AMR=0.3 EUR=0.4 --causal 3000 --dosages "
    f"--test-share 0 {_BARE} --panel 0 --seed 16",
    "million": f"--people 7000 --variants 1000000 {_GWAS} --test-share 0 --formats pgen --panel 0 --seed 17",
}
SIZES = {"long": "8,000 x 1.5 million", "wide": "100,000 x 100,000"}


def cohort(name: str) -> Path:
    """The prefix of its files. PREFIX.covar10 has ten covariates."""
    prefix = FOLDER / name
    if not Path(f"{prefix}.pheno").exists():
        admixprs(f"simulate {_COHORTS[name]}", prefix)
    if not Path(f"{prefix}.covar10").exists():
        table = pd.read_csv(f"{prefix}.covar", sep="\t")
        table[[f"PC{number}" for number in range(1, 9)]] = (
            np.random.default_rng(0).normal(size=(len(table), 8)).round(5)
        )
        table.to_csv(f"{prefix}.covar10", sep="\t", index=False)
    return prefix


def trait(prefix: Path, name: str = "Y1") -> str:
    return f"--pheno {prefix}.pheno --pheno-name {name} --covar {prefix}.covar10"


def has_bed(prefix: Path) -> bool:
    if not Path(f"{prefix}.bed").exists() and (command := plink(f"--pfile {prefix} --make-bed", out=prefix)):
        timed(command)
    return Path(f"{prefix}.bed").exists()


def own_gwas(prefix: Path) -> Path:
    if not (path := Path(f"{prefix}.Y1.glm.linear")).exists():
        admixprs(f"gwas --pfile {prefix} {trait(prefix)}", prefix)
    return path


def formats() -> dict[str, tuple[Path, str]]:
    """Cohorts of 8,000 by 150,000 in the other forms that users bring."""
    usual, missing, dosage = map(cohort, ("usual", "missing", "dosage"))
    found = {"PGEN": (usual, f"--pfile {usual}"), "2% missing": (missing, f"--pfile {missing}")}
    found |= {"dosages": (dosage, f"--pfile {dosage}"), "VCF.gz": (usual, f"--vcf {usual}.vcf.gz")}
    return found | ({"BED": (usual, f"--bfile {usual}")} if has_bed(usual) else {})
