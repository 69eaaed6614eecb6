"""A study nearer to a real one: long LD, families that share an environment, an MHC, and very large GWAS."""

import dataclasses
import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from admixprs.formats.tables.writer import write_table
from admixprs.inputs.simulation import load_founders
from admixprs.options.simulate import SimulateOptions
from admixprs.outputs.run import running
from admixprs.outputs.simulation import numbered_ids, write_effects, write_genotypes, write_gwas
from admixprs.simulate.mosaics import Genome, Mosaics
from admixprs.simulate.traits import Architecture, Effects, draw_effects, genetic_values
from admixprs.simulate.writers import write_msp
from scripts.experiments.cases import SEED, Case
from scripts.experiments.common import FOLDER, OUT, hapmap_founders
from scripts.experiments.comparison import PAPERS, PEERS, STAGES, measure, ratio_of_means, results_table

_TRAINING, _TEST, _IN_FAMILIES, _SIBSHIP, _PANEL = 3000, 2000, 900, 3, 2000
_GWAS = {"EUR": 240_000, "AFR": 60_000}
_TRAITS, _CAUSAL, _RHO, _H2, _SHARED_ENVIRONMENT = 4, 500, 0.8, 0.3, 0.1
_STAY = 0.88  # the chance of copying the same founder for another 0.25 cM: 2 cM on average
_MHC, _MHC_FOUNDERS, _MHC_CAUSAL, _MHC_SHARE = (20, 38_000_000, 42_000_000), 40, 10, 0.25
_SETTING = "A realistic study"


class LongMosaics(Mosaics):
    """Founders are copied across segments. The MHC is one segment, with few haplotypes."""

    _last: tuple[int, np.ndarray] | None = None

    def sources(self, segment: int) -> np.ndarray:
        genome, last = self.genome, self._last
        start = last[0] + 1 if last and last[0] < segment else 0
        places = last[1] if start else None
        for own in range(start, segment + 1):
            rng = np.random.default_rng([*self._seed, 1, own])
            if places is None:
                places = rng.random(2 * self.size, np.float32)
            moved = np.flatnonzero(rng.random(2 * self.size, np.float32) > _STAY)
            places = places.copy()
            places[moved] = rng.random(len(moved), np.float32)
        self._last = segment, places
        codes, edges = self.ancestry(genome.window_of[segment]), genome.founders.edges
        counts = np.diff(edges)
        if _in_mhc(genome.founders.variants.iloc[[genome.edges[segment + 1] - 1]]).any():
            counts = np.minimum(counts, _MHC_FOUNDERS)
        return edges[codes] + (places * (counts[codes] - 1e-3)).astype(int)


class Cohort(LongMosaics):
    """The first people are sibships. A sibship's first two members lend their haplotypes as the parents."""

    def _inherited(self, window: int) -> np.ndarray:
        crossovers = np.random.default_rng([*self._seed, 2]).random((len(self.genome.window_chrom), 2 * _IN_FAMILIES))
        chances = np.where(np.diff(self.genome.window_chrom, prepend=0) != 0, 0.5, 0.01)  # a window is 1 cM
        sides = (crossovers[: window + 1] < chances[: window + 1, None]).sum(axis=0) % 2
        own = np.arange(2 * self.size)
        children = own[: 2 * _IN_FAMILIES]
        own[children] = children // (2 * _SIBSHIP) * 2 * _SIBSHIP + 2 * (children % 2) + sides
        return own

    def __init__(self, genome: Genome, shares: np.ndarray, generations: float, seed: list[int]) -> None:
        super().__init__(genome, shares, generations, seed)
        self._parents = LongMosaics(genome, shares, generations, seed)

    def ancestry(self, window: int) -> np.ndarray:
        return self._parents.ancestry(window)[self._inherited(window)]

    def sources(self, segment: int) -> np.ndarray:
        return self._parents.sources(segment)[self._inherited(self.genome.window_of[segment])]


def _in_mhc(variants: pd.DataFrame) -> np.ndarray:
    return np.array((variants.chrom == _MHC[0]) & variants.pos.between(*_MHC[1:]))


def _effects(genome: Genome, cohort: Cohort, names: list[str], rng: np.random.Generator) -> Effects:
    """The MHC's own causal variants, and the rest, are each scaled to their share of the heritability."""
    founders, parts = genome.founders, []
    inside = np.flatnonzero(_in_mhc(founders.variants))
    mhc = dataclasses.replace(founders, packed=founders.packed[inside])
    for own, first, count, share in ((mhc, inside[0], _MHC_CAUSAL, _MHC_SHARE), (founders, 0, _CAUSAL, 1 - _MHC_SHARE)):
        parts.append(draw_effects(own, names, Architecture(_TRAITS, count, None, 0, _RHO), rng))
        parts[-1].variants += first
        parts[-1].sizes *= np.sqrt(_H2 * share / genetic_values(cohort, parts[-1]).var(axis=1))[parts[-1].traits, None]
    joined = (np.concatenate([getattr(own, name) for own in parts]) for name in ("traits", "variants", "sizes"))
    return Effects(*joined, _TRAITS)


def _write_study(prefix: Path) -> None:
    ancestries = ["AFR:YRI=0.75", "EUR:CEU=0.25"]
    options = SimulateOptions(**hapmap_founders(), ancestries=ancestries, formats=["pgen"], threads=1, out=str(prefix))
    with running("simulate", options) as run:
        founders, names, mean_shares = load_founders(options)
        inside = _in_mhc(founders.variants)
        founders.cm[inside] = founders.cm[inside][0]
        genome, rng, people = Genome(founders), np.random.default_rng([SEED, 20]), _TRAINING + _TEST
        cohort = Cohort(genome, rng.dirichlet(10 * mean_shares, people), options.generations, [SEED, 21])
        effects, ids = _effects(genome, cohort, names, rng), numbered_ids("sim", people)
        write_genotypes(run, "", cohort, pd.DataFrame({"#IID": ids, "SEX": "NA"}), options)
        fractions = write_msp(run.output(".msp.tsv.gz"), cohort, names, ids)
        write_effects(run, genome, effects, names)

        families = np.arange(people)
        families[:_IN_FAMILIES] -= families[:_IN_FAMILIES] % _SIBSHIP
        values, (shared, own) = genetic_values(cohort, effects), rng.normal(size=(2, _TRAITS, people))
        traits = values + _SHARED_ENVIRONMENT**0.5 * shared[:, families] + (1 - _H2 - _SHARED_ENVIRONMENT) ** 0.5 * own
        write_table(run.output(".pheno"), {"#IID": ids} | {f"Y{n}": row for n, row in enumerate(traits, 1)})
        write_table(run.output(".truth.tsv"), {"#IID": ids} | {f"Y{n}_GENETIC": row for n, row in enumerate(values, 1)})
        write_table(run.output(".covar"), {"#IID": ids, "EUR": fractions[:, 1]})
        write_table(run.output(".train.ids"), {"#IID": ids[:_TRAINING]})
        write_table(run.output(".test.ids"), {"#IID": ids[_TRAINING:]})
        later = np.flatnonzero(families != np.arange(people))
        pairs = {"#IID1": ids.to_numpy()[families[later]], "IID2": ids.to_numpy()[later]}
        write_table(run.output(".kin0"), pairs | {"KINSHIP": np.full(len(later), 0.25)})

        for code, name in enumerate(names):
            unadmixed = LongMosaics(genome, np.eye(2)[[code] * _GWAS[name]], 0, [SEED, 22, code])
            write_gwas(run, name, unadmixed, effects, _H2, rng)
        codes = np.repeat([0, 1], _PANEL)
        labels = pd.DataFrame({"#IID": numbered_ids("ref", len(codes)), "SEX": "NA", "POP": np.array(names)[codes]})
        write_genotypes(run, ".ref", LongMosaics(genome, np.eye(2)[codes], 0, [SEED, 23]), labels, options)


def realistic_cases() -> Iterator[Case]:
    if not Path(f"{(prefix := FOLDER / f'realistic{SEED}')}.pheno").exists():
        _write_study(prefix)
    for trait in (f"Y{number + 1}" for number in range(_TRAITS)):
        gwas = {name: f"{prefix}.{trait}.{name}.gwas.tsv" for name in _GWAS}
        files = f"{prefix}.msp.tsv.gz", f"{prefix}.pheno"
        yield Case(prefix, prefix, *files, trait, gwas, hapmap_founders(), king=f"{prefix}.kin0", ld_reach_cm=3)


def realistic() -> None:
    for case in realistic_cases():
        for stage in STAGES:
            measure(_SETTING, "HapMap", case, stage)
            if stage == "joint" and (path := OUT / "joint.model.json").exists():
                facts = json.loads(path.read_text())
                print(case.trait, {key: value for key, value in facts.items() if key.startswith(("herit", "family"))})
    table = results_table().loc[_SETTING]
    for method in table.columns.intersection([*PAPERS, *PEERS, "guided", "stack"]):
        both = table[["joint", method]].dropna()
        ratio = ratio_of_means(both.joint, both[method])
        print(f"| {method} | {both[method].mean():.3f} | {both.joint.mean():.3f} | {ratio} |")
