"""From the eager step to the tuned one: build, check, install."""
