"""The step that turns a table with categories into numbers, made of scikit-learn's own parts."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.preprocessing import FunctionTransformer, OrdinalEncoder, TargetEncoder

from ensprune._table import Table
from ensprune._utils.arrays import Indices


def fit_encoder(
    table: Table, categorical: list[int], numeric: list[int], groups: dict[int, Indices]
) -> Any:
    """Put the codes of some columns before the numbers of others. An unseen category is NaN.

    `groups` gives, for the last of the categorical columns, a code for each sorted category.
    """
    grouped = [j for j in categorical if j in groups]
    codes = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan)
    # "passthrough" names its output, which scikit-learn cannot do for an Arrow table.
    is_arrow = nw.dependencies.is_pyarrow_table(table.data)
    parts = [
        ("categories", codes, [j for j in categorical if j not in groups]),
        # It is the one encoder that keeps a table from categories to any numbers.
        *([("groups", TargetEncoder(target_type="continuous"), grouped)] if grouped else []),
        ("numbers", FunctionTransformer() if is_arrow else "passthrough", numeric),
    ]
    named = not is_arrow and all(isinstance(name, str) for name in table.names or [None])
    encoder = ColumnTransformer(parts, verbose_feature_names_out=False)
    encoder.set_output(transform="pandas" if named else "default")
    encoder.fit(table.data, np.arange(len(table), dtype=float))
    if grouped:
        lookup = encoder.named_transformers_["groups"]
        lookup.target_mean_ = np.nan
        for j, encodings in zip(grouped, lookup.encodings_, strict=True):
            encodings[:] = np.nan  # NaN is listed last, if at all, and has no group.
            encodings[: len(groups[j])] = groups[j]
    return encoder
