"""The ways in which a module can get to a worker."""

from enum import Enum


class Transport(Enum):
    IMPORT = "The worker imports the module again."
    COPY = "The worker gets a copy of the settings that the module holds when it is pickled."
    COPY_DATA = "The worker gets a copy of the module's data, as it is when it is pickled."
    IMPORT_AND_COPY = (
        "The worker imports the module again, and gives it the values that it held when pickled."
    )
