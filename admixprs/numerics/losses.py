"""Gradients of the two losses in the penalised coefficients, with the unpenalised ones kept at their optimum.

`x` is (columns, people) and orthogonal to `basis`. Each row of `coefficients` is a separate problem.
"""

import numpy as np
from scipy.special import expit

from admixprs.arrays import Array
from admixprs.numerics.logistic import fit_logistic

_LARGEST_STEP = 1.0  # in the log odds of a typical person


class SquaredLoss:
    weight = 1.0

    def __init__(self, x: Array, y: Array, basis: Array, gram: Array | None) -> None:
        self._x, self._gram = x, gram
        self._y = (y - basis @ (basis.T @ y)).astype(np.float32)
        self._xy, self.noise = x @ self._y, float(self._y.std())

    def start(self, points: int) -> Array:
        return np.empty((points, 0))

    def gradient(self, coefficients: Array, offsets: Array) -> tuple[Array, Array, Array | float]:
        if self._gram is not None:
            return coefficients @ self._gram - self._xy, offsets, 0.0
        return (coefficients @ self._x - self._y) @ self._x.T, offsets, 0.0


class LogisticLoss:
    def __init__(self, x: Array, y: Array, basis: Array) -> None:
        self._x, self._y, self._basis = x, y, basis
        self._null = fit_logistic(basis, y).coefficients
        risk = expit(basis @ self._null)
        self.weight = float(np.mean(risk * (1 - risk)))
        self.noise = self.weight**0.5

    def start(self, points: int) -> Array:
        return np.tile(self._null, (points, 1))

    def gradient(self, coefficients: Array, offsets: Array) -> tuple[Array, Array, Array | float]:
        """Also the unpenalised coefficients after a Newton step, and the size of their own gradient."""
        basis, scores = self._basis, coefficients @ self._x
        risk = expit(scores + offsets @ basis.T)
        hessians = np.array([(basis.T * weights) @ basis for weights in risk * (1 - risk) + 1e-9])
        step = np.linalg.solve(hessians, ((self._y - risk) @ basis)[..., None])[..., 0]
        typical = np.linalg.norm(step, axis=1, keepdims=True) / len(basis) ** 0.5
        offsets = offsets + step / np.maximum(typical / _LARGEST_STEP, 1)
        errors = expit(scores + offsets @ basis.T) - self._y
        return errors.astype(np.float32) @ self._x.T, offsets, np.linalg.norm(errors @ basis, axis=1)
