"""PLINK 2's .afreq and .acount, and PLINK 1.9's .frq."""

import numpy as np
import pandas as pd

from admixprs.errors import InputError
from admixprs.formats.paths import expand_paths
from admixprs.formats.sumstats.variant_columns import identify_variants
from admixprs.formats.tables.numbers import require_numbers
from admixprs.formats.tables.reader import open_table

_COLUMNS = {
    "chrom": ("CHROM", "CHR"),
    "pos": ("POS",),
    "id": ("ID", "SNP"),
    "effect": ("ALT", "A1"),
    "other": ("REF", "A2"),
    "ref": ("REF",),
    "value": ("ALT_FREQS", "ALT_CTS", "MAF"),
    "total": ("OBS_CT",),
}


def read_frequencies(pattern: str) -> pd.DataFrame:
    """The columns of `identify_variants`, and freq: a row per allele other than REF."""
    return pd.concat(map(_read_file, expand_paths(pattern)), ignore_index=True)


def _read_file(path: str) -> pd.DataFrame:
    expected = "PLINK's header with ALT_FREQS, ALT_CTS or MAF"
    table = open_table(path, lambda names: {"altfreqs", "altcts", "maf"} & set(names), expected)
    found = table.find_each(_COLUMNS)
    if not {"id", "effect", "other"} <= found.keys():
        raise InputError(f"{path} lacks the ID or an allele column. Make it with plink2 --freq.")
    rows = pd.DataFrame(table.read_roles(found, text_roles=found))
    if rows.effect.str.contains(",", regex=False).any():
        rows = rows.assign(effect=rows.effect.str.split(","), value=rows.value.str.split(","))
        rows = rows.explode(["effect", "value"]).astype("str").reset_index(drop=True)
    numbers = {role: require_numbers(rows[role], path) for role in ("pos", "value", "total") if role in rows}
    freq = numbers["value"] / (numbers["total"] if found["value"].upper().endswith("CTS") else 1)
    if ((freq < 0) | (freq > 1)).any() or np.isnan(freq).all():
        raise InputError(f"{path}: column {found['value']} does not hold frequencies from 0 to 1.")
    columns = dict(rows.items()) | ({"pos": pd.Series(numbers["pos"])} if "pos" in numbers else {})
    return identify_variants(columns).assign(freq=freq)
