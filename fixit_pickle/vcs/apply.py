"""Put a plan on a review branch, and switch to it."""

from dataclasses import dataclass

from git import Git, GitCommandError

from ..engine.plan import Plan
from ..errors import Refusal
from .commits import build_commits

DEFAULT_BRANCH = "fixit-pickle/rewrites"


@dataclass(frozen=True)
class Applied:
    branch: str
    base: str


def apply_plan(plan: Plan, branch: str = DEFAULT_BRANCH) -> Applied:
    try:
        git = Git(plan.root)
        prefix = git.rev_parse("--show-prefix")
        git = Git(git.rev_parse("--show-toplevel"))
        base = git.rev_parse("HEAD")
        if git.status("--porcelain", "--", *(prefix + path for path in plan.after)):
            raise Refusal("a file to be rewritten has uncommitted edits; commit them first")
        tip = build_commits(git, plan.commits, base, prefix)
        git.update_ref(f"refs/heads/{branch}", tip, "")
        git.checkout(branch)
    except GitCommandError as error:
        raise Refusal(str(error.stderr).strip()) from error
    return Applied(branch, base)
