"""The part of desktop Slicer 5.12's Python interface that the modules use. `meta` in api.json explains the format.

To add classes from a full index in that format: python -m Testing.host.api FULL_INDEX.json CLASS...
"""

import json
import sys
from functools import cache
from pathlib import Path

PATH = Path(__file__).with_name("api.json")
INDEX = json.loads(PATH.read_text())
CLASSES = INDEX["classes"]


def lineage(name, classes=CLASSES):
    """The class and its bases, nearest first."""
    if name in classes:
        yield name
        for base in classes[name].get("bases", ()):
            yield from lineage(base, classes)


@cache
def properties(name):
    """{property: (type, "r" or "rw")}, inherited ones included."""
    return {key: value for base in [*lineage(name)][::-1] for key, value in CLASSES[base].get("properties", {}).items()}


@cache
def members(name, kind):
    """The "methods", "signals" or "wrapper_methods" of a class, inherited ones included."""
    return [member for base in lineage(name) for member in CLASSES[base].get(kind, ())]


def constants(name):
    return {value for base in lineage(name) for values in CLASSES[base].get("enums", {}).values() for value in values}


def argument_types(signature):
    return [kind for kind in signature[signature.index("(") + 1 : signature.rindex(")")].split(",") if kind]


def add_classes(full_index, names):
    full = json.loads(Path(full_index).read_text())
    wanted = sorted({base for name in [*CLASSES, *names] for base in lineage(name, full["classes"])})
    if unknown := set(names) - set(wanted):
        sys.exit(f"Desktop Slicer has no {unknown}")
    util = full["python"]["slicer.util"]
    util_names = [*util["functions"], *util["classes"], *util["names"]]
    classes = ",\n".join(f"{json.dumps(name)}: {json.dumps(full['classes'][name])}" for name in wanted)
    head = f'"meta": {json.dumps(full["meta"])},\n"slicer.util": {json.dumps(util_names)}'
    PATH.write_text(f'{{{head},\n"classes": {{\n{classes}\n}}}}\n')


if __name__ == "__main__":
    add_classes(sys.argv[1], sys.argv[2:])
