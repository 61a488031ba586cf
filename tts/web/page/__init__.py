"""The web page, the Gradio API and the MCP tools. Gradio serves all three.

The page's controls are plain HTML, and call `routes`. The browser holds the text and the audio, and the server holds
only clones and whole audiobooks.

The player requests one text range at a time: about three minutes of sentences, read in the context of their chapter. It
requests the next when under two minutes are buffered. So a pause holds no batch row, Stop is a disconnect, and a seek
or a lost connection only needs another range. The ranges give the same speech as one request, except that the loudness
is measured anew in each. Audio goes to IndexedDB, and only the next 30 s stay in memory.

Gradio's streaming audio starts after more than a second and needs ffmpeg. The page instead receives PCM as server-sent
events, and schedules it with Web Audio 0.1 s after it arrives. If the server is slower than real time, the player first
buffers what it needs to play to the end, up to 30 s. After an underrun it buffers 0.5 s, and twice as much each time.

The scripts in `static/` are:

- `elements`, `server` and `store`: helpers for the DOM, the routes and the browser's storage.
- `timeline`, `prefetcher`, `scheduler` and `session`: the segments, requesting more, playing them, and all together.
- `player`, `player_view`, `keys`, `downloads`, `takes` and `time_stretcher`: the player's controls and display.
- `markup`, `text_view` and `corrections`: the reading pane.
- `form`, `texts`, `book`, `places` and `forget`: the text, the options and the open document.
- `voices`, `voice_picker`, `previews` and `cloning`: choosing and making voices.
- `audiobook` and `audiobook_jobs`: the Audiobook view, which calls `book_routes`.
- `page`: the entry point, which connects the others.
"""
