"""The memory that a joint fit will need, known before it reads a genotype."""

import numpy as np

from admixprs.cohort.study import Study
from admixprs.core.chromosomes import sort_keys
from admixprs.methods.fits.joint.prior import VARIANCES
from admixprs.methods.fits.joint.sampling import FINAL_CHAINS, candidate_weights
from admixprs.methods.fits.joint.summary import LD_FEWEST, LD_PEOPLE, LD_REACH, LD_SPARE_PAIRS
from admixprs.methods.ld.blocks import LARGEST_BLOCK
from admixprs.runtime.resources import limits

_ANCHORS_PER_CHROMOSOME = 250


def needed_bytes(study: Study, sources: int) -> int:
    keys = sort_keys(study.genotypes.chrom, study.genotypes.pos)
    widths = np.clip(np.searchsorted(keys, keys + LD_REACH) - np.arange(len(keys)), LD_FEWEST, LARGEST_BLOCK)
    ancestries, people, chains = len(study.local_ancestry.names), len(study.folds), study.fold_count + FINAL_CHAINS
    sets = chains * len(candidate_weights(sources))
    grown = min(LD_SPARE_PAIRS * len(study.genotypes.chromosome_spans()), LARGEST_BLOCK * len(keys))
    ld = 2 * ancestries * (widths.sum() + grown)
    kept = 4 * (ancestries * (sets + chains + sources + 24) + 2 * sets + 8 * sources) * len(keys) + 40 * sets * people
    per_chain = 4 * (2 * len(VARIANCES) * (1 + ancestries * (ancestries + 1) // 2) + 4 * ancestries * (ancestries + 2))
    per_thread = max(
        per_chain * len(keys),
        4 * LARGEST_BLOCK * ((ancestries + 2) * min(people, LD_PEOPLE) + 4 * ancestries * LARGEST_BLOCK),
        14 * ancestries * _ANCHORS_PER_CHROMOSOME * people,
    )
    return int(ld + kept + limits.threads * per_thread)
