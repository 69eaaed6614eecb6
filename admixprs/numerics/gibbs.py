"""Gibbs sampling of grouped effects from their marginal estimates, under a prior that mixes zero with normals.

Group j has K effects b[j]. Each of the K layers has its own correlations R between groups, and the marginal effect of
j in layer a is t[j, a] = sum over k of R[a, j, k] * scale[k, a] * b[k, a] / scale[j, a]. Data enter as a precision
W[j] (K, K) and a pull h[j], whose expectation is W[j] t[j]. So any number of studies, each of any mixture of the
layers, add up to one problem.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from admixprs.arrays import Array
from admixprs.runtime.jit import vector_kernel

_ONE = 32767  # correlations are held in 16 bits
_JUMP_WINDOW = 48
_NEGLIGIBLE, _STEPS = -16.0, 256  # log odds; and per unit of them in the table, which is thrice as quick as exp
_FALLING = np.append(np.exp(-np.arange(-_NEGLIGIBLE * _STEPS) / _STEPS), 0).astype(np.float32)


class Correlations:
    """Dense blocks along the diagonal."""

    def __init__(self, blocks: Sequence[Array]) -> None:
        """Each block is from `pack`. The list is emptied as they are copied, since they are most of a fit's memory."""
        blocks, sizes = blocks if isinstance(blocks, list) else list(blocks), [len(block) for block in blocks]
        self.layers, self.edges = blocks[0].shape[1], np.cumsum([0, *sizes])
        self.firsts, self.widths = np.repeat(self.edges[:-1], sizes), np.repeat(sizes, sizes)
        self.offsets = np.concatenate([[0], np.cumsum(self.layers * self.widths)])
        self.values = np.empty(self.offsets[-1], np.int16)
        for place in reversed(range(len(sizes))):
            self._packed(place)[:] = blocks.pop()

    @staticmethod
    def pack(correlations: Array, shrinkage: float) -> Array:
        """From (layers, size, size). The off-diagonal is multiplied by `shrinkage`."""
        packed = np.rint(correlations.transpose(1, 0, 2) * np.float32(shrinkage * _ONE)).astype(np.int16, order="C")
        packed[np.arange(len(packed)), :, np.arange(len(packed))] = _ONE
        return packed

    def _packed(self, place: int) -> Array:
        start, stop = self.edges[place : place + 2]
        return self.values[self.offsets[start] : self.offsets[stop]].reshape(stop - start, self.layers, -1)

    def block(self, place: int) -> tuple[slice, Array]:
        """Its groups, and (layers, size, size) float32."""
        return slice(*self.edges[place : place + 2]), self._packed(place).transpose(1, 0, 2) * np.float32(1 / _ONE)

    def times(self, vectors: Array) -> Array:
        """Of (groups, layers)."""
        blocks = map(self.block, range(len(self.edges) - 1))
        return np.vstack([(r @ vectors[rows].T.astype(np.float32)[..., None])[..., 0].T for rows, r in blocks])


@vector_kernel
def _conditionals(layers: tuple[int, ...], precision: Array, inverses: Array, log_sizes: Array) -> Array:
    """(groups, components, 1 + K(K + 1) / 2): log odds before the pull, then the rows of the lower triangle T.

    T'T is the covariance of a group's effects given the others. `layers` has length K, which fixes K when compiling.
    """
    size = len(layers)
    out = np.empty((len(precision), len(inverses), 1 + size * (size + 1) // 2), np.float32)
    factor, inverse = np.empty((size, size)), np.empty((size, size))
    for group in range(len(precision)):
        for component in range(len(inverses)):
            determinant = 1.0
            for row in range(size):
                for column in range(row + 1):
                    value = inverses[component, row, column] + precision[group, row, column]
                    for inner in range(column):
                        value -= factor[row, inner] * factor[column, inner]
                    factor[row, column] = 1 / np.sqrt(value) if column == row else value * factor[column, column]
                determinant *= factor[row, row]
                for column in range(row + 1):
                    value = 1.0 * (column == row)
                    for inner in range(column, row):
                        value -= factor[row, inner] * inverse[inner, column]
                    inverse[row, column] = value * factor[row, row]
                    out[group, component, 1 + row * (row + 1) // 2 + column] = inverse[row, column]
            out[group, component, 0] = np.log(determinant) - log_sizes[component]
    return out


@vector_kernel
def _sweep(
    layers: tuple[int, ...],
    ld: tuple[Array, Array, Array, Array],
    data: tuple[Array, Array, Array, Array],
    prior: tuple[Array, Array, Array],
    state: tuple[Array, Array, Array],
    sums: tuple[Array, Array, Array, Array],
    rng: np.random.Generator,
    repeats: int,
    is_kept: bool,
) -> None:
    """Redraw each group, then let each effect of a component that `jumps` choose its place anew among its neighbours.

    One group at a time, a large effect would stay for ever on the first of its close proxies.
    The helpers are closures because a call that passes arrays costs more than they do.
    """
    (values, offsets, firsts, widths), (scales, loadings, pulls, conditionals) = ld, data
    (log_weights, strata, jumps), (effects, fitted, chosen) = prior, state
    means, shares, marks, counts = sums
    size, (groups, components, _) = len(layers), conditionals.shape
    pull, own, whitened = (
        np.empty(size, np.float32),
        np.empty(size, np.float32),
        np.empty((components, size), np.float32),
    )
    odds, places, movers = np.empty(components, np.float32), np.empty(_JUMP_WINDOW), np.empty(groups, np.int64)

    def find_pull(group: int, without: int) -> None:
        """The pull on a group once the effects of `without` are taken away."""
        for layer in range(size):
            link = values[offsets[without] + layer * widths[without] + group - firsts[without]] * np.float32(1 / _ONE)
            own[layer] = fitted[layer, group] - link * scales[without, layer] * effects[without, layer]
        for row in range(size):
            value = pulls[group, row]
            for layer in range(size):
                value -= loadings[group, row, layer] * own[layer]
            pull[row] = value

    def log_odds(group: int, component: int) -> float:
        total = conditionals[group, component, 0] + log_weights[strata[group], component]
        for row in range(size):
            value = np.float32(0)
            for column in range(row + 1):
                value += conditionals[group, component, 1 + row * (row + 1) // 2 + column] * pull[column]
            whitened[component, row] = value
            total += np.float32(0.5) * value * value
        return total

    def odds_below(gap: np.float32) -> np.float32:
        steps = gap * np.float32(_STEPS) + np.float32(0.5)
        return _FALLING[np.uint32(steps if steps < len(_FALLING) - 1 else np.float32(len(_FALLING) - 1))]

    def coloured(group: int, component: int, column: int) -> np.float32:
        value = np.float32(0)
        for row in range(column, size):
            value += conditionals[group, component, 1 + row * (row + 1) // 2 + column] * whitened[component, row]
        return value

    def redraw(group: int, component: int) -> None:
        """From the component whose `log_odds` were last taken; -1 is zero."""
        for layer in range(size if component >= 0 else 0):
            whitened[component, layer] += rng.standard_normal()
        for layer in range(size):
            value = coloured(group, component, layer) if component >= 0 else np.float32(0)
            change = (value - effects[group, layer]) * scales[group, layer] * np.float32(1 / _ONE)
            start, first = np.uint64(offsets[group] + layer * widths[group]), np.uint64(firsts[group])
            for other in range(np.uint64(widths[group])):
                fitted[layer, first + other] += change * np.float32(values[start + other])
            effects[group, layer] = value
        chosen[group] = component

    for _ in range(repeats):
        for group in range(groups):
            for layer in range(size):
                own[layer] = fitted[layer, group] - scales[group, layer] * effects[group, layer]
            for row in range(size):
                value = pulls[group, row]
                for layer in range(size):
                    value -= loadings[group, row, layer] * own[layer]
                pull[row] = value
            largest = np.float32(0)
            for component in range(components):
                odds[component] = log_odds(group, component)
                largest = odds[component] if odds[component] > largest else largest
            total = odds_below(largest)
            for component in range(components):
                odds[component] = odds_below(largest - odds[component])
                total += odds[component]
            draw, pick, marked, any_effect = np.float32(rng.random()), -1, np.float32(0), np.float32(0)
            stratum, per_odds = strata[group], np.float32(1) / total
            for component in range(components):
                odds[component] = share = odds[component] * per_odds
                counts[stratum, component] += share
                pick = component if any_effect <= draw else pick
                any_effect, marked = any_effect + share, marked + share * marks[component]
            for layer in range(size if is_kept else 0):
                mean = np.float32(0)
                for component in range(components):
                    mean += odds[component] * coloured(group, component, layer)
                means[group, layer] += mean
            shares[group, 0] += any_effect * is_kept
            shares[group, 1] += marked * is_kept
            pick = pick if draw < any_effect else -1
            if pick >= 0 or chosen[group] >= 0:
                redraw(group, pick)
        shift = int(rng.random() * _JUMP_WINDOW)
        # Each moves once, in a random order. A scan along the groups would favour the earlier ones.
        count = 0
        for group in range(groups):
            if chosen[group] >= 0 and jumps[chosen[group]]:
                place = int(rng.random() * (count + 1))
                movers[count], count = movers[place], count + 1
                movers[place] = group
        for mover in range(count):
            group = movers[mover]
            component = chosen[group]
            start = group - (group + shift) % _JUMP_WINDOW
            start, stop = max(start, firsts[group]), min(start + _JUMP_WINDOW, firsts[group] + widths[group])
            best, target = -np.inf, group
            for other in range(start, stop):
                places[other - start] = -np.inf
                if other == group or chosen[other] < 0:
                    find_pull(other, group)
                    places[other - start] = log_odds(other, component)
                    best = max(best, places[other - start])
            running = 0.0
            for other in range(start, stop):
                if places[other - start] - best > _NEGLIGIBLE:
                    weight = np.exp(places[other - start] - best)
                    running += weight
                    target = other if rng.random() * running < weight else target
            if target != group:
                find_pull(target, group)
                log_odds(target, component)
                redraw(group, -1)
                redraw(target, component)


@dataclass
class Components:
    """The normal parts of the prior."""

    covariances: Array  # (components, K, K)
    jumps: Array  # those whose effects are large enough to need the move between neighbours
    marks: Array  # those whose probability is wanted for each group


class Chain:
    """`observe` gives it data, or new data: the effects stay as they are, and the averages start afresh."""

    def __init__(self, ld: Correlations, scales: Array, components: Components, strata: Array, seed: list[int]) -> None:
        """`scales` (groups, K) must be positive. Each of the `strata` has its own mixture weights."""
        self._ld, self._components, self._rng = ld, components, np.random.default_rng(seed)
        self._scales, self._strata = np.ascontiguousarray(scales, np.float32), strata.astype(np.uint8)
        self.effects, self._fitted = np.zeros(scales.shape, np.float32), np.zeros(scales.shape[::-1], np.float32)
        self._chosen, self._layers = np.full(len(scales), -1, np.int8), (0,) * ld.layers

    def observe(self, precision: Array, pull: Array) -> None:
        covariances, precision = self._components.covariances, np.ascontiguousarray(precision, np.float32)
        inverses, log_sizes = np.linalg.inv(covariances), np.linalg.slogdet(covariances)[1] / 2
        conditionals = _conditionals(self._layers, precision, inverses, log_sizes)
        self._data = (
            self._scales,
            precision / self._scales[:, None],
            np.ascontiguousarray(pull, np.float32),
            conditionals,
        )
        self._means, self._shares = np.zeros_like(self.effects), np.zeros((len(self.effects), 2), np.float32)
        self._sweeps = 0

    def sweep(self, log_weights: Array, kept: bool, repeats: int = 1) -> Array:
        """`log_weights` (strata, components) are relative to zero's. Returns the groups expected in each, per sweep."""
        ld, components, counts = self._ld, self._components, np.zeros(log_weights.shape)
        _sweep(
            self._layers,
            (ld.values, ld.offsets, ld.firsts, ld.widths),
            self._data,
            (np.ascontiguousarray(log_weights, np.float32), self._strata, components.jumps),
            (self.effects, self._fitted, self._chosen),
            (self._means, self._shares, components.marks.astype(np.float32), counts),
            self._rng,
            repeats,
            kept,
        )
        self._sweeps += repeats * kept
        return counts / repeats

    @property
    def means(self) -> Array:
        """(groups, K): the average of the conditional means."""
        return self._means / self._sweeps

    @property
    def probabilities(self) -> Array:
        """(groups, 2): of any effect, and of one from a marked component."""
        return self._shares / self._sweeps

    def explained(self) -> Array:
        """(K,): b'Rb of the present draw, in the scaled effects."""
        return np.einsum("ja,ja,aj->a", self.effects, self._scales, self._fitted)
