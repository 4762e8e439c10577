"""The one error that a user is expected to see."""


class InputError(ValueError):
    """Input that cannot be analysed. The message names the cause and the remedy, and never the patient."""
