"""A model matched to the genotypes: where its variants are, and which are lost."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from admixprs.arrays import Array, first_reasons
from admixprs.cohort.effect_alleles import settle_effect_allele
from admixprs.cohort.genotypes import Genotypes
from admixprs.cohort.lost_chromosomes import require_chromosomes_of
from admixprs.cohort.matching import REASONS, Match, MatchRules, match_variants
from admixprs.cohort.variant_filters import VariantChoice, survivors
from admixprs.core.chromosomes import AUTOSOMES, OTHER, chromosome_list, chromosome_names, sort_keys
from admixprs.core.model import Model
from admixprs.errors import InputError
from admixprs.methods.scoring.weight_overlap import WeightOverlap
from admixprs.runtime.journal import journal

_BY_CHANCE, _ENOUGH_TO_TELL = 0.05, 100  # a share that matches across genome builds, and a number of variants
_ROWS_AT_ONCE = 1 << 14
_MOST = 0.75  # of a score's variants: a run with so many is held to the overlap rule itself


@dataclass
class MatchedWeights:
    """Each array has a value per variant of the model."""

    model: Model
    match: Match
    used: Array  # False where the user's filters, or repetition, leave the variant out of the score
    frequencies: Array  # of the effect allele, for missing calls; NaN to take the cohort's
    choice: VariantChoice | None = None
    left_out: dict[str, Array] = field(default_factory=dict)  # further reasons for which a variant is not read
    in_part: Array | bool = True  # False for the variants of other array tasks
    # How each variant's expected dosage moves with the PCs (variants, PCs), and the people's PCs.
    drift: tuple[Array, Array] | None = None

    @property
    def chromosomes(self) -> Sequence[int]:
        """The chromosomes that --chr chose; none if it was not given."""
        return self.choice.chromosomes if self.choice else ()

    @property
    def listed(self) -> Array:
        """The mask of variants that the user's filters keep, whichever array task they fall to."""
        return first_reasons(len(self.used), self.choice.filters(self.model.variants) if self.choice else {})[0]

    def owns_windows(self, bounds: Array) -> Array:
        """A window's own term counts in the one array task that holds its start."""
        return first_reasons(len(bounds), self.choice.elsewhere(*bounds.T[:2]) if self.choice else {})[0]

    @property
    def present(self) -> Array:
        return self.used & self.match.matched

    @property
    def absent(self) -> Array:
        return self.used & ~self.match.matched

    def unmatch(self, reason: str, rows: Array) -> None:
        rows = rows & self.used & ~np.any([*self.left_out.values(), np.zeros_like(rows)], axis=0)
        self.match.variants[rows] = -1
        self.left_out[reason] = rows

    def target_positions(self, genotypes: Genotypes, chrom: Array, pos: Array) -> Array:
        """Model positions on the genotypes' build, by the shift of the next matched variant."""
        variants = self.model.variants
        rows = np.flatnonzero(self.match.matched)
        rows = rows[np.argsort(sort_keys(variants.chrom, variants.pos)[rows])]
        own_chrom, own_pos = variants.chrom.to_numpy()[rows], variants.pos.to_numpy()[rows]
        shifts = genotypes.pos[self.match.variants[rows]] - own_pos.astype(np.int64)
        if not shifts.any():
            return pos
        near = np.minimum(np.searchsorted(sort_keys(own_chrom, own_pos), sort_keys(chrom, pos)), len(rows) - 1)
        near -= own_chrom[near] != chrom
        return np.maximum(pos + shifts[near] * (own_chrom[near] == chrom), 0)

    def window_bounds(self, genotypes: Genotypes) -> Array:
        """The model's windows on the genotypes' build."""
        assert self.model.ancestry is not None and self.model.ancestry.windows is not None
        chrom, *ends = self.model.ancestry.windows.bounds.T
        first, last = (self.target_positions(genotypes, chrom, pos) for pos in ends)
        return np.column_stack([chrom, first, np.maximum(first, last)])

    def sums_over(self, masks: Sequence[Array], size: Callable[[slice], Array]) -> Array:
        """(masks, scores): the sum of `size` over the variants in each mask."""
        chosen = np.array(masks)
        sums = np.zeros((len(masks), len(self.model.names)))
        for start in range(0, len(self.used), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            if chosen[:, rows].any():
                sizes = size(rows)
                sums += chosen[:, rows].astype(sizes.dtype) @ sizes
        return sums

    def variance_of(self, chosen: Array) -> Array:
        """(scores,): that of the model's variants in a mask."""
        return self.sums_over([chosen], self.model.variances)[0]

    def overlap(self, genotypes: Genotypes, size: Callable[[slice], Array] | None = None) -> WeightOverlap:
        """How much of the model each batch of people has, measured by `size` or else by the absolute weights."""
        held = (self.present & self.match.where(own) for own in genotypes.held_by_batch())
        sums = self.sums_over([self.used, *held], size or self.model.weight_sizes)
        return WeightOverlap(self.model.names, int(self.used.sum()), int(self.present.sum()), sums[0], sums[1:])

    def absent_chromosomes(self, genotypes: Genotypes) -> set[int]:
        return set(np.unique(self.model.variants.chrom[self.absent]).tolist()) - {OTHER, *genotypes.file_chromosomes}

    def likely_cause(self, genotypes: Genotypes) -> str:
        """Why variants were lost, as a sentence with the remedy."""
        absent = self.absent_chromosomes(genotypes)
        if 2 * np.isin(self.model.variants.chrom[self.absent], list(absent)).sum() > self.absent.sum():
            return (
                f"The genotypes lack {chromosome_list(absent)}. Add those files; or, in one task of an array, give "
                "--chr and merge the parts."
            )
        worst = max(self.left_out, key=lambda reason: self.left_out[reason].sum(), default=None)
        if worst and 2 * self.left_out[worst].sum() > self.absent.sum():
            return f"Most of the rest are {worst}."
        return self.match.likely_cause(self.used)

    def used_table(self, genotypes: Genotypes) -> pd.DataFrame:
        """The variants scored, as the genotypes spell them."""
        rows, sites = self.match.in_genotypes(genotypes, self.present)
        return self._table(rows, sites.counted_alleles())

    def _table(self, rows: Array, variants: pd.DataFrame) -> pd.DataFrame:
        columns = {"#SCORE": self.model.names[0], "CHROM": chromosome_names(variants.chrom.to_numpy())}
        columns |= {"POS": variants.pos, "ID": variants["id"]}
        columns |= {"EFFECT_ALLELE": variants.effect, "OTHER_ALLELE": variants.other}
        return pd.DataFrame(columns | {"WEIGHT": self.model.weights[rows, 0]})

    def unmatched_table(self) -> pd.DataFrame:
        rows = np.flatnonzero(self.absent)
        variants = self.model.variants.iloc[rows].reset_index(drop=True)
        reasons = pd.Series(pd.array(REASONS, "str").take(self.match.status[rows]))
        for reason, mask in self.left_out.items():
            reasons = reasons.mask(mask[rows], reason)
        return self._table(rows, variants).assign(REASON=reasons)


def match_weights(
    model: Model, genotypes: Genotypes, rules: MatchRules, choice: VariantChoice | None = None
) -> MatchedWeights:
    """`genotypes` are unfiltered: a variant that the user leaves out adds nothing, unlike one that is absent."""
    match = match_variants(model.variants, genotypes.variants, rules)
    if model.header:
        model.frequencies = settle_effect_allele(model.header, model.variants, model.frequencies, match, genotypes)
        model.header = None
    reasons, elsewhere = {}, {}
    if choice and (own := choice.reasons(model.variants)):
        theirs = choice.reasons(genotypes.variants)
        reasons = {reason: np.where(match.matched, match.where(theirs[reason]), own[reason]) for reason in own}
        if AUTOSOMES.issubset(choice.chromosomes):  # an ID that matches nowhere is then absent, not left out
            reasons["not on --chr"] &= match.matched | ~model.placeless
        elsewhere = {reason: reasons[reason] for reason in choice.elsewhere(genotypes.chrom[:0], genotypes.pos[:0])}
    if (repeats := _repeats(model, match)).any():
        reasons["repeated"] = repeats
    matched = MatchedWeights(
        model, match, survivors(model.names[0], len(repeats), reasons, genotypes.is_part), model.frequencies, choice
    )
    matched.in_part = first_reasons(len(repeats), elsewhere)[0]
    match.report(model.names[0], matched.used)
    for reason, rows in model.unscorable.items():
        matched.unmatch(reason, rows)
    failed = np.concatenate([source.file.failed_sites for source in genotypes.sources])
    matched.unmatch("failing FILTER (see --ignore-filter)", ~match.matched & np.isin(match.sites, failed))
    return matched


def _repeats(model: Model, match: Match) -> Array:
    """Later copies of a row. Copies that disagree are refused, since neither sum nor choice is surely meant."""
    keys = np.where(match.matched, 2 * match.variants + match.effect_is_ref, -1 - np.arange(len(match.variants)))
    repeats = np.zeros(len(keys), bool)
    rows = np.flatnonzero(match.matched & (np.bincount(np.maximum(keys, 0))[np.maximum(keys, 0)] > 1))
    if len(rows):
        kind = (
            np.sign(model.genotype_terms[rows, 1] * model.weights[rows, 0]) if model.genotype_terms is not None else 0
        )
        frame = pd.DataFrame(model.weights[rows]).assign(key=keys[rows], kind=kind)
        repeats[rows] = frame.duplicated()
        if (clash := frame.duplicated(["key", "kind"]) & ~repeats[rows]).any():
            variant = model.variants.iloc[rows[clash.argmax()]]
            raise InputError(
                f"{model.names[0]} gives allele {variant.effect} of {variant['id'] or variant.pos} two different "
                "weights. Keep one row."
            )
    return repeats


def require_overlap(matched: MatchedWeights, genotypes: Genotypes, min_overlap: float) -> dict[str, dict[str, float]]:
    overlap = matched.overlap(genotypes)
    facts = overlap.report({reason: rows.sum() for reason, rows in matched.left_out.items()})
    if overlap.is_under(min_overlap):
        # A small part of a score is left for merge to judge, unless it matches no better than by chance.
        is_hopeless = overlap.variants >= _ENOUGH_TO_TELL and overlap.is_under(min(_BY_CHANCE, min_overlap))
        if is_hopeless or not genotypes.is_part or np.mean(matched.in_part) >= _MOST:
            raise overlap.refusal(min_overlap, genotypes.people, matched.likely_cause(genotypes))
        if overlap.variants:
            share, name = overlap.shares.min(), overlap.names[0]
            journal.warn(f"Only {share:.0%} of this part of {name} matches. merge judges the whole score.")
    require_chromosomes_of(overlap.names[0], np.bincount(matched.model.variants.chrom[matched.used]), genotypes)
    if absent := matched.absent_chromosomes(genotypes):
        warn_of_chromosomes(overlap.names[0], absent)
    return facts


def warn_of_chromosomes(name: str, absent: set[int]) -> None:
    journal.warn(
        f"{name} has variants on {chromosome_list(absent)}, with no genotypes at all. They count as not called."
    )
