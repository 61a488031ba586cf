"""Decides which host names the server answers to, and which web pages may call it.

A server with no key trusts whoever reaches it, and that includes every page that its user's browser opens. The Origin
check stops a page that calls the server directly. The Host check stops DNS rebinding, in which a page points its own
domain name at the server so that its requests count as same-origin.

Starlette's `TrustedHostMiddleware` matches only a fixed list, so it cannot allow every IP address or a proxied name.
Its `CORSMiddleware` only adds headers: it still runs a request from a foreign page, and it ignores WebSockets.
"""

import ipaddress
import os
from fnmatch import fnmatchcase
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import Scope

from tts.settings import Settings
from tts.web.errors import ApiError

CONTAINER_NAMES = ("host.docker.internal", "host.containers.internal")  # These are a container's names for its host.
PRIVATE_DOMAINS = (".local", ".internal", ".home.arpa")  # Nobody can register a name under these.
PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto", "x-real-ip")


def check_host_and_origin(scope: Scope, settings: Settings, on_loopback: bool) -> ApiError | None:
    """Return the error for a request whose Host or Origin is not allowed, or None."""
    headers = Headers(scope=scope)
    host, port = _host_and_port(f"//{headers.get('host', 'localhost')}")
    # A page can forge a proxy's headers, but its browser names any port other than 80 or 443 in Host.
    server_port = (scope.get("server") or (None, None))[1]
    proxied = has_proxy_headers(scope) and port is None and server_port != 80

    if not _is_allowed_host(host, settings, on_loopback, proxied):
        return ApiError(403, f"The host {host!r:.80} is not served here. Add it to TTS_ALLOWED_HOSTS.", "bad_host")
    origin = headers.get("origin")
    if origin is None or _is_allowed_origin(origin, headers, settings, proxy_host=host if proxied else None):
        return None
    message = f"Pages from {origin!r:.80} may not call this server. Add that origin to TTS_ALLOWED_ORIGINS."
    return ApiError(403, message, "bad_origin")


def has_proxy_headers(scope: Scope) -> bool:
    return any(name in Headers(scope=scope) for name in PROXY_HEADERS)


def is_local_page(scope: Scope) -> bool:
    """Return True if the request comes from a page that this machine serves to its own browser."""
    return is_loopback(_host_and_port(Headers(scope=scope).get("origin", ""))[0])


def is_loopback(host: str) -> bool:
    address = _parse_ip(host.strip("[]"))
    return address.is_loopback if address else f".{host}".endswith(".localhost")


def _is_allowed_host(host: str, settings: Settings, on_loopback: bool, proxied: bool) -> bool:
    if _parse_ip(host) or is_loopback(host) or host in (*CONTAINER_NAMES, settings.host.lower()):
        return True
    # A name with no dot, such as a Docker Compose service's, is not in the public DNS either.
    if not on_loopback and host and ("." not in host or host.endswith(PRIVATE_DOMAINS)):
        return True
    if settings.allowed_hosts:
        return any(fnmatchcase(host, _host_and_port(f"//{each}")[0]) for each in settings.allowed_hosts)
    # Beyond loopback, `proxied` proves nothing, because Docker can publish the server on port 80.
    return bool(settings.api_key) or _is_space() or (on_loopback and proxied)


def _is_allowed_origin(origin: str, headers: Headers, settings: Settings, proxy_host: str | None) -> bool:
    own = headers.get("host", ""), headers.get("x-forwarded-host", "").split(",")[0]
    if headers.get("sec-fetch-site") == "same-origin" or origin.partition("://")[2] in filter(None, own):
        return True
    # A browser adds a remembered password to any page's request, so a password does not vouch for the page.
    has_password = bool(settings.api_key) and headers.get("authorization", "").lower().startswith("basic")
    # nginx's `$host` leaves out the port, so the server's own page can be recognized only by its name.
    if proxy_host and _host_and_port(origin)[0] == proxy_host and not (has_password or is_loopback(proxy_host)):
        return True
    if settings.allowed_origins:
        return any(fnmatchcase(origin, each.lower().rstrip("/")) for each in settings.allowed_origins)
    return not has_password if settings.api_key else _is_space()


def _is_space() -> bool:
    """Return True on a Hugging Face Space, where any host and origin is allowed by default.

    A Space is meant to be embedded in other pages. Only Hugging Face's proxy can reach it, and that proxy forwards only
    the Space's own names. It may replace Host with an internal name that is not in SPACE_HOST.
    """
    return bool(os.environ.get("SPACE_ID"))


def _host_and_port(url: str) -> tuple[str, int | None]:
    try:
        parts = urlsplit(url)
        return parts.hostname or "", parts.port
    except ValueError:
        return "", None


def _parse_ip(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None
