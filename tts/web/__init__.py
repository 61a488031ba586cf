"""The server: the web page, the Gradio API, the HTTP and WebSocket APIs, and Wyoming.

A speech request passes through these modules:

1. `middleware` checks its host, origin, API key and body size. Wyoming has its own port, and skips this step.
2. A route in `api/` or `page/` parses it and creates a `context.RequestContext`, which holds a concurrency slot and a
   worker thread, and which cancels the request if the client disconnects.
3. `events.speech_events` runs the synthesizer on that thread, and yields typed events.
4. The route serializes each event for its protocol. The next chunk is not read until the last one has been sent.

The threads are:

- The main thread, which waits for a signal in `server.serve`, deletes old files, and shuts the server down.
- The event loop's thread, which Gradio starts. It does all network I/O, and must never block.
- One worker thread for each active request. It runs everything that blocks, and ends with its `RequestContext`.
- The thread pools of Starlette and asyncio, which run the few synchronous routes and short file writes.

The engine's threads belong to the synthesizers in `pool.ModelPool`, which all routes share through `service.Service`.
"""
