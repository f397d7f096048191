import numpy as np
import pytest

from cyclometry.classification.calls import classify
from cyclometry.simulation.tables import simulate_cells

CYCLING = {"G1": 0.6, "S": 0.2, "G2": 0.2}


def three_files(gain, growth=1.0):
    cells = simulate_cells(monday=CYCLING, tuesday=CYCLING, friday=CYCLING, seed=2)[["sample", "dna_total"]]
    odd = cells["sample"] == "friday"
    area = 100 * (cells["dna_total"] / cells["dna_total"].median()) ** 0.7
    return cells.assign(
        dna_total=cells["dna_total"] * np.where(odd, gain, 1), area_um2=area * np.where(odd, growth, 1)
    )


def shares(cells, phase):
    called = classify(cells).cells
    return (called["phase"] == phase).groupby(called["sample"], observed=True).mean()


@pytest.mark.parametrize("gain", [0.5, 0.7, 1.45, 2, 3])
def test_a_file_at_another_exposure_keeps_its_fractions_and_spoils_no_other(gain):
    assert shares(three_files(gain), "G1").tolist() == pytest.approx(
        shares(three_files(1), "G1").tolist(), abs=0.03
    )


def test_twice_the_dna_in_nuclei_of_doubtful_size_has_no_ploidy():
    assert shares(three_files(2, growth=1.4), "interphase").to_dict() == {
        "friday": 1,
        "monday": 0,
        "tuesday": 0,
    }


def test_twice_the_dna_in_larger_nuclei_is_a_doubled_genome():
    assert shares(three_files(2, growth=1.6), "polyploid")["friday"] > 0.2
