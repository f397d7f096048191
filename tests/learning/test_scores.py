import math

import numpy as np
import pytest

from cyclometry.errors import InputError
from cyclometry.learning.scores import Fate, detection, fate_shares, fates, overlaps, pooled_f1


def row(text):
    return np.array([[[int(letter) for letter in text.replace(".", "0")]]])


def test_each_kind_of_error_is_named():
    truth = row("1111.2222.3344.55.6666")
    found = row("1111.2233.4444....7...")
    table = overlaps(truth, found)
    expected = [Fate.WELL_SEGMENTED, Fate.SPLIT, Fate.MERGED, Fate.MERGED, Fate.MISSED, Fate.MISSED]
    assert fates(table).tolist() == expected
    assert fate_shares([table]) == {"well_segmented": 1 / 6, "split": 1 / 6, "merged": 2 / 6, "missed": 2 / 6}


def test_an_overlap_of_exactly_half_is_no_match():
    assert pooled_f1([overlaps(row("1111"), row("11.."))]) == 0
    three_quarters = [overlaps(row("1111"), row("111."))]
    assert [pooled_f1(three_quarters, threshold) for threshold in (0.5, 0.7, 0.8)] == [1, 1, 0]


def test_images_are_pooled_by_object_and_not_averaged():
    counts = detection([overlaps(row("1.2.3"), row("1.2.3")), overlaps(row("1..."), row(".1.2"))])
    assert (counts.precision, counts.recall, counts.f1) == (3 / 5, 3 / 4, 6 / 9)


def test_the_numbering_does_not_matter():
    assert pooled_f1([overlaps(row("11.99") * 10**8, row("55.22"))]) == 1


def test_nothing_to_find_is_no_score_but_a_phantom_is_an_error():
    assert math.isnan(pooled_f1([overlaps(row("..."), row("..."))]))
    assert pooled_f1([overlaps(row("..."), row(".1."))]) == 0


def test_labels_of_different_images_are_refused():
    with pytest.raises(InputError, match="shape"):
        overlaps(row("11"), row("111"))
