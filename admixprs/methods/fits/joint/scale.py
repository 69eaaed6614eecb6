"""How a GWAS's effects translate into the cohort's, found by predicting the cohort from that GWAS alone."""

from dataclasses import dataclass

import numpy as np

from admixprs.arrays import Array
from admixprs.methods.fits.joint.sources import Source
from admixprs.methods.fits.joint.summary import CohortSummary

_SCALES = np.geomspace(0.03, 30, 400)
_UNRELATED, _REVERSED = 0.1, 0.15  # prior chances
_OTHER_ANCESTRIES = 0.1  # their say, which counts where the cohort has little of the GWAS's own


@dataclass
class Scale:
    factor: float  # negative where the GWAS's trait runs the other way
    weight: float  # the probability that the two traits are related at all


def _prior(has_size: bool) -> Array:
    """With both traits scaled to unit variance the factor is usually near 1."""
    parts = [np.exp(-0.5 * (np.log(_SCALES) / width) ** 2) / width for width in ((0.12, 0.6) if has_size else (1.2,))]
    return np.sum(parts, axis=0) / np.sum(parts)


def find_scales(source: Source, alone: Array, summary: CohortSummary) -> list[Scale]:
    """For each training set, from the slope of its phenotype on the score of `alone`, the GWAS's posterior effects."""
    marginal = summary.ld.times(alone * summary.scales) / summary.scales
    squares, say = (
        np.maximum((alone * summary.squares * marginal).sum(axis=0), 1e-12),
        source.mixture + _OTHER_ANCESTRIES,
    )
    factors = np.concatenate([[0], _SCALES, -_SCALES])
    shares = _prior(source.has_size) * (1 - _UNRELATED)
    log_prior = np.log(np.concatenate([[_UNRELATED], shares * (1 - _REVERSED), shares * _REVERSED]) + 1e-300)
    found = []
    for pulls, share in zip(summary.pulls, summary.training_shares, strict=True):
        slope = say @ (alone * pulls).sum(axis=0) / (share * say @ squares)
        variance = say**2 @ squares / (share * (say @ squares) ** 2)
        log_posterior = log_prior - (factors - slope) ** 2 / (2 * variance)
        posterior = np.exp(log_posterior - log_posterior.max())
        side = max((factors > 0, factors < 0), key=lambda own: posterior[own].sum())
        chance = posterior[side].sum() / posterior.sum()
        factor = factors[side] @ (posterior[side] + 1e-300) / (posterior[side] + 1e-300).sum()
        found.append(Scale(float(factor), float(np.clip(2 * chance - 1, 0, 1))))
    return found
