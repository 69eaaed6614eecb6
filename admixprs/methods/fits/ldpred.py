"""LDpred (Vilhjalmsson et al. 2015): posterior mean effects under a spike-and-slab prior, in units of the z-scores.

In each LD block z ~ N(R u, R), and u[j] is zero, or with probability p normal with variance N[j] h2 / (M p). This is
the joint model's sampler with one ancestry, one GWAS and one component. Each causal fraction p takes one of its lanes.
"""

from collections.abc import Sequence

import numpy as np

from admixprs.arrays import Array
from admixprs.cohort.gwas_results import GwasResults
from admixprs.methods.ld.blocks import LdSource, Windows, ld_blocks
from admixprs.methods.ld.correlations import correlations
from admixprs.numerics.gibbs import Chains, Components, pack_block, summaries
from admixprs.numerics.lanes import LANES
from admixprs.runtime.journal import journal
from admixprs.runtime.parallel import ordered_map

_WINDOWS = Windows(reach=4_000_000, fewest=200)
_SHRINKAGE = 0.97  # of R's off-diagonal, since no LD source is quite the GWAS's own
_BURN_IN, _KEPT, _SPARSE = 25, 75, 0.02
_REPEATS = 5  # redraws in one call, which for a small block costs more than a redraw does
_SAMPLED_WINDOWS, _LEAST_SIGNAL, _DIVERGED = 100, 0.005, 4


def _signal_per_variant(source: LdSource, z: Array) -> float:
    """N h2 / M, from mean chi-square = 1 + N h2 / M * mean LD score. A sample of windows gives the LD score."""
    pos, people = source.genotypes.pos, len(source.basis)
    stops = {span.start: span.stop for span in source.genotypes.chromosome_spans()}
    edges = np.array(list(stops))

    def ld_score(start: int) -> float:
        stop = stops[edges[np.searchsorted(edges, start, "right") - 1]]
        x = source.centred(_WINDOWS.starting_at(pos, start, stop))
        x /= np.maximum(np.linalg.norm(x, axis=1, keepdims=True), 1e-3)
        middle = x[len(x) // 2 :][:50]
        return max(float(np.square(middle @ x.T).sum(axis=1).mean()) - (len(x) - 1) / people, 1)

    starts = np.unique(
        np.linspace(0, len(pos) - 1, min(_SAMPLED_WINDOWS, len(pos) // 50 + 1), endpoint=False).astype(int)
    )
    return max(np.mean(z**2) - 1, _LEAST_SIGNAL) / float(np.mean(list(ordered_map(ld_score, starts.tolist()))))


def _posterior_means(ld: Array, z: Array, variances: Array, fractions: Array, rng: np.random.Generator) -> Array:
    """(variants, fractions), for up to LANES fractions."""
    lanes, scales = np.resize(fractions, LANES), np.sqrt(variances)[:, None]
    slab = Components((1 / lanes).reshape(1, 1, 1, LANES), jumps=lanes[None] < _SPARSE, marks=np.zeros(1, bool))
    chains = Chains([], summaries([pack_block(ld[None])], scales[:, None], z[:, None]), slab, np.zeros(len(z)))
    log_odds = np.log(lanes / np.maximum(1 - lanes, 1e-12)).reshape(1, 1, LANES)
    for sweep in range(0, _BURN_IN + _KEPT, _REPEATS):
        chains.sweep(rng, log_odds, is_kept=sweep >= _BURN_IN, repeats=_REPEATS)
    return chains.means[:, 0, : len(fractions)] * scales


def ldpred_weights(source: LdSource, gwas: GwasResults, fractions: Sequence[float], seed: int) -> tuple[Array, Array]:
    """The cohort's variants that have a usable result, and their weights (variants, causal fractions)."""
    usable = (gwas.se > 0) & np.isfinite(gwas.z)
    source = source.take_variants(np.flatnonzero(usable[source.rows])).with_fewer_people()
    z, n = gwas.z[source.rows], gwas.n[source.rows]
    sizes = np.nan_to_num(n / np.nanmean(n), nan=1).clip(1e-3) if np.isfinite(n).any() else np.ones(len(z))
    variances, weights = _signal_per_variant(source, z) * sizes, np.zeros((len(z), len(fractions)), np.float32)

    batches = np.split(np.array(fractions, float), range(LANES, len(fractions), LANES))

    def work(span: slice) -> int:
        diverged, rng = 0, np.random.default_rng([seed, source.genotypes.chrom[span.start]])
        blocks = ld_blocks(source.genotypes.pos, span, lambda own: correlations(source.centred(own))[None], _WINDOWS)
        for block, (ld,) in blocks:
            ld = ld * np.float32(_SHRINKAGE)
            np.fill_diagonal(ld, 1)
            means = np.hstack([_posterior_means(ld, z[block], variances[block], own, rng) for own in batches])
            if (failed := ~(np.square(means).sum(axis=0) <= _DIVERGED * z[block] @ z[block])).any():
                means[:, failed] = np.linalg.solve(ld + np.diag(1 / variances[block]), z[block])[:, None]
                diverged += int(failed.sum())
            weights[block] = means * gwas.se[source.rows[block], None]
        return diverged

    if diverged := sum(ordered_map(work, source.genotypes.chromosome_spans(), "LDpred")):
        journal.note("LDpred", f"{diverged} runs diverged where the LD contradicts {gwas.source}, and took fraction 1")
    return source.rows, weights
