import numpy as np

from timberguard.geometry.shared_leaves import ABSENT, LeafMap


def test_both_directions_equal_the_matrix_of_leaf_shares():
    rng = np.random.default_rng(0)
    mates, readers = (rng.integers(ABSENT, 4, (5, size), dtype=np.int32) for size in (12, 7))
    weights, matrix = rng.uniform(1, 3, 12), np.zeros((7, 12))
    for tree_mates, tree_readers in zip(mates, readers, strict=True):
        for reader, leaf in enumerate(tree_readers):
            if leaf != ABSENT and (is_mate := tree_mates == leaf).any():
                matrix[reader, is_mate] += weights[is_mate] / weights[is_mate].sum()
    leaf_map = LeafMap(mates, readers, weights)
    np.testing.assert_allclose(leaf_map.spread(np.eye(12, dtype=np.float32)), matrix, atol=1e-6)
    np.testing.assert_allclose(leaf_map.credit(np.eye(7, dtype=np.float32)), matrix.T, atol=1e-6)
