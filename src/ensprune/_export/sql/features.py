"""A Program's features, as expressions over its inputs. Input j is the column cj."""

from collections.abc import Sequence

import numpy as np

from ensprune._export.features import Feature, Line
from ensprune._export.inputs import Inputs
from ensprune._export.sql.dialects import Dialect
from ensprune._export.text import category_names


class FeatureWriter:
    """A category stays as it is in the table, so that the query shows what it asks for."""

    def __init__(self, inputs: Inputs, dialect: Dialect) -> None:
        self._dialect = dialect
        self._categories = category_names(inputs)

    def expression(self, feature: Feature) -> str:
        """Return a feature's number or, if it is nothing but a code, its category."""
        value = self._cell(feature)
        codes = feature.codes
        if feature.line is not None:
            return self._along(value, feature.line)
        if codes is None or (feature.right is None and feature.values is None):
            return value
        *results, other, missing = feature.lookup(codes).astype(float).tolist()
        cases = "".join(
            f" WHEN {self._category(feature, code)} THEN {self._dialect.exact(result)}"
            for code, result in enumerate(results)
            if result != other
        )
        found = self._dialect.typed(other)
        found = f"CASE {value}{cases} ELSE {found} END" if cases else found
        if np.array_equal(missing, other, equal_nan=True):
            return found
        return f"CASE WHEN {value} IS NULL THEN {self._dialect.exact(missing)} ELSE {found} END"

    def among(self, feature: Feature, value: str, codes: Sequence[int]) -> str:
        """Test whether a category has one of some codes, none of which stands for "any other"."""
        assert feature.codes is not None
        listed = [self._category(feature, code) for code in codes if code < feature.codes.count]
        tests = [f"{value} IN ({', '.join(listed)})"] if listed else []
        if len(listed) < len(codes):
            tests.append(f"{value} IS NULL")
        return f"({' OR '.join(tests)})" if tests[1:] else tests[0] if tests else "1 = 0"

    def accepts(self, feature: Feature) -> str:
        """Test that the model would take an input, given a refusal or a line that needs a value."""
        if feature.codes is None:
            return f"{self._cell(feature)} IS NOT NULL"
        accepted = np.flatnonzero(~feature.lookup(feature.codes)).tolist()
        return self.among(feature, self._cell(feature), accepted)

    def _cell(self, feature: Feature) -> str:
        exact = self._dialect.exact
        value = f"c{feature.input}"
        for low, high, stand_in in feature.gaps:
            within = f"{value} BETWEEN {exact(low)} AND {exact(high)}"
            value = f"CASE WHEN {within} THEN {exact(float(stand_in))} ELSE {value} END"
        codes = feature.codes
        if codes is None or codes.keys is not None or feature.input in self._categories:
            return value
        # The library cuts a number's fraction off to get its code.
        if codes.truncates:
            return f"CASE WHEN {value} > -1 AND {value} < 0 THEN 0 ELSE FLOOR({value}) END"
        return f"FLOOR({value})"

    def _category(self, feature: Feature, code: int) -> str:
        assert feature.codes is not None
        if feature.input in self._categories:
            return self._dialect.text(self._categories[feature.input][code])
        keys = feature.codes.keys
        return str(code) if keys is None else self._dialect.exact(keys[code])

    def _along(self, value: str, line: Line) -> str:
        number = self._dialect.number
        scaled = f"({value} - {number(line.centre)}) * {number(line.scale)}"
        scaled = self._dialect.clipped(scaled, -line.limit, line.limit)
        return f"CASE WHEN {value} IS NULL THEN {number(line.missing or 0.0)} ELSE {scaled} END"
