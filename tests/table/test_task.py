import numpy as np
import pytest

from ensprune._task import Task, Threshold


@pytest.mark.parametrize(
    ("classes", "link", "width"), [(None, "exp", 1), ("ab", "logistic", 1), ("abc", "softmax", 3)]
)
def test_each_output_is_answered_as_if_it_were_alone(classes, link, width):
    classes = classes and np.array(list(classes))
    scores = np.random.default_rng(0).normal(size=(5, 2, width))
    alone = [Task(classes, link).answers(scores[:, output]) for output in range(2)]
    together = Task(classes, link, n_outputs=2).answers(scores.reshape(5, -1))
    np.testing.assert_array_equal(together, np.stack(alone, axis=1))


def test_decisions_follow_the_threshold():
    proba = np.array([[0.9, 0.1], [0.8, 0.2], [0.7, 0.3]])
    task = Task(np.array(["no", "yes"]), "mean", threshold=Threshold(positive=1, level=0.2))
    assert task.decide(proba).tolist() == [0, 1, 1]
    assert task.right_choices(proba).tolist() == [[True, False], [True, True], [False, True]]
    assert Task.answering(task.classes).decide(proba).tolist() == [0, 0, 0]
