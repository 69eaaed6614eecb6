"""LDpred: posterior mean effects under a point-normal prior, worked in units of the z-scores."""

from collections.abc import Sequence

import numpy as np

from admixprs.arrays import Array
from admixprs.cohort.gwas_results import GwasResults
from admixprs.methods.ld.blocks import LD_SHRINKAGE, LdSource, ld_blocks, window_from
from admixprs.numerics.gibbs import Chain, Components, Correlations
from admixprs.runtime.journal import journal
from admixprs.runtime.parallel import ordered_map

_WINDOW = 4_000_000, 200  # base pairs, and the fewest variants
_SWEEPS, _SPARSE = (25, 75), 0.02
_SAMPLED_WINDOWS, _LEAST_SIGNAL, _DIVERGED = 100, 0.005, 4


def _signal_per_variant(source: LdSource, z: Array) -> float:
    """N h2 / M, from mean chi-square = 1 + N h2 / M * mean LD score. A sample of windows gives the LD score."""
    pos, people = source.genotypes.pos, len(source.basis)
    stops = {span.start: span.stop for span in source.genotypes.chromosome_spans()}
    edges = np.array(list(stops))

    def ld_score(start: int) -> float:
        stop = stops[edges[np.searchsorted(edges, start, "right") - 1]]
        x = source.centred(window_from(pos, start, stop, *_WINDOW))
        x /= np.maximum(np.linalg.norm(x, axis=1, keepdims=True), 1e-3)
        middle = x[len(x) // 2 :][:50]
        return max(float(np.square(middle @ x.T).sum(axis=1).mean()) - (len(x) - 1) / people, 1)

    starts = np.unique(
        np.linspace(0, len(pos) - 1, min(_SAMPLED_WINDOWS, len(pos) // 50 + 1), endpoint=False).astype(int)
    )
    return max(np.mean(z**2) - 1, _LEAST_SIGNAL) / float(np.mean(list(ordered_map(ld_score, starts.tolist()))))


def _posterior_means(ld: Correlations, z: Array, variances: Array, fraction: float, seed: list[int]) -> Array:
    """The sampler's case of one ancestry and one normal component, whose scale is each variant's own."""
    scales, log_odds = np.sqrt(variances / fraction)[:, None], np.log([[fraction / max(1 - fraction, 1e-30)]])
    unit_normal = Components(np.ones((1, 1, 1)), jumps=np.array([fraction < _SPARSE]), marks=np.zeros(1))
    chain = Chain(ld, scales, unit_normal, np.zeros(len(z)), seed)
    chain.observe(scales[:, None] ** 2, z[:, None] * scales)
    chain.sweep(log_odds, kept=False, repeats=_SWEEPS[0])
    chain.sweep(log_odds, kept=True, repeats=_SWEEPS[1])
    return (chain.means * scales)[:, 0]


def ldpred_weights(source: LdSource, gwas: GwasResults, fractions: Sequence[float], seed: int) -> tuple[Array, Array]:
    """The cohort's variants that have a usable result, and their weights (variants, causal fractions)."""
    usable = (gwas.se > 0) & np.isfinite(gwas.z)
    source = source.take_variants(np.flatnonzero(usable[source.rows])).with_fewer_people()
    z, n = gwas.z[source.rows], gwas.n[source.rows]
    sizes = np.nan_to_num(n / np.nanmean(n), nan=1).clip(1e-3) if np.isfinite(n).any() else np.ones(len(z))
    variances, weights = _signal_per_variant(source, z) * sizes, np.zeros((len(z), len(fractions)), np.float32)

    def work(span: slice) -> int:
        diverged = 0
        for block, dense in ld_blocks(source.genotypes.pos, span, lambda own: source.correlations(own)[None], *_WINDOW):
            ld = Correlations([Correlations.pack(dense, LD_SHRINKAGE)])
            for column, fraction in enumerate(fractions):
                stream = [seed, source.genotypes.chrom[block.start], block.start - span.start]
                means = _posterior_means(ld, z[block], variances[block], fraction, stream)
                if not means @ means <= _DIVERGED * z[block] @ z[block]:
                    means = np.linalg.solve(ld.block(0)[1][0] + np.diag(1 / variances[block]), z[block])
                    diverged += 1
                weights[block, column] = means * gwas.se[source.rows[block]]
        return diverged

    if diverged := sum(ordered_map(work, source.genotypes.chromosome_spans(), "LDpred")):
        journal.note("LDpred", f"{diverged} runs diverged where the LD contradicts {gwas.source}, and took fraction 1")
    return source.rows, weights
