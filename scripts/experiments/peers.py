"""Hand a case to the R peers, and take their scores back."""

import subprocess
from pathlib import Path

import numpy as np
import pandas as pd

from admixprs.formats.ancestry.genetic_map import read_genetic_map
from admixprs.inputs.ancestry import with_ancestry
from admixprs.inputs.genotypes import open_genotypes
from admixprs.methods.ancestry.dosages import split_dosages
from admixprs.options.shared import GenotypeOptions, LancOptions
from scripts.bench.timing import rscript
from scripts.experiments.cases import Case
from scripts.experiments.common import OUT, read


def _export_genotypes(case: Case) -> None:
    """As bigstatsr's byte matrices: total dosages and then each minor ancestry's; and each population's LD panel."""
    prefix = case.genotypes
    genotypes, ancestry = with_ancestry(LancOptions(lanc=case.lanc), open_genotypes(GenotypeOptions(pfile=prefix)))
    with Path(f"{prefix}.cohort.bk").open("wb") as file:
        file.writelines(genotypes.scan(lambda _, calls: calls.tobytes(), "Exporting"))
        for code in range(1, len(ancestry.names)):
            for block in genotypes.blocks(phased=True):
                calls, codes = genotypes.haplotypes(block), ancestry.at(genotypes, block)
                dosages = split_dosages(calls, codes, np.zeros((len(calls), len(ancestry.names))))
                file.write(dosages[:, code].astype(np.uint8).tobytes())
    panel, labels = open_genotypes(GenotypeOptions(pfile=f"{prefix}.ref")), read(f"{prefix}.ref.psam").POP
    for name, people in labels.groupby(labels).indices.items():
        panel.take_people(people).dosages(slice(None)).tofile(f"{prefix}.{name}.bk")
    cm = read_genetic_map(case.genetic_map, genotypes.variants) if case.genetic_map else genotypes.pos / 1e6
    np.savetxt(f"{prefix}.cm", cm)


def peer_scores(case: Case) -> pd.DataFrame:
    """A row per person; no columns where bigsnpr is not installed."""
    people = read(case.pheno)[["IID", case.trait]].set_axis(["IID", "y"], axis=1).merge(read(f"{case.cohort}.covar"))
    if not (command := rscript(Path(__file__).parent / "peers.R", "bigsnpr", case.genotypes, OUT, case.ld_reach_cm)):
        return people[["IID"]].set_index("IID")
    if not Path(f"{case.genotypes}.cm").exists():
        _export_genotypes(case)
    people["training"] = people.IID.isin(read(f"{case.cohort}.train.ids").IID).astype(int)
    people.to_csv(f"{OUT}.people.tsv", sep="\t", index=False)
    pd.DataFrame(case.gwas.items(), columns=["population", "path"]).to_csv(f"{OUT}.gwas.tsv", sep="\t", index=False)
    Path(f"{OUT}.untyped").write_text(Path(case.untyped).read_text() if case.untyped else "")
    subprocess.run(command, shell=True, check=True)
    return read(f"{OUT}.peers.tsv").set_index("IID")
