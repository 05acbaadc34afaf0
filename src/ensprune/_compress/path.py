"""Ever smaller models, from one run."""

from collections.abc import Callable, Iterator
from math import ceil, log

from ensprune._compress.lesson import Lesson
from ensprune._compress.student import Student
from ensprune._trees.flat import FlatTrees
from ensprune._utils.progress import track

_KEEP = 0.8  # of the nodes, each round
_SWEEPS = 3
_FINAL_SWEEPS = 10


def descend(lesson: Lesson, seed: int, progress: bool = False) -> Iterator[FlatTrees]:
    """Yield the refitted trees, then about a fifth fewer nodes each time, down to none."""
    student = Student(lesson.start, lesson, seed)
    student.refit(2)
    yield student.snapshot()
    goal = float(student.n_nodes)
    for _ in track(range(ceil(log(max(goal, 2)) / -log(_KEEP))), "Cutting trees", progress):
        goal *= _KEEP
        if (before := student.n_nodes) > goal:
            student.refit(_SWEEPS, student.price_for(goal))
            if student.n_nodes < before:
                yield student.snapshot()
    if student.n_nodes:
        student.cut_to(0)
        yield student.snapshot()


def fit_within(
    path: list[FlatTrees], excess: Callable[[FlatTrees], float], lesson: Lesson, seed: int
) -> FlatTrees:
    """Return the largest model that is within a limit, or else the one without trees.

    `excess` is a model's size over the limit, as a ratio. The model is cut from the nearest one on
    the path that is too large, so that little of the limit goes unused.
    """
    # Sizes are found from the small end, since they may mean building the model.
    above = next((trees for trees in reversed(path) if excess(trees) > 1), path[0])
    student = Student(above, lesson, seed)
    student.refit(1)
    while student.n_nodes and (over := excess(student.snapshot())) > 1:
        student.cut_to(min(student.n_nodes * max(1 / over, 0.9), student.n_nodes - 1))
        student.refit(1)
    cut = student.snapshot()
    student.refit(_FINAL_SWEEPS)
    # Where numbers are stored as text, new values can take a few more bytes.
    return min(student.snapshot(), cut, key=lambda trees: excess(trees) > 1)
