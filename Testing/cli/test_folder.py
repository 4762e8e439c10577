import errno
import subprocess
import sys
from pathlib import Path

import pytest

from Testing.cli.conftest import TUMOUR_RAS
from tracersep.errors import InputError
from tracersep.io.results.folder import is_whole, staged
from tracersep.io.results.output import OutputOptions, output
from tracersep.source import Source


def write(folder, text, names=("labels.nii.gz", "report.pdf"), overwrite=False):
    with staged(folder, overwrite=overwrite) as staging:
        for name in [*names, "result.json"]:
            staging.file(name).write_text(text)
    return staging


def contents(folder):
    return {path.name: path.read_text() for path in folder.glob("[!.]*")}


def test_a_new_folder_appears_only_when_the_writing_ends(tmp_path):
    with staged(tmp_path / "a" / "b", overwrite=False) as staging:
        staging.file("result.json").write_text("1")
        assert not (tmp_path / "a").exists()
    assert contents(tmp_path / "a" / "b") == {"result.json": "1"}
    assert [path.name for path in tmp_path.iterdir()] == ["a"]


def test_an_unrelated_folder_keeps_its_files_even_under_our_names(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    (tmp_path / "report.pdf").write_text("mine")
    staging = write(tmp_path, "1")
    assert contents(tmp_path) == {
        "notes.txt": "mine",
        "report.pdf": "mine",
        "report.new.pdf": "1",
        "labels.nii.gz": "1",
        "result.json": "1",
    }
    assert "report.new.pdf" in staging.notes[0]


def test_earlier_results_stay_without_overwrite(tmp_path):
    write(tmp_path, "1")
    with pytest.raises(InputError, match="--overwrite"):
        write(tmp_path, "2")
    assert set(contents(tmp_path).values()) == {"1"}


def test_overwrite_leaves_no_file_of_the_earlier_result(tmp_path):
    write(tmp_path, "1")
    write(tmp_path, "2", names=["labels.nii.gz"], overwrite=True)
    assert contents(tmp_path) == {"labels.nii.gz": "2", "result.json": "2"}


def test_overwrite_spares_edited_and_added_files_every_time(tmp_path):
    write(tmp_path, "1")
    for name in ["labels.nii.gz", "result.json", "notes.txt"]:
        (tmp_path / name).write_text("mine")
    write(tmp_path, "2", overwrite=True)
    write(tmp_path, "3", overwrite=True)
    assert contents(tmp_path) == {
        "labels.nii.gz": "mine",
        "result.edited.json": "mine",
        "notes.txt": "mine",
        "labels.new.nii.gz": "3",
        "report.pdf": "3",
        "result.json": "3",
    }


@pytest.mark.parametrize("failing_move", range(8))
def test_a_move_that_fails_puts_the_earlier_result_back(tmp_path, monkeypatch, failing_move):
    write(tmp_path, "1")
    before, moves, move = sorted(tmp_path.iterdir()), iter(range(99)), Path.replace

    def move_or_fail(origin, destination):
        assert not (tmp_path / "result.json").exists() or is_whole(tmp_path)
        if next(moves) == failing_move:
            raise OSError(errno.ENOSPC, "No space left on device")
        return move(origin, destination)

    monkeypatch.setattr(Path, "replace", move_or_fail)
    with pytest.raises(OSError, match="No space"):
        write(tmp_path, "2", overwrite=True)
    assert sorted(tmp_path.iterdir()) == before
    assert set(contents(tmp_path).values()) == {"1"}


def test_a_kill_leaves_no_result_and_the_next_run_clears_up(tmp_path):
    script = (
        "import os, sys; from tracersep.io.results.folder import staged\n"
        "with staged(sys.argv[1], overwrite=False) as s: s.file('result.json').write_text('1'); os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", script, tmp_path / "out"]).returncode == 9
    assert not (tmp_path / "out").exists()
    write(tmp_path / "out", "2")
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_a_file_is_refused_as_the_folder(tmp_path):
    (tmp_path / "taken").write_text("mine")
    with pytest.raises(InputError, match="is a file"):
        write(tmp_path / "taken" / "out", "1")


def test_a_run_never_replaces_its_own_input(tracersep, case, tmp_path):
    scan, out = case / "pet.nii.gz", tmp_path / "out"
    tracersep("pet", scan, "--point", *TUMOUR_RAS, "--out", out, "--no-report")
    run = tracersep("measure", scan, out / "labels.nii.gz", "--out", out, "--overwrite", status=2)
    assert "would replace" in run.err
    assert is_whole(out)
    assert (out / "labels.nii.gz").exists()


def test_cancelling_at_any_report_of_progress_leaves_nothing(tmp_path):
    def write_result(cancel_at):
        def progress(fraction):
            if fraction >= cancel_at:
                raise KeyboardInterrupt

        with output(tmp_path / "out", "pet", Source(), OutputOptions(), progress) as out:
            for name in ("a", "b"):
                out.file(name).touch()

    for cancel_at in (0, 0.1, 1):
        with pytest.raises(KeyboardInterrupt):
            write_result(cancel_at)
        assert not list(tmp_path.iterdir())
