"""PySide6 objects as PythonQt would show them. Module code is handed nothing else."""

import enum
import inspect
import sys
from functools import partial

import shiboken6
from PySide6 import QtCore, QtGui, QtWidgets

from . import api

# Qt's value classes have no properties, so the index leaves them out. These members are the same in Qt 5.15.
VALUE_CLASSES = {
    "QColor": [],
    "QKeySequence": [],
    "QSize": ["height", "width"],
    "QSizePolicy": ["setHorizontalStretch"],
    "QTableWidgetItem": ["checkState", "row", "setCheckState", "setText", "setToolTip", "text"],
    "QWidgetItem": [],
}
CONVERTERS = {"int": int, "double": float, "bool": bool, "QString": str, "QStringList": list}


class QtEnum(int):
    """An enum value: a bare int under PythonQt. It remembers its type because PySide wants that back."""

    def __new__(cls, value, kind):
        self = super().__new__(cls, value)
        self._kind = kind
        return self

    def __or__(self, other):
        return QtEnum(int(self) | other, self._kind)

    def __and__(self, other):
        return QtEnum(int(self) & other, self._kind)


def wrap(value):
    if type(value).__name__ == "QOverrideCursorGuard":  # PySide's own addition to setOverrideCursor
        return None
    if isinstance(value, enum.Enum):
        return QtEnum(value.value, type(value))
    if isinstance(value, list | tuple):
        return tuple(map(wrap, value))
    return Proxy(value) if isinstance(value, shiboken6.Shiboken.Object) else value


def unwrap(value):
    """The PySide object behind a proxy. Tests use it to do what only a user could."""
    if isinstance(value, QtEnum):
        return value._kind(int(value))
    if isinstance(value, list | tuple):
        return [unwrap(item) for item in value]
    return value._target if isinstance(value, Proxy | ClassProxy) else value


def desktop_name(cls):
    """The nearest class that the index knows. A fake bears the name of the class that it stands for."""
    for base in cls.__mro__:
        if base.__name__ in api.CLASSES or base.__name__ in VALUE_CLASSES:
            return base.__name__
    raise NotImplementedError(f"The test host does not know {cls.__name__}")


def is_faked(cls, name):
    return any(name in vars(base) for base in cls.__mro__ if not base.__module__.startswith(("PySide6", "Shiboken")))


def method(target, kind, name):
    """A method of an object or a class, if desktop Slicer has it."""
    signatures = [signature for signature in api.members(kind, "methods") if signature.startswith(name + "(")]
    unchecked = name in api.members(kind, "wrapper_methods") or name in VALUE_CLASSES.get(kind, ())
    if not signatures and not unchecked:
        raise AttributeError(f"{kind} has no attribute named '{name}' in desktop Slicer")
    if not hasattr(target, name):
        raise NotImplementedError(f"The test host's {kind} lacks {name}")

    def call(*arguments):
        if not unchecked and len(arguments) not in [len(api.argument_types(each)) for each in signatures]:
            raise ValueError(f"Called {kind}.{name} with wrong number of arguments: {signatures}")
        return wrap(getattr(target, name)(*unwrap(arguments)))

    return call


def accepted_arguments(function):
    """How many of a signal's arguments PythonQt passes on; None for all."""
    if not inspect.isfunction(function) and not inspect.ismethod(function):
        return None
    kinds = [parameter.kind for parameter in inspect.signature(function).parameters.values()]
    return None if inspect.Parameter.VAR_POSITIONAL in kinds else kinds.count(inspect.Parameter.POSITIONAL_OR_KEYWORD)


def connect(target, kind, signature, function):
    if signature not in api.members(kind, "signals"):
        raise ValueError(f"{kind} has no signal {signature}: PythonQt would print that and leave the control dead")
    types = api.argument_types(signature)

    def deliver(*arguments):
        arguments = [CONVERTERS.get(kind, wrap)(value) for kind, value in zip(types, arguments, strict=False)]
        try:
            function(*arguments[: accepted_arguments(function)])
        except Exception:
            sys.excepthook(*sys.exc_info())

    # PySide chooses among a signal's overloads by the number of arguments that the slot takes.
    slots = [lambda: deliver(), lambda a: deliver(a), lambda a, b: deliver(a, b)]
    getattr(target, signature.partition("(")[0]).connect(slots[len(types)] if len(types) < len(slots) else deliver)
    return True


class Proxy:
    """An object that shows only the members that it has in desktop Slicer."""

    def __init__(self, target):
        vars(self).update(_target=target, _kind=desktop_name(type(target)))

    def __getattr__(self, name):
        target, kind = self._target, self._kind
        if name in api.properties(kind):
            name = self._property(name)
            return wrap(getattr(target, name) if is_faked(type(target), name) else target.property(name))
        if name == "className":
            return lambda: kind
        if name == "inherits":
            return lambda base: base in api.lineage(kind)
        if name == "connect":
            return partial(connect, target, kind)
        return method(target, kind, name)

    def __setattr__(self, name, value):
        kind, access = api.properties(self._kind).get(name, (None, ""))
        if access != "rw":
            raise AttributeError(f"{self._kind} has no writable property '{name}' in desktop Slicer")
        is_text = isinstance(value, str)
        if value is None or is_text != (kind == "QString") or (kind == "int" and isinstance(value, float)):
            raise TypeError(f"PythonQt would silently mangle {value!r} into the {kind} {self._kind}.{name}")
        name, value = self._property(name), CONVERTERS.get(kind, unwrap)(value)
        if is_faked(type(self._target), name):
            setattr(self._target, name, value)
        elif not self._target.setProperty(name, value):
            raise TypeError(f"{value!r} is no {kind}, as {self._kind}.{name} must be")

    def _property(self, name):
        name = "objectName" if name == "name" else name
        if not is_faked(type(self._target), name) and self._target.metaObject().indexOfProperty(name) < 0:
            raise NotImplementedError(f"The test host's {self._kind} lacks {name}")
        return name

    def __eq__(self, other):
        return self._target is unwrap(other)

    def __hash__(self):
        return id(self._target)


class ClassProxy:
    """A class: its constructor, constants and static methods."""

    def __init__(self, target):
        self._target = target

    def __call__(self, *arguments):
        return wrap(self._target(*unwrap(arguments)))

    def __getattr__(self, name):
        if self._target.__name__ in ("Qt", "QSizePolicy"):
            if not isinstance(getattr(self._target, name), enum.Enum):
                raise AttributeError(f"Qt.{name} is no constant: PythonQt has no scoped enums")
        elif name not in api.constants(desktop_name(self._target)):
            return method(self._target, desktop_name(self._target), name)
        return wrap(getattr(self._target, name))


def qt_classes():
    """The contents of the `qt` module."""
    names = ["Qt", *VALUE_CLASSES, *(name for name, entry in api.CLASSES.items() if entry.get("namespace") == "qt")]
    modules = (QtCore, QtGui, QtWidgets)
    return {name: ClassProxy(getattr(module, name)) for name in names for module in modules if hasattr(module, name)}
