"""What is asked before an export."""

import sys
from contextlib import nullcontext
from types import ModuleType

import pytest

from tracersep.errors import InputError
from tracersep.scene import export


@pytest.mark.parametrize("agrees", [True, False])
def test_reportlab_is_offered_only_where_it_is_missing(monkeypatch, agrees):
    asked = []

    def pip_ensure(requirements, requester):
        asked.append(requirements)
        if not agrees:
            raise RuntimeError("User declined")

    packaging = ModuleType("slicer.packaging")
    packaging.pip_ensure = pip_ensure
    monkeypatch.setitem(sys.modules, "slicer.packaging", packaging)
    export.ensure_reportlab()
    assert not asked
    monkeypatch.setattr(export, "find_spec", lambda name: None)
    with nullcontext() if agrees else pytest.raises(InputError, match="reportlab"):
        export.ensure_reportlab()
    assert asked == ["reportlab>=4.4,<5"]


def test_earlier_results_are_replaced_only_with_consent(host, tmp_path):
    assert export.ask_export_folder() is None
    host.chosen_path = tmp_path
    (tmp_path / "result.json").touch()
    assert export.ask_export_folder() == tmp_path
    host.answer = None
    assert export.ask_export_folder() is None
    assert len(host.dialogs) == 2
