"""Founders from a coalescent simulation of Gutenkunst and colleagues' (2009) out-of-Africa history."""

from pathlib import Path

import numpy as np
import pandas as pd

from admixprs.formats import bgzf
from admixprs.simulate.writers import vcf_header, vcf_records

POPULATIONS, _PEOPLE = ("YRI", "CEU", "CHB"), 250
_CHROMOSOMES, _PIECES, _PIECE_BP, _VARIANTS_PER_PIECE = 22, 50, 500_000, 55


def _history():
    import msprime

    history = msprime.Demography()
    for name, size, growth in (("YRI", 12_300, 0), ("CEU", 29_725, 0.004), ("CHB", 54_090, 0.0055)):
        history.add_population(name=name, initial_size=size, growth_rate=growth)
    for name, size in (("OOA", 2100), ("AMH", 12_300), ("ANC", 7300)):
        history.add_population(name=name, initial_size=size)
    for pair, rate in ((("CEU", "CHB"), 9.6e-5), (("YRI", "CHB"), 1.9e-5), (("YRI", "CEU"), 3e-5)):
        history.set_symmetric_migration_rate(pair, rate)
    history.add_population_split(848, derived=["CEU", "CHB"], ancestral="OOA")
    history.add_symmetric_migration_rate_change(848, ["YRI", "OOA"], 25e-5)
    history.add_population_split(5600, derived=["YRI", "OOA"], ancestral="AMH")
    history.add_population_split(8800, derived=["AMH"], ancestral="ANC")
    return history


def write_founders(prefix: Path) -> None:
    """550 Mb with 60,500 SNPs of frequency over 2%. Pieces are independent, since mosaics keep no longer LD."""
    import msprime

    rng, ids = np.random.default_rng(0), [f"{name}{number}" for name in POPULATIONS for number in range(_PEOPLE)]
    pieces = msprime.sim_ancestry(
        dict.fromkeys(POPULATIONS, _PEOPLE),
        demography=_history(),
        sequence_length=_PIECE_BP,
        recombination_rate=1e-8,
        num_replicates=_CHROMOSOMES * _PIECES,
        random_seed=1,
    )
    with Path(f"{prefix}.vcf.gz").open("wb") as file:
        file.write(vcf_header(pd.DataFrame({"chrom": range(1, _CHROMOSOMES + 1)}), pd.Series(ids), False))
        for number, trees in enumerate(pieces):
            trees = msprime.sim_mutations(trees, 3e-9, model="binary", random_seed=number + 1)
            calls = trees.genotype_matrix()
            common = np.flatnonzero(np.abs(calls.mean(axis=1) - 0.5) < 0.48)
            rows = np.sort(rng.choice(common, min(_VARIANTS_PER_PIECE, len(common)), replace=False))
            chrom, pos = (
                number // _PIECES + 1,
                number % _PIECES * _PIECE_BP + trees.sites_position[rows].astype(int) + 1,
            )
            sites = {"chrom": chrom, "pos": pos, "id": [f"{chrom}:{own}" for own in pos], "ref": "A", "alt": "G"}
            file.write(vcf_records(pd.DataFrame(sites), calls[rows], False))
        file.write(bgzf.END_OF_FILE)
    pd.DataFrame({"IID": ids, "POP": np.repeat(POPULATIONS, _PEOPLE)}).to_csv(f"{prefix}.tsv", sep="\t", index=False)
