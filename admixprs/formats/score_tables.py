"""Tables of scores: ours, PLINK's, pgsc_calc's long form, or plain."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from admixprs.errors import InputError
from admixprs.formats.person_tables import PersonTable, open_person_table
from admixprs.formats.tables import plain_name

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
    return [name for name in table.table.number_columns() if name in columns]


def read_score_table(path: str, wanted: Sequence[str] = ()) -> ScoreTable:
    """Of `wanted`, those that the table has. Names lose _SUM but keep _AVG, so neither passes for the other."""
    table = open_person_table(path, "SCORE")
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
        raise InputError(f"{path} has no column of scores. Name it with --score-name.")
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


def sidecar_of(path: str | Path) -> dict[str, Any]:
    """Empty for a file from elsewhere."""
    try:
        return dict(json.loads(Path(f"{path}.json").read_text()))
    except (OSError, ValueError, TypeError):
        return {}


def training_people_files(path: str | Path) -> list[Path]:
    """The lists of people who trained a model, or the models behind a table of scores, where sidecars tell."""
    paths = [Path(path).parent / name for name in sidecar_of(path).get("training_people_files", [])]
    return [one.absolute() for one in paths if one.is_file()]
