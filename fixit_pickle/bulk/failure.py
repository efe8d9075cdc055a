"""The error that costs one repository, where a `Refusal` stops the whole run."""


class Failure(Exception):
    """Its message goes into the report."""
