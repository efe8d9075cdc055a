"""Git URLs: telling them from paths, taking their secrets out, and comparing them."""

import re
from typing import NamedTuple
from urllib.parse import urlsplit

HIDDEN = "***"
_DEFAULT_PORTS = {"http": 80, "https": 443, "ssh": 22, "git": 9418}
_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://")
# git@host:path. One letter before the colon is a Windows drive, and // before the @ a mistyped URL.
_SCP = re.compile(r"(?:(?:(?!//).)*@)?(\w[\w.-]+|\[[\da-fA-F:]+\]):(?!:)(.+)")
# The login reaches to the last @, since a password may hold any character.
_PARTS = re.compile(rf"({_SCHEME.pattern})?(.*@)?(.*?)((?:[?#]|[;&][\w-]+=).*)?", re.DOTALL)
_HOST = re.compile(r"(\[[\da-fA-F:.]+\]|[\w.-]*)(:\d+)?(/|\W*$)")
_SURELY_A_LOGIN = re.compile(r"[^/\\?#]*|[^/\\?#@:]*:(?!//|\d+[/?#])(?!.*(://|[?#&;][\w-]+=)).*")


class Address(NamedTuple):
    host: str
    # None for the protocol's usual one.
    port: int | None
    # Without slashes at its ends, and without `.git`.
    path: str


def is_url(text: str) -> bool:
    return bool(_SCHEME.match(text) or _SCP.fullmatch(text))


def is_lone_url(text: str) -> bool:
    """Stricter than git, to which a row of cells, or a time such as 12:30, is a URL too."""
    has_marks = re.search(r"[@/]|\.git$", text)
    return bool(is_url(text) and has_marks and not re.search("[,;|]", _after_password(text)))


def _after_password(url: str) -> str:
    return url.rpartition("@")[2] if _SCHEME.match(url) else url


def _parts(text: str) -> tuple[str, ...]:
    """Scheme, login, host and path, query."""
    return _PARTS.fullmatch(text).groups("")  # type: ignore[union-attr]


def without_secrets(text: str) -> str:
    """A URL, however mistyped, without login and query. What may be part of either is hidden."""
    scheme, login, rest, _ = _parts(text)
    is_login = _SURELY_A_LOGIN.fullmatch(login)
    if (scheme and not _HOST.match(rest)) or (not is_login and re.search("[?#&;]", login)):
        return scheme + HIDDEN
    if login and not (is_login and is_url(scheme + rest)):
        return f"{scheme}{HIDDEN}@{rest}"
    # Any other user name may be a token.
    return scheme + ("git@" if ssh_user(text) == "git@" else "") + rest


def ssh_user(url: str) -> str:
    """`user@`, or nothing: the one part of a login that git needs."""
    scheme, login, _, _ = _parts(url)
    user = re.fullmatch(r"(\w[\w.@+-]*)(:.*)?@", login)
    return f"{user[1]}@" if user and scheme.lower() in ("", "ssh://") else ""


def for_git(url: str) -> str:
    scheme, _, rest, _ = _parts(url)
    return scheme.lower() + ssh_user(url) + rest


def address_of(typed: str) -> Address:
    """Raises ValueError, with the reason, for a URL that git should not be given."""
    url = without_secrets(typed)
    if not url.isprintable() or len(_after_password(typed).split()) > 1:
        raise ValueError("holds a space or a control character; write one repository on each line")
    if HIDDEN in url:
        raise ValueError("is not a valid one; take out any credentials, and write an @ as %40")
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
