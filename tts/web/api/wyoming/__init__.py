"""A server for Wyoming, the protocol with which Home Assistant requests speech. It has its own TCP port."""

import asyncio
import logging
import socket
from typing import Any, cast

from tts.errors import InputError
from tts.web.api.wyoming.connection import WyomingConversation, is_built_in_only
from tts.web.middleware import MAX_MESSAGE_BYTES
from tts.web.origins import is_loopback
from tts.web.service import Service

log = logging.getLogger(__name__)


class WyomingServer:
    """Accepts Wyoming connections. Call its methods on the HTTP server's event loop."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._writers: set[asyncio.StreamWriter] = set()

    async def start(self) -> None:
        """Start listening, or raise `InputError` if the port is not available."""
        settings = self._service.settings
        host, port = settings.host.strip("[]"), cast(int, settings.wyoming_port)
        try:
            self._server = await asyncio.start_server(self._serve, host, port, limit=MAX_MESSAGE_BYTES)
        except OSError as error:
            cause = f"Wyoming cannot listen on {host}, port {port} ({error.strerror})"
            raise InputError(f"{cause}. Choose another with --wyoming-port or TTS_WYOMING_PORT.") from error
        log.info("Wyoming is listening on %s, port %d.", host, port)
        if settings.api_key:
            voices = "the built-in voices" if is_built_in_only(settings) else "every voice, including saved ones,"
            log.warning("Wyoming has no key: anyone who reaches port %d can use %s without TTS_API_KEY.", port, voices)
        if settings.wyoming_discovery:
            self._announcer = await announce(host, port)

    def stop(self) -> None:
        self._server.close()
        for writer in list(self._writers):
            writer.close()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._writers.add(writer)
        try:
            await WyomingConversation(self._service, reader, writer).run()
        finally:
            self._writers.discard(writer)
            writer.close()
            # A client that reads nothing would otherwise keep the socket and its send buffer alive.
            asyncio.get_running_loop().call_later(self._service.settings.idle_seconds, writer.transport.abort)


async def announce(host: str, port: int) -> Any:
    """Announce the port over mDNS for as long as the result is referenced. A failure is only logged."""
    if is_loopback(host):
        log.warning("Wyoming is not announced, since only this machine can reach %s. Use --host 0.0.0.0.", host)
        return None
    try:
        from wyoming.zeroconf import HomeAssistantZeroconf

        name = f"shiftvoice-{socket.gethostname().partition('.')[0][:40]}-{port}"
        announcer = HomeAssistantZeroconf(port, name, None if host in ("0.0.0.0", "::") else socket.gethostbyname(host))
        await announcer.register_server()
    except ImportError:
        log.warning("Wyoming is not announced. To announce it, run `pip install zeroconf`.")
    except Exception as error:  # zeroconf has its own exceptions, for example for a name that is taken.
        log.warning("Wyoming is not announced (%r). Give Home Assistant the address by hand.", error)
    else:
        return announcer
    return None
