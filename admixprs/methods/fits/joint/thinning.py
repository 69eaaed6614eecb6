"""Which variants a joint fit keeps when there are too many. No phenotype of the cohort has a say."""

from collections.abc import Sequence

import numpy as np

from admixprs.arrays import Array
from admixprs.cohort.gwas_results import GwasResults
from admixprs.runtime.journal import journal

_MIN_MAF, _NOTABLE_LOGP, _NOTABLE_SHARE = 0.005, 5, 0.25


def thinned(frequencies: Array, quality: Array, results: Sequence[GwasResults], limit: int) -> Array:
    """The mask of at most `limit` variants: the GWAS's notable ones, then the best tag of each run of neighbours."""
    if len(frequencies) <= limit:
        return np.ones(len(frequencies), bool)
    minor, kept = np.minimum(frequencies, 1 - frequencies).round(9), np.zeros(len(frequencies), bool)
    logp, covered = np.zeros(len(minor)), np.zeros(len(minor))
    for gwas in results:
        logp, covered = np.fmax(logp, gwas.logp), covered + ~np.isnan(gwas.beta)
    notable = np.flatnonzero(logp >= _NOTABLE_LOGP)
    kept[notable[np.argsort(-logp[notable], kind="stable")[: int(_NOTABLE_SHARE * limit)]]] = True
    room, rows = limit - int(kept.sum()), np.flatnonzero(~kept & (minor >= _MIN_MAF))
    if len(rows) > room:
        runs = np.arange(len(rows)) * room // len(rows)
        merit = (covered + np.nan_to_num(quality, nan=1) * np.sqrt(minor))[rows]
        rows = rows[np.lexsort((-merit, runs))[np.flatnonzero(np.diff(runs, prepend=-1))]]
    kept[rows] = True
    journal.count("Thinning (--max-variants)", "variants", kept.sum(), {"rare, or beside a better tag": (~kept).sum()})
    return kept
