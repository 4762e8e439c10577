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


def test_a_terminal_gets_bars(capsys, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    work()
    shown = capsys.readouterr().err
    assert "Reading:  50%|" in shown
    assert "Cases: 100%|" in shown
