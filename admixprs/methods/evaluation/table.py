"""Every metric of every score in every group, as one table."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from admixprs.arrays import Array
from admixprs.cohort.phenotypes import Trait
from admixprs.methods.evaluation.binary import BinaryGroup, BinaryResults, auc_difference
from admixprs.methods.evaluation.continuous import Gains, continuous_estimates, quantile_bins
from admixprs.methods.evaluation.estimates import MIN_EVENTS, MIN_PEOPLE, Z95, Estimate, normal_estimate, proportion
from admixprs.numerics.p_values import logp_of_f
from admixprs.numerics.projection import orthonormal
from admixprs.runtime.parallel import ordered_map

EVERYONE, VERSUS = "ALL", " minus "
COLUMNS = ["SCORE", "GROUP", "METRIC", "ESTIMATE", "CI_LOW", "CI_HIGH", "P", "N", "SE", "NOTE"]


@dataclass
class Sample:
    """People with a phenotype, covariates and every score."""

    scores: pd.DataFrame
    trait: Trait
    basis: Array
    groups: pd.Series | None = None
    apol1: Array | None = None  # 1, 0 or NaN
    ancestry: pd.Series | None = None  # one ancestry's global fraction, named for it
    fitted_risks: dict[str, Array] = field(default_factory=dict)  # by score, for everyone; filled by `measure`

    @property
    def headline(self) -> str:
        return "AUC" if self.trait.binary else "INCREMENTAL_R2"

    def named_groups(self) -> dict[str, Array]:
        return (
            {}
            if self.groups is None
            else {
                f"{self.groups.name}={name}": rows
                for name, rows in sorted(self.groups.groupby(self.groups).indices.items())
            }
        )

    def fifths(self) -> dict[str, Array]:
        if self.ancestry is None:
            return {}
        known = np.flatnonzero(self.ancestry.notna())
        bins = quantile_bins(self.ancestry.to_numpy()[known], 5)
        return {f"{self.ancestry.name}_FIFTH={number + 1}": known[bins == number] for number in np.unique(bins)}

    def subsets(self) -> dict[str, Array]:
        by_status = (
            {}
            if self.apol1 is None
            else {f"APOL1_RISK={status}": np.flatnonzero(self.apol1 == status) for status in (0, 1)}
        )
        return {EVERYONE: np.arange(len(self.basis))} | self.named_groups() | by_status | self.fifths()


@dataclass
class Settings:
    tails: Sequence[float]
    prevalences: dict[str, float]  # by group, or by its label alone; '' for the rest
    resamples: int
    seed: int

    def prevalence_in(self, group: str) -> float | None:
        keys = group, group.partition("=")[2] or group, ""
        return next((self.prevalences[key] for key in keys if key in self.prevalences), None)


def as_rows(score: str, group: str, people: float, estimates: list[Estimate]) -> list[tuple[object, ...]]:
    """P is held as log10 p."""
    return [
        (score, group, one.metric, one.value, one.low, one.high, -one.logp, people, one.se, one.note or ".")
        for one in estimates
    ]


def measure(sample: Sample, settings: Settings) -> pd.DataFrame:
    rows = []
    for group, people in sample.subsets().items():
        for score, estimates in _in_group(sample, group, people, settings):
            rows += as_rows(score, group, len(people), estimates)
    table = pd.DataFrame(rows, columns=COLUMNS)
    named, fifths = sample.named_groups(), sample.fifths()
    for score in sample.scores:
        for groups in (named, fifths):
            if len(groups) > 1:
                label, count = "BY_" + next(iter(groups)).partition("=")[0], sum(map(len, groups.values()))
                estimates = [_anova([sample.scores[score].to_numpy()[own] for own in groups.values()])]
                if groups is fifths:
                    estimates.append(_slope(sample, fifths, table[score == table.SCORE]))
                rows += as_rows(score, label, count, estimates)
    table = pd.DataFrame(rows, columns=COLUMNS)
    return table.iloc[np.argsort(pd.factorize(table.SCORE)[0], kind="stable")].reset_index(drop=True)


def _in_group(sample: Sample, group: str, people: Array, settings: Settings) -> Iterator[tuple[str, list[Estimate]]]:
    names, y, binary = list(sample.scores), sample.trait.values[people], sample.trait.binary
    basis = orthonormal(sample.basis[people])
    problem = f"under {MIN_PEOPLE} people more than covariates" if len(y) < MIN_PEOPLE + basis.shape[1] else ""
    if not problem and (min(y.sum(), len(y) - y.sum()) < MIN_EVENTS if binary else not np.ptp(y)):
        problem = f"under {MIN_EVENTS} cases or controls" if binary else "the phenotype is constant"
    if problem:
        yield from ((name, [Estimate(sample.headline, note=problem)]) for name in names)
        return
    scores = np.ascontiguousarray(sample.scores.to_numpy()[people].T)
    scores -= scores.mean(axis=1, keepdims=True)
    gains = Gains(y, basis, scores, settings.resamples, np.random.default_rng(settings.seed))
    usable = np.flatnonzero(gains.squares[:, 0] > 1e-12 * (scores**2).sum(axis=1) + 1e-24 * len(y)).tolist()
    if binary:
        found, differences = _binary(
            sample, group, people, BinaryGroup(y, basis, settings.prevalence_in(group)), scores, gains, usable, settings
        )
    else:
        found = {place: continuous_estimates(scores[place], y, basis.shape[1], gains, place) for place in usable}
        differences = gains.differences(usable)
    for place, name in enumerate(names):
        yield name, found.get(place, [Estimate(sample.headline, note="the score is constant, given the covariates")])
    yield from ((names[first] + VERSUS + names[second], own) for (first, second), own in differences.items())


def _binary(
    sample: Sample,
    group: str,
    people: Array,
    tests: BinaryGroup,
    scores: Array,
    gains: Gains,
    usable: list[int],
    settings: Settings,
) -> tuple[dict[int, list[Estimate]], dict[tuple[int, int], list[Estimate]]]:
    shared = [
        proportion("CASE_SHARE", tests.y.sum(), len(people)),
        *([tests.covariate_auc()] if sample.basis.shape[1] > 1 else []),
    ]
    status = (
        np.full(len(people), np.nan)
        if sample.apol1 is None or group.startswith("APOL1_RISK=")
        else sample.apol1[people]
    )
    known = ~np.isnan(status)
    typed = tests.among(known) if known.sum() >= MIN_PEOPLE + sample.basis.shape[1] and np.ptp(tests.y[known]) else None

    def work(place: int) -> BinaryResults:
        score = scores[place]
        results = tests.overall(score)
        likelihood_logp = next(one.logp for one in results.estimates if one.metric == "INCREMENTAL_NAGELKERKE_R2")
        results.estimates += [tests.liability(gains.root_estimate("", place, likelihood_logp)), *shared]
        results.estimates += tests.tails(score, settings.tails) + tests.quintiles(score)
        results.estimates += typed.with_apol1(score[known], status[known]) if typed else []
        return results

    results = dict(zip(usable, ordered_map(work, usable, f"Evaluating {group}"), strict=True))
    if group == EVERYONE:
        sample.fitted_risks = {
            sample.scores.columns[place]: own.risk for place, own in results.items() if own.risk is not None
        }
    differences = {}
    for pair in itertools.combinations(usable, 2):
        first, second = (results[place].placements for place in pair)
        differences[pair] = [
            auc_difference(metric, first[metric], second[metric]) for metric in first if metric in second
        ]
    return {place: own.estimates for place, own in results.items()}, differences


def _anova(groups: list[Array]) -> Estimate:
    people, mean = sum(map(len, groups)), np.concatenate(groups).mean()
    between, within = (
        sum(len(own) * (own.mean() - mean) ** 2 for own in groups),
        sum(len(own) * own.var() for own in groups),
    )
    if people < MIN_PEOPLE + len(groups) or not within:
        return Estimate("ANOVA_F", note="too few people, or no variation within groups")
    df = np.array([[len(groups) - 1.0], [people - len(groups)]])
    statistic = between / df[0] / (within / df[1])
    return Estimate("ANOVA_F", statistic[0], logp=logp_of_f(statistic, *df)[0])


def _slope(sample: Sample, fifths: dict[str, Array], rows: pd.DataFrame) -> Estimate:
    """Least squares of the headline metric on each fifth's mean ancestry fraction."""
    assert sample.ancestry is not None
    metric = f"{sample.headline}_SLOPE"
    rows = rows[(sample.headline == rows.METRIC) & rows.GROUP.isin(fifths)].dropna(subset="ESTIMATE")
    if len(rows) < 3:
        return Estimate(metric, note="under 3 fifths have an estimate")
    x = np.array([sample.ancestry.iloc[fifths[group]].mean() for group in rows.GROUP])
    weights = (x - x.mean()) / ((x - x.mean()) ** 2).sum()
    errors = np.array(rows.CI_HIGH - rows.CI_LOW) / (2 * Z95)
    return normal_estimate(metric, weights @ rows.ESTIMATE.to_numpy(), math.sqrt(((weights * errors) ** 2).sum()))
