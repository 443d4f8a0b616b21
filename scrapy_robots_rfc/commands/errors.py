"""The error with which an action ends early."""


class BadInput(Exception):
    """Ends the command with this message and exit code 2."""
