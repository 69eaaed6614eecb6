"""Whether the values of a GWAS can be what its header calls them. docs/checks.md gives the rates of false alarms.

All arrays have a value per row, NaN where the file has none. logp is -log10 p.
"""

import numpy as np

from admixprs.arrays import Array
from admixprs.numerics.p_values import z_of_logp

IMPOSSIBLE_EFFECT = "with an impossible effect"
_FEWEST_ROWS, _MANY_ROWS, _SAMPLED_ROWS = 10, 200, 5000
_STRAY_SHARE = 0.01
_MISSING_CODE = -9
_MISFIT = np.log(1.5)  # between an effect over its SE and the z of its p
_FEWEST_PEOPLE, _MOST_STUDIES = 100, 1000
_ASSUMED_PEOPLE, _MOST_PEOPLE = 100_000, 10_000_000
_MOST_SDS = 3  # of the trait, for what one variant explains and for an SE
_MOST_INFLATION = 30  # of an SE, over what the variant's frequency and N imply
_LEAST_TYPICAL_Z = 0.25  # noise alone gives a median of 0.67
_GENOME_WIDE_Z = 5.45
_MOST_DISAGREEMENT = 10
_FLOORED_LOGP = 15  # programs cap p, at the earliest at a float's precision


def _sample(values: Array) -> Array:
    return values[:: len(values) // _SAMPLED_ROWS + 1]


def holds_ratios(values: Array, se: Array | None = None, logp: Array | None = None) -> bool | None:
    """True for odds or hazard ratios, False for betas, and None where the values leave it open."""
    values = _sample(values)
    given = values[np.isfinite(values) & (values != _MISSING_CODE)]
    if (given < 0).sum() > _STRAY_SHARE * len(given):
        return False
    logs = np.log(given[given > 0])
    if not len(logs):
        return None
    if se is not None and logp is not None:
        se, logp = _sample(se), _sample(logp)
        tested = (values > 0) & (values != 1) & (se > 0) & (logp > 0.2) & (logp < 300)
        if tested.sum() >= 3:
            sizes = z_of_logp(logp[tested]) * se[tested]  # of the effects that the p-values imply
            as_betas = np.median(np.abs(np.log(values[tested] / sizes)))
            as_ratios = np.median(np.abs(np.log(np.abs(np.log(values[tested])) / sizes)))
            if as_betas > max(_MISFIT, 2 * as_ratios) and np.median(logs) > np.log(0.5):
                return True
            if as_ratios > max(_MISFIT, 2 * as_betas):
                return False
            if min(as_betas, as_ratios) < _MISFIT:
                return None
    if len(logs) < _FEWEST_ROWS:
        return None
    # Ratios crowd about 1, far more tightly than the betas of trait-raising alleles crowd about anything.
    lowest, low, median, high, highest = np.quantile(logs, [0.1, 0.4, 0.5, 0.6, 0.9])
    if -0.1 < median < 0.25 and 0 < highest - lowest < 0.63:
        return True
    if len(logs) >= _MANY_ROWS and -0.1 < low < 0 < high < 0.1:  # rare variants spread wide, and common ones do not
        return True
    return False if median < np.log(0.4) and highest < 0 else None


def counts_studies(n: Array) -> bool:
    """Whether a column called N is too small to count people."""
    given = _sample(n)[_sample(n) > 0]
    if not len(given):
        return False
    return bool(np.median(given) < (_MOST_STUDIES if given.min() <= 2 else _FEWEST_PEOPLE))


def absurd_rows(beta: Array, se: Array, logp: Array, n: Array, freq: Array) -> dict[str, Array]:
    """For each reason, the rows that no study could give.

    A variant of heterozygosity h = 2f(1 - f) in n people has SE = sd / sqrt(h n), so the typical row gives the trait's
    sd in the file's own units. However large a real effect is, the variance h beta^2 that it explains is under sd^2.
    `logp` is only what the file states: an effect many times what its own p implies is impossible too.
    """
    sizes = _sample(n)[_sample(n) > 0]
    has_n = len(sizes) > 0
    people = np.median(sizes) if has_n else _ASSUMED_PEOPLE
    sd = _trait_sd(_sample(se), np.nan_to_num(_sample(n), nan=people), _sample(freq))
    if not sd:
        return {}
    z = np.abs(beta) / se
    typical_z = np.nanmedian(_sample(z))
    if typical_z < _LEAST_TYPICAL_Z:  # shrunken effects with their posterior SDs, to which none of this applies
        return {}
    n = np.where(n > 0, n, people)
    h = 2 * freq * (1 - freq)
    if (lacking := np.isnan(h)).any():
        h[lacking] = np.minimum(sd**2 / (n * se**2), 0.5)[lacking]

    explained_sds = np.abs(beta) * np.sqrt(h) / sd
    too_large = explained_sds > _MOST_SDS
    if not has_n:  # a p that bears the effect out may come from a far larger study than is assumed
        too_large &= ~(logp > _FLOORED_LOGP) | (explained_sds > _MOST_SDS * np.sqrt(_MOST_PEOPLE / people))
    suspect = np.flatnonzero(z > _MOST_DISAGREEMENT * max(typical_z, 3))
    if len(suspect):
        suspect = suspect[logp[suspect] < np.nanmax(logp, initial=_FLOORED_LOGP)]
        too_large[suspect] |= z[suspect] > _MOST_DISAGREEMENT * (z_of_logp(logp[suspect]) + 3)

    is_weak = z < _GENOME_WIDE_Z
    under_one_carrier = (se > _MOST_SDS * sd) & (is_weak | has_n)
    inflated = is_weak & (se**2 * h * n > (_MOST_INFLATION * sd) ** 2)
    return {IMPOSSIBLE_EFFECT: too_large, "with an impossible standard error": under_one_carrier | inflated}


def _trait_sd(se: Array, n: Array, freq: Array) -> float | None:
    """Without frequencies, the most precise tenth of the rows are taken for common variants."""
    per_person = se * np.sqrt(n)
    scaled = per_person * np.sqrt(2 * freq * (1 - freq))
    if (scaled > 0).sum() >= _FEWEST_ROWS:
        return float(np.median(scaled[scaled > 0]))
    if (per_person > 0).sum() >= _FEWEST_ROWS:
        return float(np.quantile(per_person[per_person > 0], 0.1) * np.sqrt(0.5))
    return None
