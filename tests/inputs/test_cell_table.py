import gzip

import numpy as np
import pandas as pd
import pytest

from cyclometry.errors import InputError, SettingsError
from cyclometry.inputs.cell_table import read_cell_table
from cyclometry.inputs.layout import lay_out
from cyclometry.inputs.tables import loading

PLAIN = "well,condition,dna,edu\nB2,drug,1234.5,2\nA1,NT,,3\nB02,drug,2469,4\n"


@pytest.fixture
def read(tmp_path):
    def read(text, **channels):
        (tmp_path / "cells.csv").write_bytes(text.encode())
        return read_cell_table(tmp_path / "cells.csv", channels)

    return read


def assert_is_plain(table):
    np.testing.assert_array_equal(table.cells["dna_total"], [1234.5, np.nan, 2469])
    assert table.cells["edu_mean"].tolist() == [2, 3, 4]
    assert table.cells["field"].tolist() == ["B02", "A01", "B02"]
    assert table.cells["label"].tolist() == [1, 1, 2]
    assert table.sheet[["field", "condition"]].to_numpy().tolist() == [["A01", "NT"], ["B02", "drug"]]
    assert table.roles == ["dna", "edu"]


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        "\ufeffWell;Condition;DNA;EdU;\r\nB2;drug;1234,5;2;\r\nA1;NT;#DIV/0!;3;\r\nB2;drug;2469;4;\r\n;;;;\r\n",
        'Export\n\nwell\tcondition\t"dna\nsum"\tedu\n-\t-\ta.u.\ta.u.\n'
        "B2\tdrug\t1,234.5\t2\nA1\tNT\tn/a\t3\n \nB2\tdrug\t2,469\t4\n",
        PLAIN + "Total,,3703.5,9\n",
        PLAIN.replace("A1,NT,", "well,condition,dna,edu\nA1,NT,inf").replace("B02,drug", "B02, drug "),
    ],
)
def test_one_table_saved_in_many_ways(read, text):
    assert_is_plain(read(text))


@pytest.mark.parametrize("suffix", [".csv.gz", ".csv.bz2", ".parquet", ".xlsx"])
def test_every_kind_of_file_gives_the_same_cells(tmp_path, suffix):
    (tmp_path / "plain.csv").write_text(PLAIN)
    frame, path = pd.read_csv(tmp_path / "plain.csv"), tmp_path / f"cells{suffix}"
    {".parquet": frame.to_parquet, ".xlsx": frame.to_excel}.get(suffix, frame.to_csv)(path, index=False)
    assert_is_plain(read_cell_table(path))


def test_controls_are_chosen_by_the_tables_own_columns_and_a_sheet_adds_to_them(read, tmp_path):
    table = read(PLAIN)
    (tmp_path / "map.csv").write_text("well,dose (nM)\nB2,5\nA1,0\n")
    samples = lay_out(table.fields, tmp_path / "map.csv", {"condition": ["NT"]}, table.sheet).samples
    assert samples[["sample", "treatment", "dose", "control"]].to_numpy().tolist() == [
        ["A01", "NT", 0, True],
        ["B02", "drug", 5, False],
    ]


def test_a_cellprofiler_export_gives_the_nucleus_its_integrated_intensity(read):
    table = read(
        "Image,Image,Cytoplasm,Nuclei,Nuclei,Nuclei,Nuclei,Nuclei,Nuclei\n"
        "ImageNumber,Metadata_Well,Intensity_IntegratedIntensity_DNA,ObjectNumber,AreaShape_Area,"
        "Intensity_IntegratedIntensityEdge_DNA,Intensity_IntegratedIntensity_DNA,Intensity_MeanIntensity_DNA,"
        "Intensity_MeanIntensity_Cy5\n"
        "1,A01,1,7,100,2,50,0.5,0.1\n2,A01,1,7,200,2,80,0.4,0.3\n",
        edu="Cy5",
    )
    assert table.cells[["label", "dna_total", "edu_mean", "area_px"]].to_numpy().tolist() == [
        [7, 50, 0.1, 100],
        [7, 80, 0.3, 200],
    ]
    assert table.fields["sample"].tolist() == ["A01", "A01"]


def test_a_sheet_gives_image_numbers_their_wells(read, tmp_path):
    table = read("ImageNumber,dna\n1,5\n2,5\n3,5\n")
    (tmp_path / "map.csv").write_text("ImageNumber,Column,Row\n1,01,A\n2,01,A\n3,02,B\n")
    layout = lay_out(table.fields, tmp_path / "map.csv", carried=table.sheet)
    assert list(layout.sample_of.values()) == ["A01", "A01", "B02"]


def test_a_harmony_export_is_read_past_its_preamble(read):
    table = read(
        "Database Name\tX\nPlate Name\tScreen 7\nPopulation\tPopulation - Nuclei\n\n[Data]\n"
        "Row\tColumn\tPlane\tTimepoint\tField\tObject No\tTime [s]\tCompound\tConcentration\tCell Type\t"
        "Nuclei - Intensity Nucleus HOECHST 33342 Sum\tNuclei - Intensity Cell HOECHST 33342 Sum\t"
        "Nuclei - Nucleus Area [µm²]\tNuclei - Intensity Nucleus Alexa 647 Sum\t\n"
        "2\t3\t1\t0\t1\t1\t0.5\ttaxol\t0.1\tHeLa\t900\t990\t150\t300\t\n"
        "2\t3\t1\t0\t2\t1\t1.5\ttaxol\t0.1\tHeLa\t450\t500\t100\t100\t\n",
        ph3="Alexa 647",
    )
    assert table.cells[["dna_total", "ph3_mean", "area_um2"]].to_numpy().tolist() == [
        [900, 2, 150],
        [450, 1, 100],
    ]
    samples = lay_out(table.fields, carried=table.sheet).samples
    assert samples[["plate", "well", "treatment", "dose", "cell_line"]].to_numpy().tolist() == [
        ["Screen 7", "B03", "taxol", 0.1, "HeLa"]
    ]


def test_a_mean_is_never_taken_for_dna_content(read):
    assert read("area,DAPI_mean\n10,3\n20,3\n").cells["dna_total"].tolist() == [30, 60]
    with pytest.raises(InputError, match="is a mean"):
        read("well,DAPI_mean\nA1,3\n")


def test_other_columns_are_carried_and_none_passes_for_ours(read):
    cells = read("dna,phase,solidity,p21_mean,note,x\n1,G1,0.9,5,dim,2\n", p53="x").cells
    assert (cells["table_phase"][0], cells["note"][0], cells["p53_mean"][0]) == ("G1", "dim", 2)
    assert not {"phase", "solidity", "p21_mean"} & set(cells)


def test_a_table_of_our_own_measurements_keeps_them(read):
    cells = read("label,dna_total,dna_mean,touches_border,in_frame\n4,10,2,True,False\n").cells
    assert cells[["label", "dna_total", "dna_mean", "in_frame"]].to_numpy().tolist() == [[4, 10, 2, False]]


def test_samples_without_wells_go_by_condition_or_else_by_image(read):
    assert read("condition,field,dna\na,1,5\na,2,5\nb,1,5\n").fields["sample"].tolist() == ["a", "a", "b"]
    assert read("ImageNumber,FileName_DNA,dna\n1,a.tif,5\n2,b.tif,5\n").fields["sample"].tolist() == [
        "a.tif",
        "b.tif",
    ]
    assert read("dna\n5\n6\n").fields["sample"].tolist() == ["cells"]


def test_plates_keep_their_names_and_their_own_wells(read):
    assert read("plate,well,dna\n007,A1,5\n7,A1,5\n").fields["sample"].tolist() == ["007 A01", "7 A01"]


def test_two_cell_lines_in_a_well_are_counted_apart_but_two_spellings_are_not(read):
    table = read("well,cell_line,dna\nA1,RPE,5\nA1,HeLa,5\nA1,rpe,5\n")
    assert table.cells["field"].tolist() == ["A01 RPE", "A01 HeLa", "A01 RPE"]


@pytest.mark.parametrize(
    ("text", "channels", "error", "message"),
    [
        ("well,blue\nA1,5\n", {}, InputError, "--channel dna=COLUMN"),
        ("well,blue\nA1,5\n", {"dna": "bleu"}, SettingsError, "Did you mean blue"),
        ("dapi_sum,hoechst_sum\n1,2\n", {}, SettingsError, "Several columns"),
        ("well,dna\nA1,5\nA1,about 6\n", {}, InputError, "cell 2: 'about 6' in the column dna"),
        ('well,dna\nA1,"1,250"\n', {}, InputError, "could be 1250 or 1.25"),
        ("well,dna,edu\nA1,5,6\nA1,5,6\nA1,5", {}, InputError, "row 4 has 2 values under 3"),
        ("well,dna\nA1,5,5\nA1,6,5\n", {}, InputError, "3 values under 2"),
        ("well,dna\n1000,5\n", {}, InputError, "1E3"),
        ("well,dna\n", {}, InputError, "no cells"),
        ("1,2\n3,4\n", {}, InputError, "no row of column names"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_cause(read, text, channels, error, message):
    with pytest.raises(error, match=message):
        read(text, **channels)


def test_a_packed_table_is_refused_when_cut_short_or_past_the_limit(tmp_path, monkeypatch):
    packed = gzip.compress(b"well,dna\n" + b"A1,5\n" * 500_000)
    path = tmp_path / "cells.csv.gz"
    path.write_bytes(packed[:-20])
    with pytest.raises(InputError, match="cannot be read"):
        read_cell_table(path)
    path.write_bytes(packed)
    monkeypatch.setattr(loading, "MAX_TABLE_BYTES", 1_000_000)
    with pytest.raises(InputError, match="more than the limit of 1 MB"):
        read_cell_table(path)


@pytest.mark.parametrize(
    ("name", "samples"),
    [
        ("hochegger_sirna", 16),
        ("hochegger_sirna_3plates", 18),
        ("dyedrop_edu_ph3", 5),
        ("dobrzynski_dapi_only", 8),
    ],
)
def test_real_tables_keep_every_row_in_order(shared, name, samples):
    path = shared / "data" / "tables" / f"{name}.csv.gz"
    table = read_cell_table(path)
    np.testing.assert_allclose(table.cells["dna_total"], pd.read_csv(path)["dna"], rtol=1e-12)
    assert len(lay_out(table.fields, carried=table.sheet).samples) == samples


def test_a_column_that_does_not_show_its_decimal_mark_goes_by_the_others(read):
    assert read('dna,area\n10.5,575\n20.5,"1,220"\n').cells["area_px"].tolist() == [575, 1220]
    with pytest.raises(InputError, match=r"'1\.220' in the column area could be 1\.22 or 1220"):
        read("dna;area\n10,5;575\n20,5;1.220\n")
