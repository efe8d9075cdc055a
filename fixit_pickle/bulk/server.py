"""Which GitHub a run talks to."""

import ipaddress
import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from ..errors import Refusal
from .address import Address, without_secrets


@dataclass(frozen=True)
class Server:
    api_url: str
    # Scheme, host and port of its git repositories: the only place to which git sends the token.
    git_url: str

    @classmethod
    def at(cls, url: str) -> "Server":
        """Takes the address of the API, or that of the web site."""
        url = url.strip()
        shown = without_secrets(url)
        try:
            parts = urlsplit(url.rstrip("/"))
            host, _ = parts.hostname or "", parts.port
        except ValueError:
            raise Refusal(f"--github-url {shown} is not a URL") from None
        if parts.scheme not in ("http", "https") or not host or shown != url:
            raise Refusal(
                "--github-url takes a URL such as https://HOST/api/v3, "
                f"with no login or query; {shown!r} is not one"
            )
        if parts.scheme == "http" and not _is_loopback(host):
            raise Refusal(f"--github-url {shown} would send the token unencrypted; use https")
        origin = f"{parts.scheme}://{parts.netloc.lower()}"
        if parts.path or _is_loopback(host):
            return cls(origin + parts.path, origin)
        if host.startswith("api."):
            return cls(origin, origin.replace("://api.", "://", 1))
        if host == "github.com" or host.endswith(".ghe.com"):
            return cls(origin.replace("://", "://api.", 1), origin)
        return cls(f"{origin}/api/v3", origin)

    def full_name(self, address: Address) -> str | None:
        """`owner/name`, if the repository is on this server."""
        is_here = address.host == urlsplit(self.git_url).hostname
        return address.path if is_here and re.fullmatch(r"[\w.-]+/[\w.-]+", address.path) else None


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
