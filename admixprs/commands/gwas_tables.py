"""Association results as the columns of PLINK 2's .glm files."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from admixprs.arrays import Array
from admixprs.formats.chromosomes import chromosome_names
from admixprs.formats.table_writer import cell_text, join_cells, number_text, row_bytes
from admixprs.methods.ancestry_association import AncestryAssociations
from admixprs.methods.linear_association import ERROR_CODES, Associations

_SITE = ["#CHROM", "POS", "ID", "REF", "ALT", "A1", "OMITTED"]
_LINEAR = ["A1_FREQ", "TEST", "OBS_CT", "BETA", "SE", "T_STAT", "P", "ERRCODE"]
_LOGISTIC = ["A1_FREQ", "FIRTH?", "TEST", "OBS_CT", "OR", "LOG(OR)_SE", "Z_STAT", "P", "ERRCODE"]


def glm_suffix(binary: bool) -> str:
    return ".glm.logistic.hybrid" if binary else ".glm.linear"


def glm_header(binary: bool, of_ancestry: bool = False) -> list[str]:
    return [*_SITE, *(_LOGISTIC if binary else _LINEAR), *["N_EFF"] * of_ancestry]


def ancestry_header(names: list[str]) -> list[str]:
    each = [f"{column}_{name}" for name in names for column in ("A1_FREQ", "BETA", "SE", "P")]
    return [*_SITE, "OBS_CT", *each, "P", "P_HET"]


def _words(words: tuple[str, ...], codes: Array) -> pa.Array:
    return pa.array(words, pa.large_string()).take(codes.astype(np.int8))


def _counts(values: Array) -> pa.Array:
    return cell_text(values.round().astype(np.int64))


@dataclass
class Sites:
    """The columns that every phenotype's file shares."""

    variants: pd.DataFrame
    a1_is_ref: Array

    def __post_init__(self) -> None:
        variants, is_ref = self.variants, self.a1_is_ref
        columns = [
            chromosome_names(variants.chrom.to_numpy()),
            variants.pos,
            variants["id"],
            variants.ref,
            variants.alt,
        ]
        columns += [variants.alt.mask(is_ref, variants.ref), variants.ref.mask(is_ref, variants.alt)]
        self._text = join_cells([cell_text(column) for column in columns])

    def glm_rows(self, results: Associations, logp: Array, binary: bool, people: Array | None = None) -> pa.Buffer:
        """For one phenotype. With `people` the results are one ancestry's, whose own size goes in a last column."""
        sign = np.where(self.a1_is_ref, -1.0, 1.0)
        beta, test = sign * results.beta, _words(("N\tADD", "Y\tADD") if binary else ("ADD",), results.firth)
        cells = [self._text, number_text(self.a1_is_ref + sign * results.frequency), test]
        cells += [_counts(results.called if people is None else people), number_text(np.exp(beta) if binary else beta)]
        cells += [number_text(results.se), number_text(sign * results.statistic), number_text(-logp, is_log10=True)]
        return row_bytes(
            [*cells, _words(ERROR_CODES, results.error), *([] if people is None else [_counts(results.called)])]
        )

    def ancestry_rows(self, results: AncestryAssociations, logp: Array) -> pa.Buffer:
        cells = [self._text, _counts(results.people)]
        for *values, own_logp in zip(
            results.effects.frequency, results.effects.beta, results.effects.se, logp, strict=True
        ):
            cells += [*map(number_text, values), number_text(-own_logp, is_log10=True)]
        tests = (results.joint_logp, results.heterogeneity_logp)
        return row_bytes([*cells, *(number_text(-values, is_log10=True) for values in tests)])
