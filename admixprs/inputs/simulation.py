"""The ancestries, founders and GWAS sizes of a simulation, from its options."""

import re

import numpy as np

from admixprs.arrays import Array
from admixprs.cohort.assembly import join_files, report_files
from admixprs.cohort.file_variants import FileVariants
from admixprs.errors import UsageError
from admixprs.formats.genotypes.protocol import ReadSettings
from admixprs.formats.genotypes.registry import open_vcf_or_bcf
from admixprs.formats.paths import expand_paths
from admixprs.options.simulate import SimulateOptions
from admixprs.simulate.founders import Founders, made_up_founders, reference_founders

_GWAS_PEOPLE = 10_000
_MAX_ANCESTRIES = 10


def _named_numbers(words: list[str], flag: str) -> dict[str, float]:
    found = [re.fullmatch(r"([\w.:+-]+)=(\d*\.?\d+)", word) for word in words]
    if not all(found):
        raise UsageError(f"{flag} takes NAME=NUMBER, not '{words[found.index(None)]}'.")
    return {match[1]: float(match[2]) for match in found if match}


def gwas_sizes_of(options: SimulateOptions, names: list[str]) -> dict[str, float]:
    """The number of people in each ancestry's GWAS."""
    if len(options.gwas) == 1 and options.gwas[0].isdecimal():
        return dict.fromkeys(names, int(options.gwas[0]))
    sizes = _named_numbers(options.gwas, "--gwas") or dict.fromkeys(names, _GWAS_PEOPLE)
    if not sizes.keys() <= set(names):
        raise UsageError(f"--gwas names must be among {', '.join(names)}.")
    return sizes


def load_founders(options: SimulateOptions) -> tuple[Founders, list[str], Array]:
    """The founders, the ancestries' names, and their mean shares."""
    given = _named_numbers(options.ancestries, "--ancestries")
    names = [word.partition(":")[0] for word in given]
    if not 0 < len(set(names)) == len(names) <= _MAX_ANCESTRIES or not all(given.values()):
        raise UsageError(f"--ancestries takes up to {_MAX_ANCESTRIES} different names, each with a share above 0.")
    shares = np.array(list(given.values())) / sum(given.values())
    if not options.ref_vcf:
        sizes = options.variants, options.chromosomes, options.genome_mb
        return made_up_founders(len(names), *sizes, options.seed), names, shares
    if not options.ref_labels:
        raise UsageError("--ref-vcf needs --ref-labels, a table of each founder's population.")
    files = [open_vcf_or_bcf(path, ReadSettings()) for path in expand_paths(options.ref_vcf)]
    genotypes = join_files(list(map(FileVariants, files)))
    report_files(genotypes)
    labels = [word.rpartition(":")[2].split("+") for word in given]
    return reference_founders(genotypes, options.ref_labels, labels, options.map), names, shares
