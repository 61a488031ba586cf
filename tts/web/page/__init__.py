"""The Gradio page, its player, and the endpoints for `gradio_client`."""
