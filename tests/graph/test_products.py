import numpy as np
import pytest
from scipy import sparse

from dal.graph.products import laplacian_product, weighted_sums

OWN, OUTSIDE = 40, 15


@pytest.mark.parametrize(("density", "index"), [(0, np.int32), (0.2, np.int32), (0.2, np.int64)])
@pytest.mark.parametrize("width", [0, 1, 3, 4, 5, 8, 9, 16, 17, 21, 27, 48])
def test_products_of_every_width_equal_the_dense_ones(width, density, index):
    random = np.random.default_rng(width)
    W = sparse.random_array((OWN, OWN + OUTSIDE), density=density, dtype="f", rng=random).tocsr()
    W.indices, W.indptr = W.indices.astype(index), W.indptr.astype(index)
    x = random.normal(size=(OWN + OUTSIDE, width)).astype("f")
    leak, free = random.random(OWN).astype("f"), random.random(OWN) < 0.8
    given = W, np.asfortranarray(x[:OWN]), np.split(x[OWN:], [0, 4])
    sums = W.toarray().astype(float) @ x
    laplacian = ((W.sum(axis=1) + leak)[:, None] * x[:OWN] - sums) * free[:, None]
    assert np.allclose(weighted_sums(*given), sums, atol=1e-5)
    assert np.allclose(laplacian_product(*given, leak, free), laplacian, atol=1e-5)
