"""Association results as the columns of PLINK 2's .glm files."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from admixprs.arrays import Array
from admixprs.core.chromosomes import chromosome_names
from admixprs.formats.tables.writer import INTEGER, LOG10, NUMBER, WORD, LineWriter, cell_text, join_cells
from admixprs.methods.association.by_ancestry import AncestryAssociations
from admixprs.methods.association.linear import ERROR_CODES, Associations

_TESTS = "ADD", "N\tADD", "Y\tADD"  # linear; logistic without and with Firth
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


@dataclass
class Sites:
    """The columns that every phenotype's file shares."""

    variants: pd.DataFrame
    a1_is_ref: Array

    def __post_init__(self) -> None:
        variants = self.variants
        is_ref = self.a1_is_ref
        chrom = chromosome_names(variants.chrom.to_numpy())
        a1 = variants.alt.mask(is_ref, variants.ref)
        omitted = variants.ref.mask(is_ref, variants.alt)
        columns = [chrom, variants.pos, variants["id"], variants.ref, variants.alt, a1, omitted]
        self._writer = LineWriter(join_cells([cell_text(column) for column in columns]), [*ERROR_CODES, *_TESTS])

    def glm_rows(self, results: Associations, logp: Array, binary: bool, people: Array | None = None) -> Array:
        """The bytes of one phenotype's rows. With `people`, the results are one ancestry's, and end with its N_EFF."""
        sign = np.where(self.a1_is_ref, -1.0, 1.0)
        beta = sign * results.beta
        return self._writer.lines(
            [
                (NUMBER, self.a1_is_ref + sign * results.frequency),
                (WORD, len(ERROR_CODES) + binary + results.firth),
                (INTEGER, results.called if people is None else people),
                (NUMBER, np.exp(beta) if binary else beta),
                (NUMBER, results.se),
                (NUMBER, sign * results.statistic),
                (LOG10, -logp),
                (WORD, results.error),
                *([] if people is None else [(INTEGER, results.called.round())]),
            ]
        )

    def ancestry_rows(self, results: AncestryAssociations, logp: Array) -> Array:
        """The bytes of one phenotype's rows in the main file of a test by ancestry."""
        columns = [(INTEGER, results.people)]
        effects = results.effects
        for own in zip(effects.frequency, effects.beta, effects.se, -logp, strict=True):
            columns += zip((NUMBER, NUMBER, NUMBER, LOG10), own, strict=True)
        return self._writer.lines([*columns, (LOG10, -results.joint_logp), (LOG10, -results.heterogeneity_logp)])
