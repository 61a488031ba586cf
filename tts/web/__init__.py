"""The server: the page, the Gradio API, and the HTTP and WebSocket routes, all over one `Service`."""
