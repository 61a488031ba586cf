"""The HTTP and WebSocket routes as a Ray Serve application. `ray_serve.py` starts a cluster for it."""

import os
from collections.abc import Mapping
from typing import Any

from ray import serve
from starlette.types import ASGIApp

from tts.settings import Settings
from tts.web.api import build_api
from tts.web.middleware import AccessMiddleware
from tts.web.service import Service


class Replica:
    """One engine that serves the APIs. It has no page, because Gradio's queue works only within one process."""

    def __init__(self) -> None:
        self._service = Service(Settings.from_env())
        self._service.default.warm_up(wait=False)

    def __serve_build_asgi_app__(self) -> ASGIApp:
        # Ray chooses the address, so we cannot assume that it is loopback.
        return AccessMiddleware(build_api(self._service), self._service, on_loopback=False)

    def check_health(self) -> None:
        if self._service.health()["status"] == "stuck":
            raise RuntimeError("The engine is stuck.")  # Ray then replaces the replica.


def build(arguments: Mapping[str, str]) -> Any:
    """Return the Ray Serve application. Every replica gets the `TTS_` settings of this process.

    Args:
        arguments: `replicas` is the number of replicas. `cpus` and `gpus` are the resources of each.
    """
    settings, cpus = Settings.from_env(), int(arguments.get("cpus", 1))
    environment = {name: value for name, value in os.environ.items() if name.startswith("TTS_")}
    environment["OMP_NUM_THREADS"] = str(cpus)
    # On a separate thread, our routes would write to an unbounded queue, and a slow client would cause no backpressure.
    environment["RAY_SERVE_RUN_USER_CODE_IN_SEPARATE_THREAD"] = "0"
    deployment = serve.deployment(
        serve.ingress()(Replica),
        name="shiftvoice",
        num_replicas=int(arguments.get("replicas", 2)),
        ray_actor_options={
            "num_cpus": cpus,
            "num_gpus": float(arguments.get("gpus", 0)),
            "runtime_env": {"env_vars": environment},
        },
        # This is well above our own limit, so that a full replica answers 429 at once and Ray queues nothing.
        max_ongoing_requests=8 * settings.max_requests + 64,
        graceful_shutdown_timeout_s=settings.drain_seconds,
    )
    return deployment.bind()
