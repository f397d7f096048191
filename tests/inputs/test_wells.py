import pytest

from cyclometry.inputs.wells import natural_key, parse_well, well_key, well_name, well_position


@pytest.mark.parametrize(
    "text", ["B3", "b03", " B003 ", "B - 3", "B/03", "B_3", "r02c03", "R2C3", "0203", "002003", "Well B3"]
)
def test_every_spelling_is_one_well(text):
    assert parse_well(text) == "B03"


@pytest.mark.parametrize("text", ["", "B", "12", "B0", "A99", "ZZ1", "p21x", "DMSO"])
def test_other_text_is_no_well(text):
    assert parse_well(text) is None


def test_every_well_of_a_1536_plate_is_found_again_and_sorts_along_rows():
    positions = [(row, column) for row in range(1, 33) for column in range(1, 49)]
    names = [well_name(*position) for position in positions]
    assert names[-1] == "AF48"
    assert [well_position(name) for name in names] == positions
    assert sorted(sorted(names), key=well_key) == names


def test_numbers_in_names_sort_as_numbers():
    assert sorted(["s10", "S2", "s1_w2"], key=natural_key) == ["s1_w2", "S2", "s10"]
