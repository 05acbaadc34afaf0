"""From the scores s0, s1... to the columns that the query returns."""

from collections.abc import Iterable, Iterator

from ensprune._export.ending import Ending
from ensprune._export.program import Program
from ensprune._export.sql.body import summed
from ensprune._export.sql.dialects import Dialect
from ensprune._export.text import TIE
from ensprune._task import Task


def output_steps(ending: Ending, dialect: Dialect) -> Iterator[dict[str, str]]:
    """Yield the steps from the scores of several outputs to their answers v0, v1..."""
    outputs = enumerate(ending.outputs)
    values = {f"v{k}": value_of(f"s{k}", output.operations, dialect) for k, output in outputs}
    yield values
    names = list(values)
    for turn in range(len(names) * ending.sorts):  # So many turns of swapping neighbours sort them.
        step = {name: name for name in names}
        for low, high in zip(names[turn % 2 :: 2], names[turn % 2 + 1 :: 2], strict=False):
            step[low] = f"{dialect.least}({low}, {high})"
            step[high] = f"{dialect.greatest}({low}, {high})"
        yield step


def value_of(value: str, operations: Iterable[tuple[str, float]], dialect: Dialect) -> str:
    """Turn a score into a regressor's answer."""
    for name, operand in operations:
        value = {
            "add": f"({value} + {dialect.number(operand)})",
            "multiply": f"{value} * {dialect.number(operand)}",
            "square": f"POWER({value}, 2)",
            "exp": dialect.exponential(value),
            "sigmoid": _sigmoid(value, dialect),
            "at least": dialect.clipped(value, low=operand),
            "at most": dialect.clipped(value, high=operand),
        }[name]
    return value


def probability_steps(program: Program, dialect: Dialect) -> Iterator[dict[str, str]]:
    """Yield the steps of a classifier's link. The last gives p0, p1..."""
    link = program.link
    classes = range(program.task.n_classes)
    scores = [f"s{k}" for k in classes]
    if link == "logistic":
        yield {"p0": _sigmoid("-s0", dialect), "p1": _sigmoid("s0", dialect)}
    elif link == "vote":
        yield {f"p{k}": dialect.clipped(f"(1 {'-+'[k]} s0) / 2", 0.0, 1.0) for k in classes}
    elif link == "sigmoid":
        yield {f"p{k}": _sigmoid(scores[k], dialect) for k in classes}
    else:
        if link == "softmax":
            yield {score: score for score in scores} | {"best": dialect.largest(scores)}
            shares = {f"e{k}": dialect.exponential(f"s{k} - best") for k in classes}
        else:
            shares = {f"e{k}": dialect.clipped(scores[k], low=0.0) for k in classes}
        yield shares
        yield {share: share for share in shares} | {"total": summed(list(shares))}
        yield {f"p{k}": f"e{k} / total" for k in classes}


def decision(task: Task, labels: list[str], dialect: Dialect) -> str:
    """Choose one of some labels by the probabilities. A tie goes to the first."""
    if threshold := task.threshold:
        positive = threshold.positive
        reached = f"p{positive} >= {dialect.exact(threshold.level)}"
        return f"CASE WHEN {reached} THEN {labels[positive]} ELSE {labels[1 - positive]} END"
    allowance = f" - {dialect.number(TIE)}" if task.link == "mean" else ""
    whens = (f"WHEN p{k} >= best{allowance} THEN {label}" for k, label in enumerate(labels))
    return f"CASE {' '.join(whens)} END"


def _sigmoid(value: str, dialect: Dialect) -> str:
    return f"1 / (1 + {dialect.exponential(f'-({value})')})"
