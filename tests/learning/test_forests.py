import subprocess
import sys

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier

from cyclometry.errors import InputError
from cyclometry.learning import model_file
from cyclometry.learning.forests import Forests, fit_forests, flatten_trees, read_forests, write_forests


@pytest.fixture(scope="module")
def forests():
    """Two classes that overlap, one thirty times as common as the other."""
    random = np.random.default_rng(0)
    rows = np.vstack([random.normal(-1, 1, (3000, 2)), random.normal(1, 1, (100, 2))])
    return fit_forests(rows, ["common"] * 3000 + ["rare"] * 100, ["a", "b"], most_leaves=6)


def test_plain_arrays_predict_as_scikit_learn_does():
    random = np.random.default_rng(1)
    rows = random.normal(size=(400, 4)).astype(np.float32)
    classes = (rows[:, 0] > 0).astype(int) + (rows[:, 1] > 0.5)
    rows[random.random(rows.shape) < 0.1] = np.nan
    fitted = RandomForestClassifier(20, random_state=0).fit(rows[:200], classes[:200])
    trees = flatten_trees([estimator.tree_ for estimator in fitted.estimators_])
    probabilities = Forests(("x", "y", "z"), tuple("abcd"), trees).probabilities(rows)
    assert probabilities == pytest.approx(fitted.predict_proba(rows), abs=1e-6)


def test_a_rare_class_gets_an_even_chance(forests):
    assert len(forests.trees.roots) == 500
    assert forests.probabilities([[-2, -2], [0, 0], [2, 2]])[:, 1] == pytest.approx([0, 0.5, 1], abs=0.2)


def test_one_class_is_not_enough():
    with pytest.raises(InputError, match="needs two"):
        fit_forests([[0], [1]], ["M", "M"], ["a"])


def test_a_saved_model_predicts_the_same_without_scikit_learn(forests, tmp_path):
    write_forests(tmp_path / "model", forests, "states", {})
    code = (
        "import sys, pathlib; from cyclometry.learning.forests import read_forests;"
        "print(read_forests(pathlib.Path(sys.argv[1]), 'states').probabilities([[0, 1]])[0, 1]);"
        "assert 'sklearn' not in sys.modules"
    )
    printed = subprocess.check_output([sys.executable, "-c", code, tmp_path / "model"])
    assert float(printed) == forests.probabilities([[0, 1]])[0, 1]


def test_a_model_of_another_kind_or_a_later_format_is_refused(forests, tmp_path, monkeypatch):
    path = tmp_path / "model.npz"
    write_forests(path, forests, "states", {})
    with pytest.raises(InputError, match="is a states model, and a merge model is needed"):
        read_forests(path, "merge")
    monkeypatch.setattr(model_file, "FORMAT_VERSION", 0)
    with pytest.raises(InputError, match="Upgrade cyclometry"):
        read_forests(path, "states")


@pytest.mark.parametrize("kept_share", [0, 0.5])
def test_a_half_copied_model_is_refused(forests, tmp_path, kept_share):
    path = tmp_path / "model.npz"
    write_forests(path, forests, "states", {})
    path.write_bytes(path.read_bytes()[: int(kept_share * path.stat().st_size)])
    with pytest.raises(InputError, match="damaged"):
        read_forests(path, "states")


@pytest.mark.parametrize(("name", "value"), [("steps", 0), ("steps", 10**6), ("feature", 2), ("roots", -1)])
def test_trees_that_lead_nowhere_are_refused(forests, tmp_path, name, value):
    broken = forests.trees._replace(**{name: np.full_like(getattr(forests.trees, name), value)})
    write_forests(tmp_path / "model.npz", Forests(forests.classes, forests.features, broken), "states", {})
    with pytest.raises(InputError, match="damaged"):
        read_forests(tmp_path / "model.npz", "states")
