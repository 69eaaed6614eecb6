"""How often evaluate's 95% intervals hold the truth, which a very large sample supplies."""

import numpy as np
import pandas as pd

from admixprs.cohort.phenotypes import Trait, covariate_basis
from admixprs.methods.evaluation.table import Sample, Settings, measure


def _metrics(people: int, binary: bool, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    genetic, age, noise, first, second = rng.normal(size=(5, people))
    y = 0.5 * genetic + 0.4 * age + noise
    scores = pd.DataFrame({"a": genetic + first, "b": genetic + 1.5 * second})
    sample = Sample(
        scores, Trait("y", (y > 0.8) * 1.0 if binary else y, binary), covariate_basis(pd.DataFrame({"age": age}))
    )
    table = measure(sample, Settings([10], {"": 0.1}, 200, seed))
    return table[table.SCORE != "b"].dropna(subset="CI_LOW").set_index("METRIC")


def coverage(repeats: int = 600) -> None:
    for binary in (False, True):
        truth = _metrics(2_000_000, binary, repeats).ESTIMATE
        samples = (_metrics(2000, binary, seed) for seed in range(repeats))
        held = pd.DataFrame([(truth >= own.CI_LOW) & (truth <= own.CI_HIGH) for own in samples])
        print(held.mean().round(3).to_string(), flush=True)
