"""What a user can configure."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Settings:
    select: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    import_roots: tuple[str, ...] = ()
    workers_variable: str = "DATALOADER_NUM_WORKERS"
    # Dotted name of a library callable -> positions or keywords of the arguments that it pickles.
    boundaries: Mapping[str, tuple[int | str, ...]] = field(default_factory=dict)
    # Dotted names of library callables whose result cannot be pickled.
    handles: tuple[str, ...] = ()
    trust_checkpoints: bool = False
