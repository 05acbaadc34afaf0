"""A transform of several targets can be taken apart only if it treats them one by one."""

import numpy as np
import pytest
from sklearn.compose import TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.multioutput import MultiOutputRegressor
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeRegressor

import ensprune as ep

X = np.random.default_rng(0).normal(size=(50, 3))
SWAP = FunctionTransformer(np.fliplr, np.fliplr)


@pytest.mark.parametrize("transformer", [PCA(), PCA(2), SWAP])
def test_a_transform_that_mixes_outputs_is_refused(transformer):
    inner = MultiOutputRegressor(DecisionTreeRegressor())
    parent = TransformedTargetRegressor(inner, transformer=transformer, check_inverse=False)
    with pytest.raises(ep.EnspruneError, match="mixes the outputs"):
        ep.compress(parent.fit(X, X), X, X, max_nodes=30)
