"""The token. It travels only in the environment and in headers, and only to its own server."""

import os
import re

from .address import HIDDEN, without_secrets

_VARIABLES = ("GITHUB_TOKEN", "GH_TOKEN")
FOR_GIT = "FIXIT_PICKLE_TOKEN"
# Anything shorter is a placeholder, and masking it would garble names and URLs.
_SHORTEST_TOKEN = 8
# In git's quotes, a URL may hold spaces.
_URL = re.compile(r"(?<=')[\w+.-]+://.*?(?='(?::?\s|$))|\b[\w+.-]{1,20}://\S+")


def token() -> str | None:
    return next(filter(None, (os.environ.get(name, "").strip() for name in _VARIABLES)), None)


def git_settings(server: str) -> list[str]:
    """Arguments that make git read the token from FOR_GIT when `server` asks for one."""
    if not token():
        return []
    key = f"credential.{server}.helper"
    answer = f'echo username=x-access-token; echo "password=${FOR_GIT}"'
    # The empty value turns the user's own helpers off, which would save the token.
    return ["-c", f"{key}=", "-c", f'{key}=!f() {{ test "$1" = get || return 0; {answer}; }}; f']


def scrubbed(text: str) -> str:
    """A message without the token, and without the secrets of any URL in it."""
    for name in _VARIABLES:
        if len(secret := os.environ.get(name, "").strip()) >= _SHORTEST_TOKEN:
            text = text.replace(secret, HIDDEN)
    return _URL.sub(lambda url: without_secrets(url[0]), text)
