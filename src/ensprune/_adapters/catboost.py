"""CatBoost's models, as members of a list or a vote."""

from typing import Any

from ensprune._adapters.base import BOOSTED, Adapter, Kind


class CatBoost(Adapter):
    package = "catboost"
    title = "CatBoost"

    def is_regressor(self, model: Any) -> bool:
        return bool(model.is_fitted()) and self.classes(model) is None

    def predicts_column(self, model: Any) -> bool:
        return str(model.get_all_params()["loss_function"]).startswith("MultiClass")

    def column_names(self, model: Any) -> list[str] | None:
        names = list(model.feature_names_ or ())
        made_up = names == list(map(str, range(len(names))))  # for an array
        return None if made_up else names

    def column_count(self, model: Any) -> int | None:
        return len(model.feature_names_ or ())  # n_features_in_ is 0 after load_model

    def column_kinds(self, model: Any, n_columns: int) -> dict[int, Kind]:
        # It keeps only the hashes of its categories, and hashes a whole number as its digits.
        text = {*model.get_cat_feature_indices(), *model.get_text_feature_indices()}
        return {j: [] if j in text else None for j in range(n_columns)}

    def why_not_prunable(self, model: Any) -> str:
        return BOOSTED
