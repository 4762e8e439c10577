import pytest

from tracersep.io.privacy import identifies


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("王^小明", "王小明 GTV"),
        ("王小明", "GTV小明"),
        ("Wang^XiaoMing=王^小明", "王先生"),
        ("홍^길동", "길동GTV"),
        ("Li^Na", "Li Na GTV"),
        ("Li^Na", "GTV_LINA"),
        ("Li^Na", "NaLi2"),
        ("Li^Na", "gtv1li"),
        ("Smith-Jones^Ann", "jones gtv"),
        ("Smith-Jones^Ann", "GTVSmith"),
        ("O'Brien^Pat", "OBRIEN"),
        ("Müller^Jörg", "Muller GTV"),
        ("Müller^Jörg", "GTV_JOERG"),
        ("Mueller^Eva", "Mu\N{COMBINING DIAERESIS}ller"),
        ("Sørensen^Bo", "Sorensen"),
        ("Weiß^Eva", "GTV WEISS"),
        ("Nguyễn^Đức", "duc ptv"),
        ("Иванов^Пётр", "опухоль иванова"),
        ("LUNG1-001", "lung1_001 tumour"),
        ("", "GTV 03.02.1951"),
        ("", "mrn-8675309"),
    ],
)
def test_a_name_is_recognised_however_it_is_spelt(name, text):
    assert identifies(text, name, ["MRN8675309", "19510203"])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("Li^Na", "Liver"),
        ("Li^Na", "Adrenal"),
        ("Doe^Ian^L", "Median node L"),
        ("LUNG1-001", "Lung-Left"),
        ("王^小明", "左肺"),
        ("", "GTV 1"),
    ],
)
def test_ordinary_names_of_contours_are_kept(name, text):
    assert not identifies(text, name, ["", "1", "19510203"])
