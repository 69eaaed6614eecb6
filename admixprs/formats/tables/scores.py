"""Tables of scores: ours, PLINK's, pgsc_calc's long form, or plain."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from admixprs.core.chromosomes import AUTOSOMES, chromosome_name
from admixprs.errors import InputError
from admixprs.formats.stored.sidecars import sidecar_of
from admixprs.formats.tables.people import PersonTable, open_person_table
from admixprs.formats.tables.reader import plain_name

_NOT_SCORES = re.compile(
    r"allelect|namedalleledosagesum|denom|cnt2?|pheno\d*|sex|apol1.*|pc\d+|outlier|refgroup|sampleset|.+called"
)
NA_REASON = "NA_REASON"


@dataclass
class ScoreTable:
    path: Path
    people: pd.DataFrame
    scores: pd.DataFrame
    called: pd.DataFrame = field(default_factory=pd.DataFrame)  # each score's share; NaN where the table does not say


def _score_columns(table: PersonTable) -> list[str]:
    columns = [name for name in table.value_columns if not _NOT_SCORES.fullmatch(plain_name(name))]
    for endings in (("_SUM", "_Z", "_GPS"), ("_AVG",)):
        if found := [name for name in columns if name.upper().endswith(endings)]:
            return found
    return [name for name in table.table.first_numbers() if name in columns]


def _refuse_unmerged_part(path: str) -> None:
    part = sidecar_of(path).get("part")
    if not part or not part.get("has_rest", True):
        return
    available = AUTOSOMES.intersection(part["available"])
    if part["shard"][1] > 1 or len(available) < 2 or available.difference(part["chromosomes"]):
        raise InputError(
            f"{path} is only one array task's part of its scores. Join the parts with merge. If this part is meant "
            f"to be the whole, run merge --parts {path} --chr {','.join(map(chromosome_name, part['chromosomes']))}."
        )


def _called_shares(table: PersonTable, names: list[str], people: int) -> pd.DataFrame:
    """Our own columns; else PLINK's count of alleles called, as a share of the most that anyone has."""
    by_count = table.table.find("ALLELE_CT", "CNT")
    columns = {name: table.table.find(re.sub("_(SUM|Z|GPS)$", "", name) + "_CALLED") or by_count for name in names}
    if not any(columns.values()):
        return pd.DataFrame(np.nan, range(people), names)
    values = table.read(numbers=list(set(filter(None, columns.values()))))[1]
    if by_count in values:
        values[by_count] /= values[by_count].max()
    return pd.DataFrame({name: values.get(column, np.nan) for name, column in columns.items()})


def read_score_table(path: str, wanted: Sequence[str] = (), with_called: bool = False) -> ScoreTable:
    """Of `wanted`, those that the table has. Names lose _SUM but keep _AVG, so neither passes for the other."""
    table = open_person_table(path, "SCORE")
    _refuse_unmerged_part(path)
    if (label := table.table.find("PGS")) and (total := table.table.find("SUM")):
        ids, rows = table.read([label], [total])
        if (twice := ids.assign(label=rows[label]).duplicated()).any():
            raise InputError(f"{path} gives {ids.iid[twice].iloc[0]} the same score twice. Keep one row.")
        scores = pd.concat([ids, rows], axis=1).pivot(index=["iid", "fid"], columns=label, values=total)
        scores = scores[[name for name in scores if not wanted or name in wanted]]
        return ScoreTable(Path(path), scores.index.to_frame(index=False), scores.reset_index(drop=True))
    chosen = [name for word in wanted for name in table.named(word) or table.named(word + "_SUM")]
    names = list(dict.fromkeys(chosen)) if wanted else _score_columns(table)
    if not names and not wanted:
        raise InputError(f"{path} has no column of scores. End its name in _SUM, as in PRS_SUM.")
    ids, scores = table.read(numbers=names)
    if np.isinf(scores.to_numpy(float)).any():
        raise InputError(f"{path} holds an infinite score. Correct it, or write NA.")
    labels = {name: re.sub("(?<=.)_SUM$", "", name) for name in names}
    called = _called_shares(table, names, len(ids)) if with_called else pd.DataFrame()
    return ScoreTable(Path(path), ids, scores.rename(columns=labels), called.rename(columns=labels))


def read_pcs(path: str, count: int) -> ScoreTable:
    table = open_person_table(path, "PC")
    names = [table.table.find(f"PC{number}", f"PC{number}_AVG", f"PC{number}_SUM") for number in range(1, count + 1)]
    if not all(names):
        raise InputError(f"{path} lacks PC{names.index(None) + 1}. Lower --pc-count, or name its columns PC1, PC2, ...")
    return ScoreTable(Path(path), *table.read(numbers=list(map(str, names))))
