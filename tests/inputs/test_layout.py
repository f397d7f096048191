import pandas as pd
import pytest

from cyclometry.errors import InputError, SettingsError
from cyclometry.inputs.layout import lay_out


def wells(*names, plate=None):
    prefix = f"{plate} " if plate else ""
    return pd.DataFrame(
        [{"field": prefix + well, "sample": prefix + well, "plate": plate, "well": well} for well in names]
    )


def files(*paths):
    stems = [str(path).rsplit(".", 1)[0] for path in paths]
    return pd.DataFrame({"field": stems, "sample": stems, "files": [str(path) for path in paths]})


@pytest.fixture
def sheet(tmp_path):
    def write(text):
        (tmp_path / "map.csv").write_text(text, encoding="utf-8")
        return tmp_path / "map.csv"

    return write


def test_without_a_sheet_each_well_is_a_sample():
    fields = wells("A01", "A01", "B02").assign(field=["a", "b", "c"])
    layout = lay_out(fields)
    assert layout.sample_of == {"a": "A01", "b": "A01", "c": "B02"}
    assert list(layout.samples) == ["sample", "plate", "well", "control"]
    assert not layout.samples["control"].any()


def test_time_points_of_one_well_are_not_counted_together():
    layout = lay_out(wells("A01", "A01").assign(field=["a", "b"], time_point=[1, 2]))
    assert layout.samples["time_point"].tolist() == [1, 2]


def test_the_files_of_a_well_are_pooled(sheet):
    path = sheet("file,well,treatment\na.tif,c2,SCR\nB.TIF,C02,SCR\nc,C5,CDK4\n")
    assert lay_out(files("a.tif", "b.tif", "c.ome.tif"), path).sample_of == {
        "a": "C02",
        "b": "C02",
        "c.ome": "C05",
    }


def test_files_of_one_well_cannot_differ_in_treatment(sheet):
    with pytest.raises(InputError, match=r"Well C02 has two values for treatment"):
        lay_out(files("a.tif", "b.tif"), sheet("file,well,treatment\na.tif,C2,SCR\nb.tif,C2,CDK4\n"))


def test_one_position_of_one_animal_on_one_day_is_a_sample(sheet):
    path = sheet("file,mouse,position,day\na.tif,M1,1,0\nb.tif,M1,1,0\nc.tif,M1,1,3\nd.tif,M1,2,3\n")
    layout = lay_out(files("a.tif", "b.tif", "c.tif", "d.tif"), path)
    assert layout.sample_of["a"] == layout.sample_of["b"] == "M1 position 1 0 d"
    assert layout.samples["time"].tolist() == [0, 3, 3]


def test_a_sample_column_pools_files_but_not_different_conditions_or_wells(sheet):
    path = sheet("file,sample,dose\na.tif,x,1\nb.tif,x,1\nc.tif,y,1\nd.tif,y,2\n")
    names = lay_out(files("a.tif", "b.tif", "c.tif", "d.tif"), path).sample_of
    assert list(names.values()) == ["x", "x", "y dose 1", "y dose 2"]
    samples = lay_out(wells("A01", "A02"), sheet("well,sample\nA1,DMSO\nA2,DMSO\n")).samples
    assert samples["sample"].tolist() == ["DMSO A01", "DMSO A02"]


def test_folders_tell_files_of_one_name_apart(sheet):
    path = sheet("file,time\nday1\\p.tif,1\nday2/p.tif,2\n")
    assert lay_out(files("/x/day2/p.tif", "/x/day1/p.tif"), path).samples["time"].tolist() == [2, 1]
    with pytest.raises(InputError, match="two values for time"):
        lay_out(files("/x/day3/p.tif"), path)


def test_a_file_listed_in_one_folder_says_nothing_about_its_namesake_in_another(sheet):
    layout = lay_out(files("/x/a/p.tif", "/x/b/p.tif"), sheet("file,treatment\na/p.tif,taxol\n"))
    assert layout.samples["treatment"].fillna("").tolist() == ["taxol", ""]


def test_scenes_of_one_file_are_told_apart_by_field(sheet):
    fields = pd.DataFrame({"field": ["x s1", "x s2"], "sample": "x", "files": "x.lif"})
    layout = lay_out(fields, sheet("file,field,treatment\nx.lif,x s1,DMSO\nx.lif,x s2,taxol\n"))
    assert layout.sample_of == {"x s1": "x DMSO", "x s2": "x taxol"}


def test_plates_are_matched_by_the_start_of_their_names(sheet):
    fields = pd.concat([wells("A01", plate="Plate12__2024"), wells("A01", plate="Plate1__2024")])
    path = sheet("plate,well,treatment\nPlate 1,A1,one\nPlate 12,A1,twelve\n")
    assert lay_out(fields, path).samples["treatment"].tolist() == ["twelve", "one"]
    with pytest.raises(InputError, match="has the plates Plate 1, Plate 12"):
        lay_out(wells("A01", plate="other"), path)


def test_a_lone_plate_may_go_by_another_name_but_not_by_another_number(sheet):
    fields = wells("A01", plate="Plate1")
    assert lay_out(fields, sheet("barcode,well,gene\nBR77,A1,x\n")).samples["gene"].tolist() == ["x"]
    with pytest.raises(InputError, match="has the plates Plate 2"):
        lay_out(fields, sheet("plate,well,gene\nPlate 2,A1,x\n"))


def test_a_sheet_can_split_one_folder_into_plates(sheet):
    fields = files("a.tif", "b.tif").assign(plate="images", well="C02", sample="C02")
    layout = lay_out(fields, sheet("file,plate\na.tif,P1\nb.tif,P2\n"))
    assert layout.sample_of == {"a": "P1 C02", "b": "P2 C02"}


def test_a_sheet_without_plates_serves_every_plate(sheet):
    fields = pd.concat([wells("A01", plate="a"), wells("A01", plate="b")])
    assert lay_out(fields, sheet("well,gene\nA1,TP53\n")).samples["gene"].tolist() == ["TP53", "TP53"]


def test_wells_on_one_side_only_are_listed_and_kept(sheet):
    layout = lay_out(wells("A01", "B01"), sheet("well,gene\nA1,x\nC3,y\n"))
    assert layout.notes == [
        "In the sample sheet but not in the input: C03.",
        "In the input but not in the sample sheet: B01.",
    ]
    assert layout.samples["sample"].tolist() == ["A01", "B01"]
    with pytest.raises(InputError, match="Nothing in the sample sheet matches"):
        lay_out(wells("H12"), sheet("well,gene\nA1,x\n"))


@pytest.mark.parametrize(
    "marks", [("negative", "positive", ""), ("Neg. control", "POS", "no"), (-1, 1, 0), ("-", "+", "")]
)
def test_positive_controls_are_not_controls_for_anchoring(sheet, marks):
    path = sheet("well,control\nA1,{}\nA2,{}\nA3,{}\n".format(*marks))
    samples = lay_out(wells("A01", "A02", "A03"), path).samples
    assert samples["control"].tolist() == [True, False, False]
    assert samples["positive_control"].tolist() == [False, True, False]


def test_a_control_mark_of_unknown_meaning_is_asked_about(sheet):
    path = sheet("well,control\nA1,nocodazole\nA2,\n")
    with pytest.raises(InputError, match="--control control=nocodazole"):
        lay_out(wells("A01", "A02"), path)
    assert lay_out(wells("A01", "A02"), path, {"control": ["nocodazole"]}).samples["control"].tolist() == [
        True,
        False,
    ]


@pytest.mark.parametrize(
    ("control", "expected"),
    [
        ({"Drug": ["dmso"]}, [True, False, False]),
        ({"conc": ["0.0"]}, [True, True, False]),
        ({"well": ["a2", "A3"]}, [False, True, True]),
        ({"drug": ["taxol"], "dose": ["0"]}, [False, True, False]),
    ],
)
def test_controls_are_chosen_by_value(sheet, control, expected):
    path = sheet("Well,Drug,Conc\nA1,DMSO,0\nA2,taxol,0\nA3,taxol,1\n")
    assert lay_out(wells("A01", "A02", "A03"), path, control).samples["control"].tolist() == expected


def test_a_control_may_be_named_with_the_dose_in_its_name(sheet):
    path = sheet("well,treatment\nA1,taxol 10 nM\nA2,taxol 1 µM\n")
    samples = lay_out(wells("A01", "A02"), path, {"treatment": ["taxol 10 nM"]}).samples
    assert samples[["treatment", "control"]].to_numpy().tolist() == [["taxol", True], ["taxol", False]]


def test_a_control_that_matches_nothing_lists_the_values(sheet):
    path = sheet("well,treatment\nA1,DMSO\nA2,taxol\n")
    with pytest.raises(SettingsError, match=r"Did you mean DMSO\?\nThe values of treatment are DMSO, taxol"):
        lay_out(wells("A01", "A02"), path, {"treatment": ["DMS0"]})
    with pytest.raises(SettingsError, match="names the column gene"):
        lay_out(wells("A01"), path, {"gene": ["x"]})
    assert "No control" in lay_out(wells("A02"), path, {"treatment": ["DMSO"]}).notes[-1]


def test_a_column_of_the_sheet_cannot_pass_for_a_result(sheet):
    assert "cells" not in lay_out(wells("A01"), sheet("well,cells\nA1,HeLa\n")).samples


def test_the_sheets_of_real_experiments(shared):
    folder = shared / "data" / "rpe1-edu"
    samples = lay_out(files(*sorted((folder / "images").iterdir())), folder / "samples.csv").samples
    assert samples[["sample", "treatment"]].to_numpy().tolist() == [["C02", "SCR"], ["C05", "CDK4"]]
    folder = shared / "data" / "bbbc013-plate"
    layout = lay_out(files(*(folder / "images").iterdir()), folder / "platemap.csv", {"role": ["negative"]})
    assert (len(layout.samples), layout.samples["control"].sum(), layout.notes) == (48, 8, [])


def test_a_column_that_calls_wells_negative_marks_the_controls(sheet):
    path = sheet("well,role\nA1,negative\nA2,positive control\nA3,series\n")
    samples = lay_out(wells("A01", "A02", "A03"), path).samples
    assert samples["control"].tolist() == [True, False, False]
    assert samples["positive_control"].tolist() == [False, True, False]


@pytest.mark.parametrize("header", ["File", "Folder"])
def test_a_row_that_names_a_folder_makes_its_files_one_sample(sheet, header):
    fields = files("/x/Exp 1/ctrl/a.tif", "/x/Exp 1/ctrl/b.tif", "/x/Exp 1/noc/a.tif", "/x/Exp 2/noc/a.tif")
    layout = lay_out(fields, sheet(f"{header},treatment\nexp 1\\ctrl\\,DMSO\nnoc,nocodazole\n"))
    assert list(layout.sample_of.values()) == ["Exp 1/ctrl", "Exp 1/ctrl", "Exp 1/noc", "Exp 2/noc"]
    assert layout.samples["treatment"].tolist() == ["DMSO", "nocodazole", "nocodazole"]
