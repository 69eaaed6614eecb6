from scripts.bench.inputs import both_gwas, cohort, trait
from scripts.bench.timing import admixprs, report


def _fit(name: str, more: str = "") -> str:
    prefix = cohort(name)
    return f"joint-fit --pfile {prefix} --lanc {prefix}.msp.tsv.gz --keep {prefix}.train.ids {trait(prefix)} {more}"


def joint() -> None:
    words = _fit("usual", both_gwas(cohort("usual")))
    admixprs(f"{words} --chr 21")
    report("joint-fit, 6,000 x 150,000, two GWAS", admixprs(words), target="120 s")


def joint_sequence() -> None:
    """It needs msprime."""
    from scripts.experiments.common import sequence_cohort

    prefix = sequence_cohort()
    words = f"joint-fit --pfile {prefix} --lanc {prefix}.msp.tsv.gz --keep {prefix}.train.ids {both_gwas(prefix)}"
    words += f" --pheno {prefix}.pheno --pheno-name Y1 --covar {prefix}.covar"
    admixprs(f"{words} --chr 1 --effort 0.2")
    report("joint-fit, 6,000 x 150,000 at sequence density, two GWAS", admixprs(words), target="35 s")


def joint_parts() -> None:
    """Parts of two large genomes: 100,000 x 300,000, whose target is an hour and 16 GB, and 10,000 x 1 million."""
    for name, size, target in (
        ("biobank_part", "100,000 x 15,000", "180 s"),
        ("million_part", "10,000 x 100,000", "60 s"),
    ):
        report(f"joint-fit, {size}, two GWAS", admixprs(_fit(name, both_gwas(cohort(name)))), target=target)


def joint_large() -> None:
    words = _fit("million", both_gwas(cohort("million")))
    report("joint-fit, 10,000 x 1 million, two GWAS", admixprs(words), target="600 s")


def joint_thinning() -> None:
    report("joint-fit, 500 x 10 million, no GWAS, --effort 0.2", admixprs(_fit("imputed", "--effort 0.2")))
