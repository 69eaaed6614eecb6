"""Tables of scores: ours, PLINK's, pgsc_calc's long form, or plain."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from admixprs.core.chromosomes import AUTOSOMES
from admixprs.errors import InputError
from admixprs.formats.stored.sidecars import sidecar_of
from admixprs.formats.tables.people import PersonTable, open_person_table
from admixprs.formats.tables.reader import plain_name
from admixprs.runtime.journal import journal

_NOT_SCORES = re.compile(
    r"allelect|namedalleledosagesum|denom|cnt2?|pheno\d*|sex|apol1.*|pc\d+|outlier|refgroup|sampleset"
)


@dataclass
class ScoreTable:
    path: Path
    people: pd.DataFrame
    scores: pd.DataFrame


def _score_columns(table: PersonTable) -> list[str]:
    columns = [name for name in table.value_columns if not _NOT_SCORES.fullmatch(plain_name(name))]
    for endings in (("_SUM", "_Z", "_GPS"), ("_AVG",)):
        if found := [name for name in columns if name.upper().endswith(endings)]:
            return found
    return [name for name in table.table.first_numbers() if name in columns]


def read_score_table(path: str, wanted: Sequence[str] = ()) -> ScoreTable:
    """Of `wanted`, those that the table has. Names lose _SUM but keep _AVG, so neither passes for the other."""
    table, part = open_person_table(path, "SCORE"), sidecar_of(path).get("part")
    if part and (part["shard"][1] > 1 or AUTOSOMES.intersection(part["available"]).difference(part["chromosomes"])):
        journal.warn(f"{path} is only one array task's part of its scores. Join the parts with merge.")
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
    return ScoreTable(Path(path), ids, scores.rename(columns=lambda name: re.sub("(?<=.)_SUM$", "", name)))


def read_pcs(path: str, count: int) -> ScoreTable:
    table = open_person_table(path, "PC")
    names = [table.table.find(f"PC{number}", f"PC{number}_AVG", f"PC{number}_SUM") for number in range(1, count + 1)]
    if not all(names):
        raise InputError(f"{path} lacks PC{names.index(None) + 1}. Lower --pc-count, or name its columns PC1, PC2, ...")
    return ScoreTable(Path(path), *table.read(numbers=list(map(str, names))))
