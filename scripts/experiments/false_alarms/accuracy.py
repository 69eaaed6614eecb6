"""False accuracy: how much the axes of ancestry leave, what real signal they cost, and how often the report errs."""

import time

import numpy as np
import pandas as pd

from admixprs.arrays import Array
from admixprs.cohort.genotypes import Genotypes
from admixprs.cohort.phenotypes import Trait, covariate_basis
from admixprs.methods.ancestry.structure import ancestry_axes
from admixprs.methods.evaluation.table import Sample, Settings, measure
from admixprs.numerics.projection import residuals
from admixprs.report.summary import Summary
from scripts.experiments.mosaics import ARRAY, SEQUENCE, SPARSE, THIN, genome_of, make_pool, print_counts


def _score(genotypes: Genotypes, weights: Array) -> Array:
    return sum(genotypes.scan(lambda block, calls: weights[block].astype(np.float32) @ calls, "Scoring"))


def _expected_r2(score: Array, signal: Array, covariates: Array) -> float:
    """Of a trait that is `signal`, standardised, plus as much noise."""
    basis = covariate_basis(pd.DataFrame(covariates.astype(float)), refuse_collinear=False)
    score, signal = residuals(score, basis), residuals(signal / signal.std(), basis)
    return np.corrcoef(score, signal)[0, 1] ** 2 * signal.var() / (1 + signal.var())


def _axes(rng: np.random.Generator) -> None:
    """The false score is the worst that there can be: its weights are the true differences in frequency."""
    rows = []
    for density, people in ((SPARSE, 2000), (THIN, 300), (THIN, 2000), (THIN, 50_000), (ARRAY, 2000), (SEQUENCE, 2000)):
        cohort = make_pool(density, people).with_own_variants(rng)
        genotypes, fraction = cohort.genotypes, cohort.ancestry.global_fractions()[:, :1]
        began = time.process_time()
        axes = ancestry_axes(genotypes)
        seconds = time.process_time() - began
        african, european = genome_of(density).founders.frequencies()[genotypes.origins].T
        false_score = _score(genotypes, african - european)
        causal = genotypes.take_variants(np.sort(rng.choice(len(genotypes.pos), 100, replace=False)))
        true_score = _score(causal, rng.normal(size=100))
        rows.append(
            {
                "data": f"{density}, {people:,} people",
                "axes": axes.shape[1],
                "false R2, unadjusted": _expected_r2(false_score, fraction[:, 0], fraction[:, :0]),
                "after the axes": _expected_r2(false_score, fraction[:, 0], axes),
                "true R2 after true ancestry": _expected_r2(true_score, true_score, fraction),
                "and after the axes": _expected_r2(true_score, true_score, axes),
                "CPU seconds": seconds,
            }
        )
    print(pd.DataFrame(rows).round(3).to_string(index=False), flush=True)


def _winners(rng: np.random.Generator) -> None:
    """No score is better than the others here. Each verdict is a test at the 5% level."""
    rows = []
    for strength, kind in ((0, "all are noise"), (1, "all are equally good")):
        for count in (2, 8):
            for _ in range(200):
                genetic, noise = rng.normal(size=(2, 300))
                scores = pd.DataFrame(strength * genetic[:, None] + rng.normal(size=(300, count))).add_prefix("s")
                sample = Sample(scores, Trait("y", genetic + noise, False), np.full((300, 1), 300**-0.5))
                answer = Summary(measure(sample, Settings([], {}, 200, 1)), "y").answer()
                rows.append({"scores": kind, "count": count, "with a winner": "most accurate" in answer[0]})
    print_counts("The report", rows, "scores", "count", "with a winner")


def run() -> None:
    for experiment in (_axes, _winners):
        experiment(np.random.default_rng(1))
