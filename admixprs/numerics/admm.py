"""The fused lasso and the elastic net by ADMM, for many penalties at once.

It minimises loss(y, C c + X b) + fusion * sum of |b[a] - b[a']| within groups + sparsity * |b| + ridge * |b|^2 / 2,
where the loss is half the squared error or the logistic one. ADMM runs on a quadratic model of the loss, whose
gradient is renewed every few steps. That gives the optimality conditions, mends single-precision error, and
lets one factorisation serve the logistic loss and problems whose Gram matrix is too large to hold.
"""

from dataclasses import dataclass

import numpy as np

from admixprs.arrays import Array
from admixprs.numerics.curvature import curvature_for
from admixprs.numerics.losses import LogisticLoss, SquaredLoss
from admixprs.runtime.jit import kernel

_RHO = 0.7  # times the group's mean squared column norm
_RELAXATION = 1.6
_STABLE_RATIO = 1.4  # steps diverge where the loss curves over twice as much as its model


@kernel
def _fuse(values: Array, shift: float, order: Array, sums: Array, sizes: Array) -> None:
    """The proximal step of all pairwise differences: sort, shift by rank, pool adjacent violators."""
    count = len(values)
    for place in range(count):
        rank = place
        while rank and values[order[rank - 1]] > values[place]:
            order[rank], rank = order[rank - 1], rank - 1
        order[rank] = place
    pools = 0
    for rank in range(count):
        sums[pools], sizes[pools] = values[order[rank]] - shift * (2 * rank - count + 1), 1
        while pools and sums[pools - 1] * sizes[pools] >= sums[pools] * sizes[pools - 1]:
            pools -= 1
            sums[pools], sizes[pools] = sums[pools] + sums[pools + 1], sizes[pools] + sizes[pools + 1]
        pools += 1
    rank = 0
    for pool in range(pools):
        for _ in range(sizes[pool]):
            values[order[rank]], rank = sums[pool] / sizes[pool], rank + 1


@kernel
def _admm_step(
    step: Array, anchor: Array, pull: Array, z: Array, u: Array, starts: Array, rho: Array, penalties: Array
) -> None:
    """Update z and u from b = anchor + step, and leave the next right-hand side in `step`."""
    widest = np.diff(starts).max()
    values, sums = np.empty(widest), np.empty(widest)
    order, sizes = np.empty(widest, np.int64), np.empty(widest, np.int64)
    for point in range(len(z)):
        zs, us, steps, anchors = z[point], u[point], step[point], anchor[point]
        for column in range(len(zs)):
            us[column] += _RELAXATION * (anchors[column] + steps[column]) + (1 - _RELAXATION) * zs[column]
        for group in range(len(starts) - 1):
            first, count = starts[group], starts[group + 1] - starts[group]
            shift, cut = penalties[point, 0] / rho[first], penalties[point, 1] / rho[first]
            for place in range(count):
                values[place] = us[first + place]
            if count == 2:
                mean, half = (values[0] + values[1]) / 2, (values[0] - values[1]) / 2
                half -= min(max(half, -shift), shift)
                values[0], values[1] = mean + half, mean - half
            elif count > 2:
                _fuse(values[:count], shift, order, sums, sizes)
            shrink = rho[first] / (rho[first] + penalties[point, 2])
            for place in range(count):
                zs[first + place] = shrink * (values[place] - min(max(values[place], -cut), cut))
        for column in range(len(zs)):
            us[column] -= zs[column]
            steps[column] = rho[column] * (zs[column] - us[column] - anchors[column]) - pull[point, column]


@dataclass
class Solution:
    """A row per point."""

    coefficients: Array
    subgradient: Array  # of the penalty, divided by the penalties' sum
    converged: Array
    iterations: Array

    def take(self, rows: Array) -> "Solution":
        return Solution(self.coefficients[rows], self.subgradient[rows], self.converged[rows], self.iterations[rows])


class Admm:
    def __init__(
        self, x: Array, starts: Array, y: Array, basis: Array, logistic: bool, neighbours: Array | None = None
    ) -> None:
        """`x` is (columns, people) float32, orthogonal to the orthonormal, unpenalised `basis` (people, k).

        Group g is the columns from starts[g] to starts[g + 1]. `neighbours` orders the columns so that
        correlated ones are close.
        """
        self._starts, widths = starts, np.diff(starts)
        squares = np.einsum("ij,ij->i", x, x)
        group_squares = np.repeat(np.add.reduceat(squares, starts[:-1]) / widths, widths)
        group_squares = np.maximum(group_squares, 1e-3 * group_squares.mean() + 1e-12).astype(np.float32)
        self._rho = np.float32(_RHO) * group_squares
        self._norms = np.sqrt(np.maximum(squares, 1e-3 * group_squares))
        self._curvature = curvature_for(x, self._rho, neighbours)
        self._loss = LogisticLoss(x, y, basis) if logistic else SquaredLoss(x, y, basis, self._curvature.gram)
        self._is_exact = self._curvature.is_exact and not logistic

    def solve(
        self,
        penalties: Array,
        tolerance: float,
        max_iterations: int,
        start: Solution | None = None,
    ) -> Solution:
        """`penalties` has rows of fusion, sparsity and ridge.

        A point stops when its optimality conditions hold within `tolerance`, relative to the fit's size.
        """
        shape, lambdas = (len(penalties), len(self._rho)), penalties.sum(axis=1)
        coefficients, subgradients = np.zeros((2, *shape), np.float32)
        solution = Solution(coefficients, subgradients, np.zeros(shape[0], bool), np.zeros(shape[0], int))
        z = start.coefficients.copy() if start else np.zeros(shape, np.float32)
        gradient, offsets, unpenalised = self._loss.gradient(z, self._loss.start(shape[0]))
        scale = np.full((shape[0], 1), self._loss.weight, np.float32)  # the loss's curvature over the model's
        u = (start.subgradient * lambdas[:, None] / (scale * self._rho)).astype(np.float32) if start else z * 0
        points, iterations = np.arange(shape[0]), 0
        steps = 8 if self._is_exact else 3
        while len(points):
            anchor, pull, anchor_gradient = z.copy(), gradient / scale, gradient
            scaled = penalties[points] / scale
            step = self._rho * -u - pull
            for _ in range(min(steps, max_iterations - iterations)):
                step = self._curvature.solve(step)
                _admm_step(step, anchor, pull, z, u, self._starts, self._rho, scaled)
                iterations += 1
            gradient, offsets, unpenalised = self._loss.gradient(z, offsets)
            subgradient = scale * self._rho * u
            error = np.hypot(np.linalg.norm((gradient + subgradient) / self._norms, axis=1), unpenalised)
            size = np.maximum(self._loss.weight * np.linalg.norm(z * self._norms, axis=1), self._loss.noise)
            converged = error <= tolerance * size
            if not self._is_exact:
                moved = z - anchor
                actual = np.einsum("ij,ij->i", moved, gradient - anchor_gradient)
                modelled = self._curvature.along(moved) + 1e-3 * (moved * moved) @ self._rho + 1e-30
                scale = np.maximum(scale, (actual / modelled)[:, None] / np.float32(_STABLE_RATIO))
                u = subgradient / (scale * self._rho)
            if (done := converged | (iterations >= max_iterations) | ~np.isfinite(error)).any():
                finished = points[done]
                solution.coefficients[finished], solution.converged[finished] = z[done], converged[done]
                solution.subgradient[finished] = subgradient[done] / lambdas[finished, None]
                solution.iterations[finished] = iterations
                points, z, u, gradient, offsets, scale = (
                    values[~done] for values in (points, z, u, gradient, offsets, scale)
                )
        return solution
