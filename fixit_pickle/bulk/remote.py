"""Everything that git says to a repository's remote."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ..source.git import GitError, git
from .address import ssh_user
from .credentials import FOR_GIT, git_settings, token
from .failure import Failure

_HEADS = "refs/heads/"


class Base(NamedTuple):
    # None if HEAD is detached.
    branch: str | None
    commit: str


@dataclass(frozen=True)
class Remote:
    url: str
    # The one server that is given the token.
    trusted: str

    def _git(self, clone: Path, *args: str) -> str:
        env = {FOR_GIT: token() or ""}
        try:
            return git(clone, *args, settings=git_settings(self.trusted), env=env)
        except GitError as error:
            # ssh names the user whom it turned away, and that may be a token.
            raise GitError(str(error).replace(ssh_user(self.url), "")) from None

    def base(self, clone: Path, review_branch: str) -> Base | None:
        """Its default branch, or None if it is empty."""
        listing = self._git(clone, "ls-remote", "--symref", "--", self.url, "HEAD", f"{_HEADS}*")
        commits, default = {}, None
        for line in filter(None, listing.split("\n")):
            value, _, ref = line.partition("\t")
            if not value.startswith("ref: "):
                commits[ref] = value
            elif ref == "HEAD":
                default = value.removeprefix(f"ref: {_HEADS}")
        if "HEAD" in commits:
            return Base(default, commits["HEAD"])
        # As after `git init --bare` named one branch, and the first push another.
        names = {ref.removeprefix(_HEADS) for ref in commits if ref.startswith(_HEADS)}
        names -= {review_branch}
        likely = names if len(names) == 1 else names & {"main", "master"}
        if len(likely) == 1:
            (name,) = likely
            return Base(name, commits[_HEADS + name])
        if names:
            raise Failure("it has no default branch: its HEAD names a branch that does not exist")
        return None

    def tip(self, clone: Path, branch: str) -> str | None:
        listing = self._git(clone, "ls-remote", "--", self.url, _HEADS + branch)
        pairs = (line.partition("\t") for line in listing.split("\n"))
        return next((commit for commit, _, ref in pairs if ref == _HEADS + branch), None)

    def fetch(self, clone: Path, branch: str | None, depth: int = 1) -> str:
        ref = _HEADS + branch if branch else "HEAD"
        options = ("-q", f"--depth={depth}", "--no-tags", "--no-recurse-submodules")
        self._git(clone, "fetch", *options, "--", self.url, ref)
        return (clone / ".git" / "FETCH_HEAD").read_bytes().split()[0].decode()

    def push(self, clone: Path, commit: str, branch: str, expected: str | None) -> None:
        """Fails unless the branch is still where it was seen, or still absent."""
        ref = _HEADS + branch
        lease = f"--force-with-lease={ref}:{expected or ''}"
        options = ("-q", "--no-follow-tags", "--recurse-submodules=no", lease)
        self._git(clone, "push", *options, "--", self.url, f"{commit}:{ref}")
