import pytest

from tracersep.cli import terminal


@pytest.fixture(autouse=True)
def slow_work(monkeypatch):
    monkeypatch.setattr(terminal, "QUIET_S", 0)


def work():
    with terminal.progress_bar("Reading") as progress:
        progress(0.5)
    with terminal.counter("Cases", 500) as count:
        for _ in range(500):
            count()


def test_a_log_gets_a_few_whole_lines_and_no_bar(capsys):
    work()
    assert capsys.readouterr().err.splitlines() == [f"Cases: {done} of 500" for done in range(25, 501, 25)]


def test_a_terminal_gets_one_line_that_is_wiped_at_the_end(capsys, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    work()
    shown = capsys.readouterr().err
    assert "\n" not in shown
    states = [state.strip() for state in shown.split("\r")]
    assert {"Reading: 50%", "Cases: 0 of 500", "Cases: 500 of 500"} < set(states)
    assert states[-2:] == ["", ""]


def test_a_table_has_its_words_to_the_left_and_its_numbers_to_the_right(capsys):
    terminal.print_table(["Site", "Tag", "mL"], [["left lung", "-", "120.5"], ["neck", "node", "-"]])
    assert capsys.readouterr().out.splitlines() == [
        "  Site       Tag      mL",
        "  left lung  -     120.5",
        "  neck       node      -",
    ]
