"""Which names the server answers to, and which web pages may call it.

A server on loopback with no key trusts whoever reaches it, and so does every page that its user's browser opens.
"""

import ipaddress
from fnmatch import fnmatchcase
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import Scope

from tts.settings import Settings
from tts.web.problems import Problem

CONTAINER_NAMES = ("host.docker.internal", "host.containers.internal")  # what a container calls this machine
PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto", "x-real-ip")


def refusal(scope: Scope, settings: Settings, on_loopback: bool) -> Problem | None:
    headers = Headers(scope=scope)
    host, port = _address(f"//{headers.get('host', 'localhost')}")
    # A page can forge a proxy's headers, but not the port that its browser connects to.
    proxied = any(name in headers for name in PROXY_HEADERS) and (port or 80) != (scope.get("server") or (0, 0))[1]

    if settings.allowed_hosts or (on_loopback and not settings.api_key and not proxied):
        listed = any(fnmatchcase(host, _address(f"//{each}")[0]) for each in settings.allowed_hosts)
        if not (listed or is_loopback(host) or _ip(host) or host in CONTAINER_NAMES):  # only a name can be rebound
            return Problem(403, f"The host {host!r:.80} is not served here. Add it to TTS_ALLOWED_HOSTS.", "bad_host")

    origin = headers.get("origin")
    has_password = bool(settings.api_key) and headers.get("authorization", "").lower().startswith("basic")
    if origin is None or _is_own(origin, host, headers, strictly=has_password):
        return None
    if settings.allowed_origins:
        allowed = any(fnmatchcase(origin, each.lower().rstrip("/")) for each in settings.allowed_origins)
    elif settings.api_key:  # the page must hold the key itself: a browser adds a remembered password unasked
        allowed = not has_password
    else:  # a container listens everywhere, but is reached as localhost
        allowed = not (on_loopback or (is_loopback(host) and not proxied))
    message = f"Pages from {origin!r:.80} may not call this server. Add that origin to TTS_ALLOWED_ORIGINS."
    return None if allowed else Problem(403, message, "bad_origin")


def is_loopback(host: str) -> bool:
    address = _ip(host.strip("[]"))
    return address.is_loopback if address else f".{host}".endswith(".localhost")


def _is_own(origin: str, host: str, headers: Headers, strictly: bool) -> bool:
    """Unless `strictly`, so is a page on another port, or on this machine."""
    hosts = headers.get("host", ""), headers.get("x-forwarded-host", "").split(",")[0]
    if headers.get("sec-fetch-site") == "same-origin" or origin.partition("://")[2] in filter(None, hosts):
        return True
    name, outer = _address(origin)[0], _address(f"//{hosts[1]}")[0]
    return not strictly and ((bool(name) and name in (host, outer)) or is_loopback(name))


def _address(url: str) -> tuple[str, int | None]:
    try:
        parts = urlsplit(url)
        return parts.hostname or "", parts.port
    except ValueError:
        return "", None


def _ip(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None
