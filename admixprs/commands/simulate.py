"""admixprs simulate"""

import contextlib
import re

import numpy as np
import pandas as pd

from admixprs.arrays import Array
from admixprs.commands.launch import launch
from admixprs.errors import UsageError
from admixprs.formats import bgzf
from admixprs.formats.table_writer import write_table
from admixprs.options.simulate import SimulateOptions
from admixprs.runtime.journal import journal
from admixprs.runtime.parallel import ordered_map
from admixprs.runtime.run import Run
from admixprs.simulate import writers
from admixprs.simulate.founders import made_up_founders, reference_founders
from admixprs.simulate.mosaics import Genome, Population
from admixprs.simulate.traits import Effects, draw_effects, genetic_values, marginal_gwas

_CONCENTRATION, _GWAS_PEOPLE, _MAX_ANCESTRIES = 10, 10_000, 10
_AGE_EFFECT, _SEX_EFFECT = 0.02, 0.3


def simulate(options: SimulateOptions) -> None:
    with launch("simulate", options) as run:
        given = _named_numbers(options.ancestries, "--ancestries")
        names = [word.partition(":")[0] for word in given]
        if not 0 < len(set(names)) == len(names) <= _MAX_ANCESTRIES or not all(given.values()):
            raise UsageError(f"--ancestries takes up to {_MAX_ANCESTRIES} different names, each with a share above 0.")
        gwas_sizes = _gwas_sizes(options, names)
        labels = [word.rpartition(":")[2].split("+") for word in given]
        founders = reference_founders(options, labels) if options.ref_vcf else made_up_founders(options, len(names))
        genome, rng = Genome(founders), np.random.default_rng([options.seed, 1])
        means = np.array(list(given.values())) / sum(given.values())
        shares = rng.dirichlet(_CONCENTRATION * means, options.people)
        cohort = Population(genome, shares, options.generations, [options.seed, 2])
        ids = _ids("sim", options.people)
        effects = draw_effects(founders, names, options, np.random.default_rng([options.seed, 3]))
        values = genetic_values(cohort, effects)
        scales = np.sqrt(options.h2 / np.maximum(values.var(axis=1), 1e-300))
        effects.sizes *= scales[effects.traits, None]
        sex = rng.integers(1, 3, options.people)
        _write_genotypes(run, "", cohort, pd.DataFrame({"#IID": ids, "SEX": sex}), options)
        fractions = writers.write_msp(run.output(".msp.tsv.gz"), cohort, names, ids)
        truth = {"#IID": ids} | dict(zip(names, fractions.T, strict=True))
        _write_people(run, truth, values * scales[:, None], sex, options, rng)
        _write_effects(run, genome, effects, names)
        for code, name in enumerate(names):
            if gwas_sizes.get(name):
                people = Population(
                    genome, np.eye(len(names))[[code] * int(gwas_sizes[name])], 0, [options.seed, 4, code]
                )
                _write_gwas(run, name, people, effects, options.h2, rng)
        if options.panel:
            codes = np.repeat(np.arange(len(names)), options.panel)
            panel = pd.DataFrame({"#IID": _ids("ref", len(codes)), "SEX": "NA", "POP": np.array(names)[codes]})
            plain = SimulateOptions(formats=["pgen"])
            _write_genotypes(
                run, ".ref", Population(genome, np.eye(len(names))[codes], 0, [options.seed, 5]), panel, plain
            )
        journal.count(f"Simulated {options.people:,} people", "variants", len(founders.cm))
        run.describe(".pheno", people=options.people, variants=len(founders.cm), ancestries=names)


def _named_numbers(words: list[str], flag: str) -> dict[str, float]:
    found = [re.fullmatch(r"([\w.:+-]+)=(\d*\.?\d+)", word) for word in words]
    if not all(found):
        raise UsageError(f"{flag} takes NAME=NUMBER, not '{words[found.index(None)]}'.")
    return {match[1]: float(match[2]) for match in found if match}


def _gwas_sizes(options: SimulateOptions, names: list[str]) -> dict[str, float]:
    if len(options.gwas) == 1 and options.gwas[0].isdecimal():
        return dict.fromkeys(names, int(options.gwas[0]))
    sizes = _named_numbers(options.gwas, "--gwas") or dict.fromkeys(names, _GWAS_PEOPLE)
    if not sizes.keys() <= set(names):
        raise UsageError(f"--gwas names must be among {', '.join(names)}.")
    return sizes


def _ids(prefix: str, count: int) -> pd.Series:
    return pd.Series([f"{prefix}{number + 1:0{len(str(count))}}" for number in range(count)])


def _write_genotypes(
    run: Run, suffix: str, population: Population, people: pd.DataFrame, options: SimulateOptions
) -> None:
    genome, variants = population.genome, population.genome.founders.variants

    def work(segment: int) -> tuple[Array, bytes]:
        calls = writers.observed_calls(population, segment, options.missing, options.dosages, options.seed)
        if "vcf" not in options.formats:
            return calls, b""
        return calls, writers.vcf_records(variants.iloc[genome.rows(segment)], calls, options.dosages)

    with contextlib.ExitStack() as files:
        append = vcf = None
        if "pgen" in options.formats:
            write_table(run.output(suffix + ".psam"), people)
            writers.write_pvar(run.output(suffix + ".pvar"), variants)
            path = run.output(suffix + ".pgen")
            append = files.enter_context(writers.pgen_writer(path, len(variants), len(people), options.dosages))
        if "vcf" in options.formats:
            vcf = files.enter_context(run.output(suffix + ".vcf.gz").open("wb"))
            vcf.write(writers.vcf_header(variants, people["#IID"], options.dosages))
        for calls, records in ordered_map(work, genome.segments, "Writing genotypes"):
            if append:
                append(calls)
            if vcf:
                vcf.write(records)
        if vcf:
            vcf.write(bgzf.END_OF_FILE)


def _with_noise(values: Array, h2: float, rng: np.random.Generator) -> Array:
    return values + np.sqrt(1 - h2) * rng.normal(size=values.shape)


def _write_people(
    run: Run,
    truth: dict[str, Array],
    values: Array,
    sex: Array,
    options: SimulateOptions,
    rng: np.random.Generator,
) -> None:
    ids, age = truth["#IID"], rng.integers(40, 80, len(sex))
    traits = _with_noise(values - values.mean(axis=1, keepdims=True), options.h2, rng)
    traits += _AGE_EFFECT * (age - 60) + _SEX_EFFECT * (sex - 1.5)
    cases = traits > np.quantile(traits, 1 - options.prevalence, axis=1, keepdims=True)
    phenotypes = {f"Y{number}": trait for number, trait in enumerate(traits, 1)}
    phenotypes |= {f"D{number}": status.astype(int) + 1 for number, status in enumerate(cases, 1)}
    write_table(run.output(".pheno"), {"#IID": ids} | phenotypes)
    write_table(run.output(".covar"), {"#IID": ids, "age": age, "sex": sex})
    write_table(run.output(".truth.tsv"), truth | {f"Y{number}_GENETIC": row for number, row in enumerate(values, 1)})
    tested = rng.permutation(len(sex)) < round(options.test_share * len(sex))
    write_table(run.output(".train.ids"), {"#IID": ids[~tested]})
    write_table(run.output(".test.ids"), {"#IID": ids[tested]})


def _site_columns(variants: pd.DataFrame) -> dict[str, pd.Series]:
    names = {"CHROM": "chrom", "POS": "pos", "ID": "id", "REF": "ref", "ALT": "alt"}
    return {name: variants[column].reset_index(drop=True) for name, column in names.items()}


def _write_effects(run: Run, genome: Genome, effects: Effects, names: list[str]) -> None:
    columns = {"TRAIT": [f"Y{trait + 1}" for trait in effects.traits]}
    columns |= _site_columns(genome.founders.variants.iloc[effects.variants])
    columns |= {f"effect_weight_{name}": sizes for name, sizes in zip(names, effects.sizes.T, strict=True)}
    write_table(run.output(".effects.tsv"), columns, digits=9)


def _write_gwas(run: Run, name: str, people: Population, effects: Effects, h2: float, rng: np.random.Generator) -> None:
    sites = _site_columns(people.genome.founders.variants)
    for number, results in enumerate(marginal_gwas(people, _with_noise(genetic_values(people, effects), h2, rng)), 1):
        columns = sites | {"A1": sites["ALT"]} | results
        write_table(run.output(f".Y{number}.{name}.gwas.tsv"), columns, log10_columns=["P"], digits=5)
