import numpy as np

from admixprs.numerics.patterns import UNIT, pack, strip_width


def random_design(rng, rows, variables, layers, levels=(0, UNIT), change=0.3):
    """Packed, and as a dense (rows, variables * layers) matrix. Neighbours share all but `change` of their values."""
    values, sides = np.empty((variables, 2 * rows), np.int8), np.empty((variables, 2 * rows), np.uint8)
    for variable in range(variables):
        for array, choices, chance in ((values, levels, change), (sides, range(layers), 0.05)):
            is_new = rng.random(2 * rows) < (chance if variable else 1)
            array[variable] = np.where(is_new, rng.choice(choices, 2 * rows), array[variable - 1])
    centres, width = np.rint(values.mean(axis=1)).astype(np.int8), strip_width(layers)
    strips = [
        tuple(own[start : start + width] for own in (values, sides, centres)) for start in range(0, variables, width)
    ]
    halves = (sides[:, None] == np.arange(layers)[:, None]) * (values - centres[:, None].astype(float))[:, None] / UNIT
    return pack(strips, layers), (halves[..., ::2] + halves[..., 1::2]).reshape(-1, rows).T
