"""What a joint fit says about the trait, each GWAS and each variant, besides the score."""

import itertools
from typing import Any

import numpy as np
import pandas as pd

from admixprs.arrays import Array
from admixprs.cohort.study import Study
from admixprs.core.chromosomes import chromosome_names
from admixprs.methods.fits.joint.sampling import Samples
from admixprs.methods.fits.joint.sources import Source
from admixprs.numerics.projection import residuals
from admixprs.runtime.journal import journal

_AGREEMENT, _BELIEVED = 0.95, 0.5


class Findings:
    """Each is averaged over the final chains, and over the candidates by their part in the score."""

    def __init__(self, study: Study, samples: Samples, sources: list[Source], coefficients: Array, unit: float) -> None:
        self._study, self._samples, self._sources, self._unit = study, samples, sources, unit
        self._names, self._fractions = study.local_ancestry.names, study.local_ancestry.global_fractions().mean(axis=0)
        self._coefficients = coefficients if coefficients.any() else np.arange(len(coefficients)) == 0
        self._shares = self._coefficients / self._coefficients.sum()
        self.effects = self._average(lambda one: one.means) * self._coefficients.sum() * unit
        self._probabilities = self._average(lambda one: one.probabilities)
        self._filtered = [source.name for source in sources if source.is_filtered]
        if self._filtered:
            self._probabilities[:] = np.nan

    def _average(self, value: Any) -> Array:
        chains = self._samples.final
        return np.sum(
            [share * value(one) for own in chains for share, one in zip(self._shares, own, strict=True)], 0
        ) / len(chains)

    def facts(self, chain_scores: Array, explained_by_ancestry: float) -> dict[str, Any]:
        within = self._average(lambda one: one.explained.mean(axis=0)) @ self._fractions
        facts: dict[str, Any] = {
            "heritability": float(within) + explained_by_ancestry,
            "polygenicity": float(self._probabilities[:, 0].mean()),
        }
        products = self._average(lambda one: one.products)
        sizes = np.sqrt(np.maximum(np.diag(products), 1e-300))
        for one, other in itertools.combinations(range(len(self._names)), 2):
            facts[f"correlation_{self._names[one]}_{self._names[other]}"] = float(
                products[one, other] / (sizes[one] * sizes[other])
            )
        if self._filtered:
            journal.warn(
                f"The GWAS {self._filtered[0]} has only associated variants. cv_r2 holds, but heritability, "
                "polygenicity, correlations and probabilities would be inflated, and are NA. Give it unfiltered."
            )
            facts = dict.fromkeys(facts, np.nan)
        for source, scales, weights in zip(self._sources, self._samples.scales, self._samples.weights.T, strict=True):
            facts[f"scale_{source.name}"] = float(scales[-1].factor * self._unit / source.unit)
            facts[f"weight_{source.name}"] = float(scales[-1].weight * weights @ self._shares)
            if scales[-1].factor < 0 and scales[-1].weight > _BELIEVED:
                journal.warn(f"The GWAS {source.name} runs against this trait, and is reversed. Is that expected?")
        left = residuals(chain_scores.T, self._study.basis)
        left /= np.maximum(np.linalg.norm(left, axis=0), 1e-300)
        agreement = float((left.T @ left).min())
        if agreement < _AGREEMENT:
            journal.warn(
                f"The chains' scores correlate by only {agreement:.2f}. The signal is weak, or --effort is too low."
            )
        return facts | {"chain_agreement": agreement, "chains_agree": agreement >= _AGREEMENT}

    def _sites(self, rows: Array | slice) -> pd.DataFrame:
        variants = self._study.genotypes.variants.iloc[rows].reset_index(drop=True)
        return pd.DataFrame(
            {"#CHROM": chromosome_names(variants.chrom.to_numpy()), "POS": variants.pos, "ID": variants["id"]}
        )

    def _by_ancestry(self, prefix: str, values: Array) -> dict[str, Array]:
        return {f"{prefix}_{name}": own for name, own in zip(self._names, values.T, strict=True)}

    def variant_table(self, frequencies: Array) -> pd.DataFrame:
        variants = self._study.genotypes.variants
        columns = {"A1": variants.alt, "A2": variants.ref}
        columns |= {"P_EFFECT": self._probabilities[:, 0], "P_DIFFERENCE": self._probabilities[:, 1]}
        columns |= self._by_ancestry("BETA", self.effects) | self._by_ancestry("A1_FREQ", frequencies)
        columns |= {f"CONTRADICTS_{source.name}": source.contradicted.astype(np.int8) for source in self._sources}
        return self._sites(slice(None)).assign(**columns)

    def anchor_table(self, rows: Array, terms: Array) -> pd.DataFrame:
        return self._sites(rows).assign(**self._by_ancestry("BETA", terms - (terms @ self._fractions)[:, None]))

    def candidate_columns(self, r2: Array) -> dict[str, Any]:
        """`r2` has the candidates', then their stack's without and with the local-ancestry terms."""
        labels = ["all in full", *(f"{source.name} doubted" for source in self._sources), "cohort alone"]
        labels = labels[-len(self._shares) :]
        return {
            "POPULATION": "joint",
            "CANDIDATE": [*labels, "stacked", "stacked, with local ancestry"],
            "R2": r2,
            "CHOSEN": np.arange(len(r2)) // (len(r2) - 1),
            "COEFFICIENT": np.append(self._coefficients, [np.nan, np.nan]),
        }
