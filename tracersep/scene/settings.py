"""A module's settings, kept in the scene so that a saved scene reopens with them."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from tracersep.errors import InputError
from tracersep.source import Patient, Source

FORMAT = 1
STUDY = "study"
"""The node reference that holds the study being analysed."""


class Settings:
    """Named JSON values and node references in a plain parameter node.

    Parameters
    ----------
    parameter_node
        Returns the module's parameter node: a Logic's `getParameterNode`.
    defaults
        Settings of the method, which hold for every study.
    study_defaults
        Values that describe one study, such as a weight or a view. They are kept on the node that the reference
        `STUDY` points to, so they cannot carry over to another.
    """

    def __init__(
        self, parameter_node: Callable[[], Any], defaults: Mapping[str, Any], study_defaults: Mapping[str, Any]
    ) -> None:
        self.parameter_node = parameter_node
        self.defaults = defaults
        self.study_defaults = study_defaults

    def __getitem__(self, name: str) -> Any:
        if name in self.study_defaults:
            return stored(self.node(STUDY), name, self.study_defaults[name])
        text = self.parameter_node().GetParameter(name)
        return json.loads(text) if text else self.defaults[name]

    def __setitem__(self, name: str, value: Any) -> None:
        if value == self[name]:
            return
        if name in self.defaults:
            self.parameter_node().SetParameter(name, json.dumps(value))
        elif self.node(STUDY) is None:
            raise InputError("This value belongs to a study. Choose the study first.")
        else:
            store(self.node(STUDY), name, value)
            self.parameter_node().Modified()

    def node(self, role: str) -> Any:
        """Return the node chosen for this role, or None."""
        return self.parameter_node().GetNodeReference(role)

    def set_node(self, role: str, node: Any) -> None:
        self.parameter_node().SetNodeReferenceID(role, node.GetID() if node else None)


def store(node: Any, name: str, value: Any) -> None:
    """Keep a JSON value on any node."""
    node.SetAttribute("TracerSep.format", str(FORMAT))
    node.SetAttribute(f"TracerSep.{name}", json.dumps(value))


def stored(node: Any, name: str, default: Any = None) -> Any:
    """Return what `store` kept on a node; the default where there is no such value, or no node."""
    text = node.GetAttribute(f"TracerSep.{name}") if node else None
    if not text:
        return default
    if node.GetAttribute("TracerSep.format") != str(FORMAT):
        raise InputError("This scene was saved by a newer TracerSep. Update the extension.")
    return json.loads(text)


def restored_source(values: Mapping[str, Any]) -> Source:
    """Return a `Source` from its fields as JSON values. It cites its DICOM files only if they are all still there."""
    files = tuple(map(Path, values["dicom_files"]))
    return Source(
        Path(values["path"]) if values["path"] else None,
        Patient(**values["patient"]) if values["patient"] else None,
        files if all(file.is_file() for file in files) else (),
        values["details"],
        tuple(values["warnings"]),
    )
