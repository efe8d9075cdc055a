"""The one error that users are meant to see."""


class Refusal(Exception):
    """The tool will not go on, and has changed nothing. The message names the way out."""
