import numpy as np
import pytest

from admixprs.numerics.lanes import LANES
from admixprs.numerics.patterns import (
    UNIT,
    least_bytes,
    new_table,
    strip_width,
    times,
    transposed_product,
    unpack_values,
)
from tests.numerics.designs import random_design


@pytest.mark.parametrize(
    ("rows", "variables", "layers"), [(1, 1, 1), (7, 70, 1), (400, 150, 2), (300, 50, 3), (90, 20, 9)]
)
def test_products_and_gram_are_those_of_the_dense_matrix(rows, variables, layers):
    rng = np.random.default_rng(rows)
    piece, x = random_design(rng, rows, variables, layers, levels=np.arange(0, UNIT + 1, UNIT // 4))
    vectors = rng.normal(size=(rows, LANES)).astype(np.float32)
    out = np.empty((variables, layers, LANES), np.float32)
    transposed_product(piece, (0, len(piece.strip_edges) - 1), vectors, out, new_table(layers))
    np.testing.assert_allclose(out.reshape(-1, LANES), x.T @ vectors, atol=1e-4)

    effects = rng.normal(size=out.shape) * (rng.random((variables, 1, 1)) < 0.3)
    np.testing.assert_allclose(times([piece], effects, rows), x @ effects.reshape(-1, LANES), atol=1e-4)

    span = strip_width(layers) * layers
    padded = np.pad(x.T @ x, ((0, 0), (span, 2 * span)))
    for column, row in enumerate(piece.gram):
        np.testing.assert_allclose(row, padded[column, column // span * span :][: 3 * span], atol=1e-3)
    own = np.einsum("ija,ijb->jab", *[x.reshape(rows, variables, layers)] * 2)
    np.testing.assert_allclose(piece.own_grams, own, atol=1e-3)
    values = (
        unpack_values(piece, variables // 3, variables, np.arange(2 * rows)) - piece.centres[variables // 3 :, None]
    )
    np.testing.assert_allclose(
        values[:, ::2] + values[:, 1::2], x.T.reshape(variables, layers, rows).sum(axis=1)[variables // 3 :]
    )
    assert least_bytes(variables, rows, layers) <= sum(own.nbytes for own in piece)
