"""The answer that an evaluation leads with, and its short table."""

import math
from dataclasses import dataclass

import pandas as pd

from admixprs.methods.evaluation.estimates import AGAINST_TRAIT, DIFFERENCE
from admixprs.methods.evaluation.table import EVERYONE, VERSUS

TITLES = {
    "INCREMENTAL_R2": "Incremental R\N{SUPERSCRIPT TWO}",
    "R2": "R\N{SUPERSCRIPT TWO}",
    "BETA_PER_SD": "Effect per SD",
    "TOP_MINUS_BOTTOM_TENTH": "Top minus bottom tenth",
    "AUC": "AUC",
    "AUC_WITH_COVARIATES": "AUC with covariates",
    "OR_PER_SD": "Odds ratio per SD",
    "LIABILITY_R2": "Liability R\N{SUPERSCRIPT TWO}",
    "TOP2_OR": "Odds ratio, top 2%",
}
_SHOWN_IN_TERMINAL = 12


def with_interval(row: pd.Series) -> str:
    if math.isnan(row.ESTIMATE):
        return "NA"
    size = max(abs(value) for value in (row.ESTIMATE, row.CI_LOW, row.CI_HIGH) if not math.isnan(value))
    decimals = min(max(2 - math.floor(math.log10(size or 1)), 0), 8)
    limits = f" ({row.CI_LOW:.{decimals}f} to {row.CI_HIGH:.{decimals}f})"
    return f"{row.ESTIMATE:.{decimals}f}" + ("" if math.isnan(row.CI_LOW) else limits)


def p_text(log10: float) -> str:
    if not math.isfinite(log10):
        return ""
    return f"{10**log10:.2g}" if log10 > -300 else f"{10 ** (log10 % 1):.1f}e{math.floor(log10)}"


@dataclass
class Summary:
    table: pd.DataFrame
    trait: str | None  # None for pooled cohorts

    def __post_init__(self) -> None:
        singles = self.table[~self.table.METRIC.str.endswith(DIFFERENCE)]
        self.main_group = EVERYONE if (singles.GROUP == EVERYONE).any() else self.table.GROUP.iloc[0]
        self.headline = next(
            (name for name in ("AUC", "INCREMENTAL_R2") if (name == singles.METRIC).any()), self.table.METRIC.iloc[0]
        )
        leaders = self.rows(self.headline, self.main_group).sort_values("ESTIMATE", ascending=False, kind="stable")
        self.scores = list(dict.fromkeys([*leaders.SCORE, *singles.SCORE]))  # the best first
        self.groups = list(dict.fromkeys(self.rows(self.headline).GROUP))

    def rows(self, metric: str, group: str | None = None, score: str | None = None) -> pd.DataFrame:
        rows = self.table[metric == self.table.METRIC]
        rows = rows if group is None else rows[group == rows.GROUP]
        return rows if score is None else rows[score == rows.SCORE]

    def lead_over(self, rival: str) -> pd.Series | None:
        """The best score's paired difference from another."""
        rows = self.rows(self.headline + DIFFERENCE, self.main_group).set_index("SCORE")
        if (name := self.scores[0] + VERSUS + rival) in rows.index:
            return rows.loc[name]
        if (name := rival + VERSUS + self.scores[0]) not in rows.index:
            return None
        row = rows.loc[name].copy()
        row.ESTIMATE, row.CI_LOW, row.CI_HIGH = -row.ESTIMATE, -row.CI_HIGH, -row.CI_LOW
        return row

    def answer(self) -> list[str]:
        best, title = self.scores[0], TITLES.get(self.headline, self.headline)
        row = self.rows(self.headline, self.main_group, best).iloc[0]
        if math.isnan(row.ESTIMATE):
            return [f"No score could be evaluated: {row.NOTE}."]
        people = f" in {row.N:,.0f} people" if row.N > 0 else ""
        where = (
            people + (f" of {row.COHORTS} cohorts" if people else f" over {row.COHORTS} cohorts")
            if "COHORTS" in row
            else people
        )
        subject = f"{best} is the most accurate of {len(self.scores)} scores" if len(self.scores) > 1 else best
        sentences = [f"{subject}: {title} {with_interval(row)}{where}."]
        if AGAINST_TRAIT in row.NOTE or (self.headline == "AUC" and row.CI_HIGH < 0.5):
            sentences.append("It runs against the trait: check the effect alleles and the coding of cases.")
        if len(self.scores) > 1 and (lead := self.lead_over(self.scores[1])) is not None:
            verdict = "clearly beats" if lead.CI_LOW > 0 else "cannot be told apart from"
            sentences.append(f"It {verdict} the next, {self.scores[1]}: the difference is {with_interval(lead)}.")
        groups = self.rows(self.headline, score=best).dropna(subset="ESTIMATE")
        if len(groups := groups[self.main_group != groups.GROUP].sort_values("ESTIMATE")) > 1:
            ends = [f"{with_interval(own)} in {own.GROUP}" for own in (groups.iloc[0], groups.iloc[-1])]
            sentences.append(f"Across groups it ranges from {ends[0]} to {ends[1]}.")
        return sentences

    def key_figures(self, group: str) -> pd.DataFrame:
        """A row per score and a column per main metric, as text."""
        rows = self.table[(group == self.table.GROUP) & self.table.METRIC.isin([*TITLES, self.headline])]
        cells = rows.assign(text=[with_interval(row) for _, row in rows.iterrows()]).pivot(
            index="SCORE", columns="METRIC", values="text"
        )
        columns = [name for name in dict.fromkeys([self.headline, *TITLES]) if name in cells]
        return (
            cells.reindex(self.scores, columns=columns)
            .fillna("NA")
            .rename(columns=TITLES)
            .rename_axis(index=None, columns=None)
        )

    def as_text(self) -> str:
        return self.key_figures(self.main_group).iloc[:_SHOWN_IN_TERMINAL, :3].to_string()
