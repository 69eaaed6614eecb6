import json
import sys
from pathlib import Path

from scripts.bench.inputs import cohort, own_gwas, trait
from scripts.bench.timing import OUT, THREADS, Timing, admixprs, report, rscript, timed, warm


def design() -> None:
    usual = cohort("usual")
    calls = f"--lanc {usual}.msp.tsv.gz"
    bare = timed(f"{sys.executable} {Path(__file__).parent / 'read_pgen.py'} {usual}.pgen")
    ours = warm(f"lanc-design --pfile {usual} {calls}")
    report("lanc-design, 8,000 x 150,000, PGEN", ours, "pgenlib reading alone", Timing(float(bare.output), 0), "0.67x")


def _inputs(prefix: Path) -> str:
    return f"--pfile {prefix} --lanc {prefix}.msp.tsv.gz --keep {prefix}.train.ids"


def gaudi() -> None:
    """The peer is given 1,500 index variants ready in memory. admixprs finds its own in each fold, on the clock."""
    usual = cohort("usual")
    ours = warm(f"gaudi-fit {_inputs(usual)} {trait(usual)} --p-thresholds 0.02 --max-variants 1500")
    admixprs(f"clump --pfile {usual} --sumstats {own_gwas(usual)} --clump-p1 0.05 --maf 0.01")
    chosen = Path(f"{OUT}.index.ids")
    chosen.write_text("\n".join(chosen.read_text().split()[:1500]))
    admixprs(f"lanc-design {_inputs(usual)} --extract {chosen} --export gaudi")
    peer = rscript("haudi.R", "bigstatsr", f"{OUT}.la_dosage.tsv.gz", usual, THREADS)
    theirs = Timing(float(timed(peer).output.split()[-1]), 0) if peer else None
    report("gaudi-fit, 6,000 people, 1,500 variants", ours, "bigstatsr", theirs, "10x")


def gaudi_large() -> None:
    for name, work, count, target in (
        ("usual", "6,000 people, 15,000 variants", 15_000, "900 s, 8 GB"),
        ("threeway", "30,000 people, 3 ancestries, dosages, 8,000 variants", 8000, ""),
    ):
        prefix = cohort(name)
        ours = admixprs(f"gaudi-fit {_inputs(prefix)} {trait(prefix)} --p-thresholds 0.5 --max-variants {count}")
        assert json.loads(Path(f"{OUT}.model.json").read_text())["cv_r2"] > 0
        report(f"gaudi-fit, {work}", ours, target=target)
