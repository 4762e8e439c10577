import pytest

from tracersep.cli.batch import COLUMNS
from tracersep.cli.cells import case_options
from tracersep.errors import InputError
from tracersep.io.cohort.case_list import folder_names, read_case_list


def settings_of(tmp_path, content):
    (tmp_path / "cases.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    cases = read_case_list(tmp_path / "cases.csv")
    options = {option.column: option for option in COLUMNS[cases.job]}
    return {row.id: case_options(cases, row, options, {}) for row in cases.rows}


@pytest.mark.parametrize(
    "content",
    [
        "id,scan,weight_kg,point,reference\n007,a/pet.nii,70.5,-1.5 2 3,\n",
        '\ufeffID,Scan,Weight (kg),Point,Reference\r\n007,a\\pet.nii,70.5,"-1.5, 2, 3",NA\r\n',
        "Our cohort;;\n\nCase ID;scan;weight_kg;point;\n007;a/pet.nii;70,5;-1,5 2 3;\n;;;;\n",
        "scan\tid\tpoint\tweight-kg\tnotes\r a/pet.nii \t007\t(\N{MINUS SIGN}1.5,2,3)\t70.50\tthin\r",
        "id,scan,weight_kg,point\n007,a/pet.nii,70.5 Kg,-1.5 2 3\n",
    ],
)
def test_a_list_reads_the_same_however_it_was_saved(tmp_path, content):
    expected = {"scan": str(tmp_path / "a" / "pet.nii"), "weight_kg": 70.5, "points": [[-1.5, 2, 3]]}
    assert settings_of(tmp_path, content) == {"007": expected}


def test_renal_columns_hold_options_switches_named_files_and_experts(tmp_path):
    header = "id,study,furosemide_s,no_motion_correction,transplant,roi,left_box,expert_1,expert_2"
    assert settings_of(
        tmp_path, f"{header}\nNA,s.dcm,-900,Yes,no,left-kidney=k.nrrd; heart=h.nrrd,1 2 3 4,28%-31%,4.8E+01"
    ) == {
        "NA": {
            "study": str(tmp_path / "s.dcm"),
            "furosemide_s": -900,
            "correct_motion": False,
            "transplant": False,
            "regions": {"left kidney": str(tmp_path / "k.nrrd"), "heart": str(tmp_path / "h.nrrd")},
            "left_box": [1, 2, 3, 4],
            "experts": {"expert_1": (28, 31), "expert_2": (48, 48)},
        }
    }


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no header"),
        ("name,file\n1,a", "no header"),
        ("id,scan\n", "no cases"),
        ("id,scan,study\n1,a,b", "one list for each job"),
        ("id,scan,Scan\n1,a,b", "two columns"),
        ("id,scan\n1,a\n1,b", "lines 2 and 3"),
        ("id,scan\n,a", "line 2, has no ID"),
        ("id,scan,weight_kg\n1,a,70,5", "more cells"),
        ('id,scan\n1,"a\n2,b', "quotation marks"),
        ("id,scan\nJosé,a".encode("cp1252"), "UTF-8"),
        ("id,scan\n1,", "Line 2.*'scan'"),
        ("id,scan,point\n1,a,1 2", "not 3 numbers"),
        ("id,scan,weight_kg\n1,a,inf", "'inf'.*a number"),
        ("id;study;furosemide_s\n1;a;1.200", "decimals or thousands"),
        ('id,study,furosemide_s\n1,a,"1,200"', "decimals or thousands"),
        ("id,study,expert\n1,a,0.48", "in percent"),
        ("id,study,expert\n1,a,48/52", "in percent"),
    ],
)
def test_a_doubtful_list_is_refused_with_its_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        settings_of(tmp_path, content)


def test_ids_become_folders_that_are_safe_and_distinct_on_every_system():
    ids = ["007", "7", "a", "A", "../up", "a/b", "a_b", "CON", "cohort.csv", "患者", "病人", "x" * 300]
    names = folder_names(ids)
    assert names[:3] == ["007", "7", "a"]
    assert len({name.lower() for name in names}) == len(ids)
    assert all(name.replace("-", "").replace("_", "").isalnum() and len(name) < 80 and name != "CON" for name in names)


@pytest.mark.parametrize(
    ("columns", "cells", "experts"),
    [
        ("expert_right", "28-31", {"expert_right": (69, 72)}),
        ("Expert 2 right kidney (%)", "70", {"expert_2_right_kidney": (30, 30)}),
        ("expert_left,expert_right", "30,70", {"expert_left": (30, 30)}),
        ("expert1_L,expert1_R,expert2_rechts", "30,70,60", {"expert1_l": (30, 30), "expert2_rechts": (40, 40)}),
        ("expert_wright,expert_name,expert_tmax,expert_years", "30,Wright,4,12", {"expert_wright": (30, 30)}),
    ],
)
def test_an_experts_column_is_read_as_its_name_says(tmp_path, columns, cells, experts):
    assert settings_of(tmp_path, f"id,study,{columns}\n1,a,{cells}")["1"]["experts"] == experts


@pytest.mark.parametrize("column", ["expert_r", "expert_left_right"])
def test_an_experts_column_of_doubtful_side_is_refused(tmp_path, column):
    with pytest.raises(InputError, match="either kidney"):
        settings_of(tmp_path, f"id,study,{column}\n1,a,30")
