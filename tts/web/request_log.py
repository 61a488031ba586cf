"""One line for each request. It has no text, and no name of a voice, since a private clone's is a secret."""

import logging

log = logging.getLogger("tts.requests")


def log_request(route: str, outcome: str, **facts: object) -> None:
    told = {"route": route, "outcome": outcome} | facts
    log.info("%s", " ".join(f"{name}={value}" for name, value in told.items() if value is not None))
