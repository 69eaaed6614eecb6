"""Gradients of the squared and logistic losses in the penalised coefficients, the others being at their optimum.

`x` is (columns, people) and orthogonal to `basis`, the unpenalised columns. Each row of `coefficients` (points,
columns) is a separate problem, and that row of `offsets` has its unpenalised coefficients. A loss's `weight` is its
curvature for a typical person, and its `noise` is the SD of the residuals under the null.
"""

import numpy as np
from scipy.special import expit

from admixprs.arrays import Array
from admixprs.numerics.logistic import fit_logistic
from admixprs.numerics.projection import residuals

_LARGEST_STEP = 1.0  # in the log odds of a typical person


class SquaredLoss:
    weight = 1.0

    def __init__(self, x: Array, y: Array, basis: Array, gram: Array | None) -> None:
        self._x = x
        self._gram = gram
        self._y = residuals(y, basis).astype(np.float32)
        self._xty = x @ self._y
        self.noise = float(self._y.std())

    def start(self, points: int) -> Array:
        return np.empty((points, 0))

    def gradient(self, coefficients: Array, offsets: Array) -> tuple[Array, Array, Array | float]:
        """As `LogisticLoss.gradient`. The offsets are not needed, since x is orthogonal to the basis."""
        if self._gram is not None:
            return coefficients @ self._gram - self._xty, offsets, 0.0
        return (coefficients @ self._x - self._y) @ self._x.T, offsets, 0.0


class LogisticLoss:
    def __init__(self, x: Array, y: Array, basis: Array) -> None:
        self._x = x
        self._y = y
        self._basis = basis
        self._null = fit_logistic(basis, y).coefficients
        risk = expit(basis @ self._null)
        self.weight = float(np.mean(risk * (1 - risk)))
        self.noise = self.weight**0.5

    def start(self, points: int) -> Array:
        return np.tile(self._null, (points, 1))

    def gradient(self, coefficients: Array, offsets: Array) -> tuple[Array, Array, Array | float]:
        """The gradient, the offsets after one Newton step, and the norm of the gradient that is left in the offsets."""
        basis = self._basis
        scores = coefficients @ self._x
        risk = expit(scores + offsets @ basis.T)
        hessians = np.array([(basis.T * weights) @ basis for weights in risk * (1 - risk) + 1e-9])
        step = np.linalg.solve(hessians, ((self._y - risk) @ basis)[..., None])[..., 0]
        typical = np.linalg.norm(step, axis=1, keepdims=True) / len(basis) ** 0.5
        offsets = offsets + step / np.maximum(typical / _LARGEST_STEP, 1)
        errors = expit(scores + offsets @ basis.T) - self._y
        return errors.astype(np.float32) @ self._x.T, offsets, np.linalg.norm(errors @ basis, axis=1)
