"""One repository of a run."""

import hashlib
import os
import re
from dataclasses import dataclass, field

from .address import without_secrets


@dataclass(frozen=True, slots=True)
class Repository:
    name: str
    # As the user gave it, or the folder in which it was found.
    source: str
    # What git fetches from and pushes to: a URL, or an absolute path. Never shown.
    url: str = field(repr=False)
    # Equal for all spellings of one repository.
    identity: str
    is_local: bool = False
    # `owner/name`, if it is on the run's GitHub server.
    full_name: str | None = None
    # Why it is not worked on.
    skipped: str | None = None
    failed: str | None = None

    @property
    def shown_url(self) -> str:
        return self.url if os.path.isabs(self.url) else without_secrets(self.url)

    @property
    def key(self) -> str:
        """A file name that is safe everywhere, and the same in every run."""
        digest = hashlib.sha256(self.identity.encode(errors="surrogateescape")).hexdigest()
        last = self.identity.replace("\\", "/").rpartition("/")[2].removesuffix(".git")
        readable = re.sub(r"[^A-Za-z0-9_]+", "-", last).strip("-")[:40]
        return f"{readable or 'repository'}-{digest[:10]}"
