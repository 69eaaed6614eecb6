"""An external GWAS as evidence on the cohort's effects: whom it describes, in what units, and where it is wrong."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from admixprs.arrays import Array
from admixprs.cohort.gwas_results import GwasResults
from admixprs.errors import InputError
from admixprs.methods.fits.joint.reconciliation import reconcile
from admixprs.methods.fits.joint.summary import CohortSummary
from admixprs.runtime.journal import journal
from admixprs.runtime.parallel import ordered_map

_ASSUMED_PEOPLE = 50_000
_LEAST_SHARE, _MISNAMED, _GOOD_FIT = 0.08, 0.2, 0.8
_OTHER_FREQUENCY = 0.4
_NULL_Z, _HARDLY_ANY = 0.5, 0.001


@dataclass
class Source:
    """Effects are per ALT allele, on the GWAS's trait scaled to unit variance."""

    name: str
    mixture: Array  # (ancestries,): those of the GWAS's people
    loadings: Array  # (variants, ancestries): the share of each in a variant's marginal effect
    effects: Array
    precisions: Array  # 0 where the GWAS has no usable result
    unit: float  # the trait's SD in the GWAS's own units
    has_size: bool  # without a sample size the unit is a guess
    contradicted: Array
    is_filtered: bool  # by p-value, so that every variant in it looks causal

    def evidence(self, scale: float, weight: float) -> tuple[Array, Array]:
        """Precision and pull, where the cohort's effects are `scale` times these."""
        weighted = self.loadings * (self.precisions * np.float32(weight / scale**2))[:, None]
        return weighted[:, :, None] * self.loadings[:, None], weighted * (self.effects * np.float32(scale))[:, None]


def _fitted_shares(columns: Array, target: Array) -> Array | None:
    usable = np.isfinite(target)
    if usable.sum() < 100 or not np.ptp(target[usable]):
        return None
    shares, error = nnls(columns[usable], target[usable])
    return shares / shares.sum() if 1 - error**2 / (usable.sum() * target[usable].var()) > _GOOD_FIT else None


def _mixture(name: str, gwas: GwasResults, precisions: Array, summary: CohortSummary, names: list[str]) -> Array:
    """By its allele frequencies; else by its name; else by its standard errors, which follow the frequencies."""
    shares = _fitted_shares(summary.counts.frequencies, gwas.freq)
    if shares is not None and name in names and shares[names.index(name)] < _MISNAMED:
        journal.warn(f"The GWAS named {name} has the frequencies of {names[shares.argmax()]}, which are followed.")
    if shares is None and name in names:
        journal.note(f"GWAS {name}", "its ancestry is taken from its name, since its frequencies do not show it")
        return np.equal(names, name) * 1.0
    if shares is None:
        per_person = np.where(precisions > 0, precisions, np.nan) / (gwas.n if np.isfinite(gwas.n).any() else 1)
        shares = _fitted_shares(summary.variances, per_person)
    if shares is None:
        journal.warn(
            f"The ancestry of the GWAS {name} cannot be told, so the cohort's is assumed. Name it as in --lanc."
        )
        shares = summary.counts.called.sum(axis=0) / summary.counts.called.sum()
    shares = np.where(shares >= min(_LEAST_SHARE, shares.max()), shares, 0)
    return shares / shares.sum()


def prepare_source(name: str, gwas: GwasResults, summary: CohortSummary, names: list[str]) -> Source:
    with np.errstate(divide="ignore", invalid="ignore"):
        precisions = np.nan_to_num(gwas.se**-2, posinf=0)
    mixture = _mixture(name, gwas, precisions, summary, names)
    parts = summary.variances * mixture
    variances = parts.sum(axis=1)
    tested = np.isfinite(gwas.z) & (variances > 1e-4)
    usable = tested & (precisions > 0)
    if not usable.any():
        raise InputError(f"{gwas.source} has no effect and standard error for any variant that the cohort can use.")
    # An effect rounded to 0 implies no standard error, but to drop it would leave too few null results.
    rounded = tested & ~usable & (gwas.beta == 0)
    precisions[rounded] = variances[rounded] * np.median(precisions[usable] / variances[usable])
    usable |= rounded
    sizes, has_size = precisions / np.maximum(variances, 1e-4), bool((gwas.n[usable] > 0).any())
    common = usable & (variances >= np.median(variances[usable]))
    unit = np.sqrt((np.nanmedian(gwas.n[usable]) if has_size else _ASSUMED_PEOPLE) / np.median(sizes[common]))
    wrong = usable & (np.abs(gwas.freq - summary.counts.frequencies @ mixture) > _OTHER_FREQUENCY)
    wrong &= wrong.sum() < 0.05 * usable.sum()  # else the column is not of the effect allele
    loadings = (parts / np.maximum(variances, 1e-12)[:, None]).astype(np.float32)
    sizes = np.where(gwas.n > 0, gwas.n, sizes) if has_size else sizes
    z, gains = _fit_to_ld(summary, loadings, np.where(usable & ~wrong, gwas.z, np.nan), sizes, mixture)
    kept = np.isfinite(z)
    dropped = {
        "without a standard error, or constant in those ancestries": (~usable & ~np.isnan(gwas.beta)).sum(),
        "with a far different frequency": wrong.sum(),
        "contradicting the LD": (usable & ~wrong & ~kept).sum(),
    }
    people = ", ".join(f"{share:.0%} {own}" for own, share in zip(names, mixture, strict=True) if share)
    journal.count(f"GWAS {name} ({people})", "variants", kept.sum(), dropped)
    precisions = np.where(kept, precisions * gains * unit**2, 0).astype(np.float32)
    effects = np.where(kept, z / np.sqrt(np.maximum(precisions, 1e-30)), 0).astype(np.float32)
    is_filtered = bool(np.mean(np.abs(gwas.z[usable]) < _NULL_Z) < _HARDLY_ANY)
    return Source(name, mixture, loadings, effects, precisions, float(unit), has_size, usable & ~kept, is_filtered)


def _fit_to_ld(summary: CohortSummary, loadings: Array, z: Array, sizes: Array, mixture: Array) -> tuple[Array, Array]:
    """`reconcile` block by block. The LD's own error, which grows with the signal, then lowers the precision."""
    z, gains = z.copy(), np.ones(len(z))
    ld_people = 1 / (mixture**2 / np.maximum(summary.ld_people, 1)).sum()

    def work(place: int) -> None:
        block, layers = summary.ld.block(place)
        if len(own := np.flatnonzero(np.isfinite(z[block]))):
            rows = block.start + own
            roots = np.sqrt(loadings[rows].T)
            ld = np.sum([layers[a][own][:, own] * roots[a] * roots[a, :, None] for a in np.flatnonzero(mixture)], 0)
            found, gain = reconcile(ld, z[rows], sizes[rows])
            inflation = 1 + max(np.nansum((found**2 - 1) / np.square(ld).sum(axis=1)), 0) / ld_people
            z[rows], gains[rows] = found / np.sqrt(inflation), gain / inflation

    for _ in ordered_map(work, range(len(summary.ld.edges) - 1), "Checking against the LD"):
        pass
    return z, gains
