"""Git URLs: telling them from paths, and telling when two name one repository."""

import re
from typing import NamedTuple
from urllib.parse import urlsplit

_DEFAULT_PORTS = {"http": 80, "https": 443, "ssh": 22, "git": 9418}
_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://")
# git@host:path. One letter before the colon is a Windows drive.
_SCP = re.compile(r"(?:\w[\w.-]*@)?(\w[\w.-]+|\[[\da-fA-F:]+\]):(?!:)(.+)")
_CREDENTIALS = re.compile(r"(https?://)[^/\s]*@|(\w://[^/:@\s]*):[^/\s]*(?=@)", re.IGNORECASE)


class Address(NamedTuple):
    host: str
    # None for the protocol's usual one.
    port: int | None
    # Without slashes at its ends, and without `.git`.
    path: str


def is_url(text: str) -> bool:
    return bool(_SCHEME.match(text) or _SCP.fullmatch(text))


def without_credentials(text: str) -> str:
    """Over HTTP the user name goes too, since that is where people put a token."""
    return _CREDENTIALS.sub(lambda match: match[1] or match[2], text)


def address_of(url: str) -> Address:
    """Raises ValueError, with the reason, for a URL that git should not be given."""
    if not url.isprintable() or len(url.split()) > 1:
        raise ValueError("holds a space or a control character; write one repository on each line")
    if not _SCHEME.match(url) and (match := _SCP.fullmatch(url)):
        host, port, path = match[1].strip("[]").lower(), None, match[2]
    else:
        try:
            parts = urlsplit(url)
            host, port, path = parts.hostname or "", parts.port, parts.path
        except ValueError:
            raise ValueError("is not a valid one") from None
        if parts.scheme not in _DEFAULT_PORTS:
            raise ValueError("is not an https, http, ssh, git or file URL")
        port = None if port == _DEFAULT_PORTS[parts.scheme] else port
    path = path.strip("/").removesuffix(".git").strip("/")
    if not host or not path or host.startswith("-") or path.startswith("-"):
        raise ValueError("does not name a host and a repository")
    return Address(host, port, path)
