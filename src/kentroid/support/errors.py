"""The error raised for anything the user can put right."""


class InputError(ValueError):
    """Its message names the cause and the place, and can be shown as it is."""
