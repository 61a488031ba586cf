"""Blocking calls through the official MCP client."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import httpx
from mcp import ClientSession
from mcp.client.streamable_http import streamable_http_client

MCP_PATH = "/gradio_api/mcp/"


def in_session(url, work, headers=None):
    """Return the result of awaiting `work(session)`."""

    async def run():
        async with (
            httpx.AsyncClient(headers=headers, timeout=60) as client,
            streamable_http_client(url + MCP_PATH, http_client=client) as (read, write, _),
            ClientSession(read, write) as session,
        ):
            await session.initialize()
            return await work(session)

    with ThreadPoolExecutor(1) as thread:  # Playwright may be running an event loop in this one.
        return thread.submit(asyncio.run, run()).result()


def call_tool(url, name, arguments, headers=None):
    return in_session(url, lambda session: session.call_tool(name, arguments), headers)
