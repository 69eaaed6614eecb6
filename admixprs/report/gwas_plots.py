"""Manhattan and QQ plots."""

import numpy as np
from matplotlib.figure import Figure

from admixprs.arrays import Array
from admixprs.core.chromosomes import chromosome_name
from admixprs.report.style import COLOURS, GREY, new_figure, styled

_GENOME_WIDE = -np.log10(5e-8)


def _distinct(x: Array, y: Array) -> Array:
    """One point per pixel, so that millions draw as fast as thousands."""
    cells = (x / x.max(initial=1) * 1500).astype(int) * 1000 + (y / y.max(initial=1) * 400).astype(int)
    return np.unique(cells, return_index=True)[1]


@styled()
def draw_gwas(name: str, chrom: Array, pos: Array, logp: Array, inflation: float) -> Figure:
    figure, (manhattan, qq) = new_figure(12, 3.8, columns=2, width_ratios=[3, 1])
    tested = np.isfinite(logp)
    chrom, pos, logp = chrom[tested], pos[tested], logp[tested]
    codes, firsts, places = np.unique(chrom, return_index=True, return_inverse=True)
    lengths = np.maximum.reduceat(pos, firsts).astype(float) - pos[firsts] + 1
    starts = np.cumsum(lengths) - lengths
    x = starts[places] + pos - pos[firsts][places]
    shown = _distinct(x, logp)
    manhattan.scatter(x[shown], logp[shown], 5, np.array([COLOURS[0], COLOURS[4]])[places[shown] % 2], linewidths=0)
    manhattan.axhline(_GENOME_WIDE, color=COLOURS[5], linewidth=0.8)
    manhattan.set_xticks(starts + lengths / 2, map(chromosome_name, codes), fontsize=7)
    manhattan.set(title=name, xlabel="Chromosome", ylabel="-log10 p", ylim=(0, None))
    observed = np.sort(logp)[::-1]
    expected = -np.log10((np.arange(len(logp)) + 0.5) / max(len(logp), 1))
    shown = _distinct(expected, observed)
    qq.scatter(expected[shown], observed[shown], 5, COLOURS[0], linewidths=0)
    qq.axline((0, 0), slope=1, color=GREY, linewidth=0.8)
    qq.set(title=f"Genomic inflation {inflation:.3f}", xlabel="Expected -log10 p", ylabel="Observed -log10 p")
    return figure
