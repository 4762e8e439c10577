"""The one error that a user is expected to see."""

import re

_PRIVATE = re.compile("\x02([^\x1f]*)\x1f([^\x03]*)\x03")
_NO_MARKS = dict.fromkeys(b"\x02\x1f\x03")


def private(text: object, instead: str = "...") -> str:
    """Mark a part of an error's message that may name the patient: a path, a segment's name, a cell of a table.

    >>> error = InputError(f"There is no contour {private('Smith GTV', 'of that name')}.")
    >>> str(error), error.anonymous
    ('There is no contour Smith GTV.', 'There is no contour of that name.')
    """
    return f"\x02{str(text).translate(_NO_MARKS)}\x1f{instead}\x03"


class InputError(ValueError):
    """Input that cannot be analysed. The message names the cause and the remedy, and never the header's patient.

    Attributes
    ----------
    anonymous
        The message without its `private` parts.
    marked
        The message with those parts still marked, for quoting in another error.
    """

    def __init__(self, message: str = "") -> None:
        super().__init__(_PRIVATE.sub(r"\1", message))
        self.marked, self.anonymous = message, _PRIVATE.sub(r"\2", message)
