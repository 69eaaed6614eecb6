"""The memory that a joint fit is sure to need, known before it reads a genotype.

These are the sizes of arrays that it holds together. What depends on the data, such as the number of haplotype patterns
and LD blocks that grow, is counted at its least. So no job that fits is refused.
"""

from admixprs.cohort.study import Study
from admixprs.methods.fits.joint.chains import training_set_of_chains
from admixprs.methods.ld.by_ancestry import least_pairs
from admixprs.numerics import gibbs, patterns


def known_bytes(study: Study, sources: int) -> int:
    variants, ancestries = len(study.genotypes.pos), len(study.local_ancestry.names)
    columns = patterns.least_bytes(variants, len(study.folds), ancestries)
    ld = 2 * sources * least_pairs(study.genotypes)
    # Each batch's burnt-in chains are held while a fork of one of them runs.
    batches = len(training_set_of_chains(study.fold_count))
    burnt_in = batches * gibbs.state_bytes(variants, ancestries, sources, is_averaging=False)
    return columns + ld + burnt_in + gibbs.state_bytes(variants, ancestries, sources, is_averaging=True)
