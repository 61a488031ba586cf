"""The web page and the Gradio API. Gradio serves both."""
