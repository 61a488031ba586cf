"""`/v1/realtime`: the part of OpenAI's Realtime protocol that speaks a given text."""

from contextlib import suppress

from fastapi import APIRouter, WebSocket

from tts.web.api.realtime.session import Session
from tts.web.api.sockets import EventSocket

router = APIRouter()


@router.websocket("/v1/realtime")
async def realtime(websocket: WebSocket, model: str | None = None) -> None:
    with suppress(ConnectionError):
        await Session(await EventSocket.accept(websocket), model).run()
