"""Tokenizes the source text, removes its markup, and applies the pronunciation list.

Each scanner extends the one before it: `Scanner` handles words and control tags, `SsmlScanner` adds SSML,
`BlockScanner` adds Markdown blocks, and `MarkupScanner` adds inline Markdown and HTML. All of them read from a
`SourceBuffer`, and yield the events that `tokens` defines.
"""
