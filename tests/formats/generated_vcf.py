"""Random VCFs with every form of call, and a plain reading of them through cyvcf2."""

import cyvcf2
import numpy as np

from tests.helpers import write

FORMATS = ["GT", "GT", "GT:DS", "GT:DS:HDS", "GT:DS:AP1:AP2", "GT:GP", "GT:GQ:DP:FT", "GT:AD:DP:GP:GQ", "GT:DS:GP:GQ"]
FORMATS += ["DS", "GP"]
_NUMBERS = {"DS": "A", "AP1": "A", "AP2": "A", "HDS": ".", "GP": "G", "AD": "R"}
_TYPES = {"GT": "String", "FT": "String", "GQ": "Integer", "DP": "Integer", "AD": "Integer"}


def _call(rng, keys, alts, is_tidy):
    ploidy = 2 if is_tidy or rng.random() < 0.8 else 1
    shares = rng.dirichlet(np.full(alts + 1, 0.4), ploidy)
    alleles = [str(allele) if rng.random() < 0.9 else "." for allele in shares.argmax(axis=1)]
    if ploidy == 1:  # a lone '.' does not say that the call is haploid
        alleles = [str(shares.argmax())]
    style = rng.choice(["{:.3f}", "{:.2e}", "{:.3g}", "{:.18f}"])

    def numbers(values):
        return ",".join(map(style.format, values))

    genotypes = alts + 1 if ploidy == 1 else (alts + 1) * (alts + 2) // 2
    values = {
        "GT": rng.choice(["|", "/"]).join(alleles),
        "DS": numbers(shares.sum(axis=0)[1:]),
        "HDS": numbers(shares[:, 1]),
        "AP1": numbers(shares[0, 1:]),
        "AP2": numbers(shares[1, 1:]) if ploidy == 2 else ".",
        "GP": numbers(rng.dirichlet(np.full(genotypes, 0.3)) * rng.choice([1, 1, 1, 60])),
        "GQ": str(rng.integers(10, 60)),
        "DP": str(rng.integers(4, 30)),
        "AD": ",".join(map(str, rng.integers(30, size=alts + 1))),
        "FT": rng.choice(["PASS", "PASS", "LowQual", "q10;dp"]),
    }
    fields = [values[key] if key == "GT" or rng.random() < 0.85 else "." for key in keys]
    fields = fields[: rng.integers(1, len(keys) + 1) if rng.random() < 0.2 else None]
    if "AP1" in keys and alleles[0] == "." and fields[3:] in ([], ["."]):  # AP1 alone would mark a haploid call
        fields = fields[:2]
    return ":".join(fields)


def write_random_vcf(path, seed, records=60, people=7):
    rng = np.random.default_rng(seed)
    lines = ["##fileformat=VCFv4.2", "##contig=<ID=1>", "##contig=<ID=X>"]
    for key in sorted({key for keys in FORMATS for key in keys.split(":")}):
        lines.append(
            f'##FORMAT=<ID={key},Number={_NUMBERS.get(key, 1)},Type={_TYPES.get(key, "Float")},Description="">'
        )
    lines.append(
        "\t".join(["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", *map("p{}".format, range(people))])
    )
    for number in range(records):
        keys, alts, is_tidy = rng.choice(FORMATS), rng.choice([1, 1, 1, 2, 3, 11]), rng.random() < 0.5
        site = ["1" if number < records / 2 else "X", str(100 + number), ".", "A"]
        site += [",".join("C" * (1 + alt) for alt in range(alts)), ".", ".", ".", keys]
        lines.append("\t".join([*site, *(_call(rng, keys.split(":"), alts, is_tidy) for _ in range(people))]))
    return write(path, *lines)


def _given(record, key, person):
    """The numbers of one field, without those that are missing."""
    values = record.format(key)[person].astype(float) if key in record.FORMAT else np.empty(0)
    return values[values >= 0]


def _from_probabilities(probabilities, allele, alts):
    if not len(probabilities) or abs(probabilities.sum() - 1) > 0.02 or probabilities.max() <= 0.34:
        return None
    genotypes = [(low, high) for high in range(alts + 1) for low in range(high + 1)]
    if len(probabilities) == alts + 1:
        genotypes = [(one, one) for one in range(alts + 1)]
    return probabilities @ [genotype.count(allele) for genotype in genotypes] / probabilities.sum()


def plain_call(record, person, allele):
    """The dosage of an ALT allele by docs/formats.md, and of each haplotype where the call states them; else None."""
    alleles, is_phased = [-1, -1], False
    if "GT" in record.FORMAT:
        *alleles, is_phased = record.genotypes[person]
    if "DS" not in record.FORMAT:
        is_filtered = "FT" in record.FORMAT and record.format("FT")[person] not in ("PASS", ".", "")
        if is_filtered or any(_given(record, "GQ", person) < 20) or any(_given(record, "DP", person) < 8):
            return None, None
    sides = [*_given(record, "AP1", person)[allele - 1 : allele], *_given(record, "AP2", person)[allele - 1 : allele]]
    if len(record.ALT) == 1 and "HDS" in record.FORMAT:
        sides = list(_given(record, "HDS", person))
    if len(sides) == len(alleles):
        return sides[0] + sides[-1], [sides[0], sides[-1]]
    if len(dosages := _given(record, "DS", person)):
        return dosages[allele - 1] * 2 / len(alleles), None
    probabilities = _given(record, "GP", person) if "DS" not in record.FORMAT else []
    if (dosage := _from_probabilities(probabilities, allele, len(record.ALT))) is not None:
        return dosage, None
    if min(alleles) < 0:
        return None, None
    sides = [float(alleles[0] == allele), float(alleles[-1] == allele)]
    return sum(sides), sides if is_phased else [sum(sides) / 2] * 2


def plain_calls(path):
    """(ALT alleles, people) dosages and (ALT alleles, people, 2) haplotypes, with NaN for None."""
    vcf = cyvcf2.VCF(path)
    people = range(len(vcf.samples))
    calls = [[plain_call(one, at, alt + 1) for at in people] for one in vcf for alt in range(len(one.ALT))]
    dosages = np.array([[dosage for dosage, _ in row] for row in calls], float)
    return dosages, np.array([[sides or [None, None] for _, sides in row] for row in calls], float)
