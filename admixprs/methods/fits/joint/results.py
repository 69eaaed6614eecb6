"""A joint fit's effects as a model that can be scored, and as tables. Effects come in per minor allele."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from admixprs.arrays import Array
from admixprs.cohort.study import Study
from admixprs.core.chromosomes import chromosome_names
from admixprs.core.model import Model
from admixprs.methods.ancestry.dosages import ancestry_model
from admixprs.methods.fits.joint.ancestry_terms import Anchors
from admixprs.methods.fits.joint.columns import Columns
from admixprs.methods.fits.joint.sources import Source

_NEGLIGIBLE_SHARE = 1e-4  # of the squared weights: the smallest, up to this, are left out of the model


def _about_the_mean(values: Array, study: Study) -> Array:
    """Of (rows, ancestries), less each row's average over the cohort's ancestry."""
    return values - values @ study.local_ancestry.global_fractions().mean(axis=0)[:, None]


def as_model(study: Study, columns: Columns, anchors: Anchors, effects: Array, terms: Array) -> Model:
    """An anchor has a row for each allele. A weight on both is a weight on the haplotype's ancestry.

    The columns were centred, which a score's are not. What that took off each ancestry goes to the nearest anchor.
    """
    counts = columns.counts.of_other_allele(columns.count_ref)
    sizes = (np.square(effects) * counts.copies * (1 - counts.frequencies)).sum(axis=1)
    order = np.argsort(sizes, kind="stable")
    kept = np.ones(len(sizes), bool)
    kept[order] = np.cumsum(sizes[order]) >= _NEGLIGIBLE_SHARE * sizes.sum()
    weights = effects * kept[:, None]

    anchor_rows = anchors.rows if effects.shape[1] > 1 else anchors.rows[:0]
    terms = _about_the_mean(terms - anchors.sums(weights * columns.centres[:, None]), study)[: len(anchor_rows)]
    weights[anchor_rows] += terms
    kept[anchor_rows] = True

    rows = np.concatenate([np.flatnonzero(kept), anchor_rows])
    order = np.argsort(rows, kind="stable")
    is_other = (np.arange(len(rows)) >= kept.sum())[order]
    rows, weights = rows[order], np.vstack([weights[kept], terms])[order]
    sites = study.genotypes.take_variants(rows, columns.count_ref[rows] ^ is_other)
    return ancestry_model(study, sites, counts.take(rows).of_other_allele(is_other), weights)


def _sites(study: Study, rows: Array | slice) -> pd.DataFrame:
    variants = study.genotypes.variants.iloc[rows].reset_index(drop=True)
    return pd.DataFrame(
        {"#CHROM": chromosome_names(variants.chrom.to_numpy()), "POS": variants.pos, "ID": variants["id"]}
    )


def _by_ancestry(study: Study, prefix: str, values: Array) -> dict[str, Array]:
    return {f"{prefix}_{name}": own for name, own in zip(study.local_ancestry.names, values.T, strict=True)}


def variant_table(
    study: Study, columns: Columns, effects: Array, probabilities: Array, sources: Sequence[Source]
) -> pd.DataFrame:
    variants = study.genotypes.variants
    table = {"A1": variants.alt, "A2": variants.ref}
    table |= {"P_EFFECT": probabilities[:, 0], "P_DIFFERENCE": probabilities[:, 1]}
    table |= _by_ancestry(study, "BETA", effects * columns.signs[:, None])
    table |= _by_ancestry(study, "A1_FREQ", columns.counts.frequencies)
    table |= {f"CONTRADICTS_{source.name}": source.contradicted.astype(np.int8) for source in sources}
    return _sites(study, slice(None)).assign(**table)


def anchor_table(study: Study, rows: Array, terms: Array) -> pd.DataFrame:
    return _sites(study, rows).assign(**_by_ancestry(study, "BETA", _about_the_mean(terms, study)))
