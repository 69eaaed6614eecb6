"""LDpred: posterior mean effects under a point-normal prior, worked in units of the z-scores."""

from collections.abc import Sequence

import numpy as np

from admixprs.arrays import Array
from admixprs.cohort.gwas_results import GwasResults
from admixprs.methods.ld_blocks import LdSource, ld_blocks, window_from
from admixprs.runtime.journal import journal
from admixprs.runtime.parallel import ordered_map
from admixprs.solvers.gibbs import Conditionals, posterior_means

LD_SHRINKAGE = 0.97  # of the off-diagonal, since no LD source is quite the GWAS's own
_SWEEPS = 25, 75
_SAMPLED_WINDOWS, _LEAST_SIGNAL, _DIVERGED = 100, 0.005, 4


def _signal_per_variant(source: LdSource, z: Array) -> float:
    """N h2 / M, from mean chi-square = 1 + N h2 / M * mean LD score. A sample of windows gives the LD score."""
    pos, people = source.genotypes.pos, len(source.basis)
    stops = {span.start: span.stop for span in source.genotypes.chromosome_spans()}
    edges = np.array(list(stops))

    def ld_score(start: int) -> float:
        x = source.standardised(window_from(pos, start, stops[edges[np.searchsorted(edges, start, "right") - 1]]))
        middle = x[len(x) // 2 :][:50]
        return max(float(np.square(middle @ x.T).sum(axis=1).mean()) - (len(x) - 1) / people, 1)

    starts = np.unique(
        np.linspace(0, len(pos) - 1, min(_SAMPLED_WINDOWS, len(pos) // 50 + 1), endpoint=False).astype(int)
    )
    return max(np.mean(z**2) - 1, _LEAST_SIGNAL) / float(np.mean(list(ordered_map(ld_score, starts.tolist()))))


def ldpred_weights(source: LdSource, gwas: GwasResults, fractions: Sequence[float], seed: int) -> tuple[Array, Array]:
    """The cohort's variants that have a usable result, and their weights (variants, causal fractions)."""
    with np.errstate(divide="ignore", invalid="ignore"):
        se = gwas.beta / gwas.z
    source = source.take_variants(
        np.flatnonzero((se > 0)[source.rows] & np.isfinite(se[source.rows]))
    ).with_fewer_people()
    z, n = gwas.z[source.rows], gwas.n[source.rows]
    sizes = np.nan_to_num(n / np.nanmean(n), nan=1).clip(1e-3) if np.isfinite(n).any() else np.ones(len(z))
    variances, weights = _signal_per_variant(source, z) * sizes, np.zeros((len(z), len(fractions)), np.float32)

    def work(span: slice) -> int:
        diverged = 0
        for block, ld in ld_blocks(source, span):
            ld *= np.float32(LD_SHRINKAGE)
            np.fill_diagonal(ld, 1)
            for column, fraction in enumerate(fractions):
                rng = np.random.default_rng([seed, source.genotypes.chrom[block.start], block.start - span.start])
                prior = Conditionals.of(np.ones((len(ld), 1, 1)), np.ones((1, 1, 1)), variances[block] / fraction)
                odds = np.log([fraction / max(1 - fraction, 1e-30)])
                means = posterior_means(ld, z[block], prior.roots, prior.log_odds, odds, rng, _SWEEPS)[:, 0]
                if not means @ means <= _DIVERGED * z[block] @ z[block]:
                    means, diverged = np.linalg.solve(ld + np.diag(1 / variances[block]), z[block]), diverged + 1
                weights[block, column] = means * se[source.rows[block]]
        return diverged

    if diverged := sum(ordered_map(work, source.genotypes.chromosome_spans(), "LDpred")):
        journal.note("LDpred", f"{diverged} runs diverged where the LD contradicts {gwas.source}, and took fraction 1")
    return source.rows, weights
