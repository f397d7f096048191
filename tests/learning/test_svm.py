import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.svm import SVC

from cyclometry.errors import InputError
from cyclometry.learning import svm
from cyclometry.learning.discriminant import independent_columns, stepwise_discriminant
from cyclometry.learning.model_file import read_model, write_model


def clouds(classes, each, seed=0):
    """Only the first two of six features tell the classes apart."""
    rng = np.random.default_rng(seed)
    numbers = np.repeat(np.arange(classes), each)
    rows = rng.standard_normal((len(numbers), 6))
    rows[:, :2] += 4 * np.column_stack([np.cos(2 * numbers + 1), np.sin(2 * numbers + 1)])
    return rows, numbers


def test_stepwise_discriminant_analysis_keeps_the_features_that_matter():
    rows, numbers = clouds(3, 60)
    assert stepwise_discriminant(rows, numbers).tolist() == [0, 1]


def test_copies_sums_and_constants_are_dropped():
    rows, _ = clouds(2, 20)
    padded = np.column_stack([rows, rows[:, 0], rows[:, 1] + rows[:, 2], np.ones(40)])
    assert len(independent_columns(padded)) == 6


@pytest.mark.parametrize("classes", [2, 4])
def test_plain_arrays_give_scikit_learns_decisions(classes):
    rows, numbers = clouds(classes, 15)
    kernel = np.exp(-0.1 * cdist(rows, rows, "sqeuclidean"))
    weights, intercepts = svm._solve(kernel, numbers, 4.0)
    theirs = SVC(C=4, gamma=0.1, decision_function_shape="ovo").fit(rows, numbers).decision_function(rows)
    np.testing.assert_allclose(
        kernel @ weights + intercepts, -theirs[:, None] if classes == 2 else theirs, atol=1e-2
    )


@pytest.fixture(scope="module")
def model():
    rows, numbers = clouds(3, [200, 12, 30])
    rows[::7, 3], rows[:, 5] = np.nan, np.nan
    return svm.fit_machines(rows, np.array(list("abc"))[numbers], list("uvwxyz"), subsets=2)


def test_a_rare_class_is_learned_as_well_as_a_common_one(model):
    rows, numbers = clouds(3, 100, seed=1)
    probabilities = model.probabilities(rows)
    assert probabilities.sum(axis=1) == pytest.approx(1)
    assert (
        min(np.mean(probabilities[numbers == number].argmax(axis=1) == number) for number in range(3)) > 0.85
    )
    assert all(len(machine.vectors) <= 3 * 11 for machine in model.machines)


def test_a_saved_model_answers_alike_and_a_damaged_one_is_refused(model, tmp_path):
    rows, path = clouds(3, 5)[0], tmp_path / "model.npz"
    svm.write_machines(path, model, "states", {})
    np.testing.assert_array_equal(
        svm.read_machines(path, "states").probabilities(rows), model.probabilities(rows)
    )
    header, arrays = read_model(path, "states")
    write_model(path, "states", header, {**arrays, "selected_0": np.array([99])})
    with pytest.raises(InputError, match="damaged"):
        svm.read_machines(path, "states")
