"""Serve the APIs from several replicas, on a private Ray cluster on this machine."""

import argparse
import os
import secrets
import signal
import site
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

from tts.errors import InputError, ShiftvoiceError
from tts.settings import Settings

DEFAULT_PORT = 8000
PROXY_TIMEOUT_MARGIN_S = 30  # HAProxy drops a stalled client this long after the replica has dropped it.


def _configure_ray(settings: Settings) -> None:
    """Ray reads these when it is imported, and its processes inherit them."""
    os.environ.update(
        RAY_USAGE_STATS_ENABLED="0",
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # On Linux too, this binds Ray's own services to loopback.
        RAY_AUTH_MODE="token",  # Without a token, any local user could run code through those services.
        RAY_AUTH_TOKEN=secrets.token_hex(32),
        RAY_SERVE_ENABLE_HA_PROXY="1",  # Ray's default proxy buffers, without limit, what a slow client has not read.
        RAY_worker_niceness="0",  # By default, replicas would yield to every other program.
        RAY_SERVE_DIRECT_INGRESS_MIN_DRAINING_PERIOD_S="0",  # By default, even an idle replica takes 30 s to stop.
    )
    timeout = round(settings.idle_seconds + PROXY_TIMEOUT_MARGIN_S)
    os.environ.setdefault("RAY_SERVE_HAPROXY_TIMEOUT_CLIENT_S", str(timeout))


@contextmanager
def _without_metadata_probes(folder: Path) -> Iterator[None]:
    """Give the processes that start inside this block a home folder in which Ray finds a cluster configuration.

    Without that file Ray queries the AWS, Azure and Google metadata addresses, even with usage reports turned off.
    """
    (folder / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    home = str(Path.home())
    os.environ.update(PYTHONUSERBASE=site.getuserbase(), HOME=str(folder))
    try:
        yield
    finally:
        os.environ["HOME"] = home


@contextmanager
def running_cluster(settings: Settings, replicas: int, cpus: int = 1, gpus: float = 0) -> Iterator[str]:
    """Start Ray and the replicas, and stop them when the block ends. Call it on the main thread, before importing Ray.

    Args:
        settings: Gives the host and port of the APIs. The replicas read their own settings from the environment.
        replicas: The number of engines.
        cpus: The cores for each replica.
        gpus: The GPUs for each replica.

    Yields:
        The URL of the APIs, once every replica is ready.

    Raises:
        InputError: Ray is not installed.
    """
    if find_spec("ray") is None:
        raise InputError("Ray is not installed. In the checkout, run: pip install '.[ray]'")
    _configure_ray(settings)
    import ray
    from ray import serve

    from tts.web.replica import build

    port = settings.port or DEFAULT_PORT
    real_home = {"env_vars": {"HOME": str(Path.home())}}  # The replicas find the models and the voices through it.
    with tempfile.TemporaryDirectory(prefix="shiftvoice-ray-") as folder:
        with _without_metadata_probes(Path(folder)):
            ray.init(address="local", num_cpus=replicas * cpus, include_dashboard=False, runtime_env=real_home)
        try:
            serve.start(http_options={"host": settings.host, "port": port})
            serve.run(build({"replicas": str(replicas), "cpus": str(cpus), "gpus": str(gpus)}))
            yield f"http://{settings.host}:{port}"
        finally:
            serve.shutdown()
            ray.shutdown()


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m tts.web.ray_serve", description=__doc__)
    parser.add_argument("--replicas", type=int, default=2, help="default: 2")
    parser.add_argument("--cpus", type=int, default=1, help="for each replica; default: 1")
    parser.add_argument("--gpus", type=float, default=0, help="for each replica; default: 0")
    parser.add_argument("--host", help="default: 127.0.0.1")
    parser.add_argument("--port", type=int, help=f"default: {DEFAULT_PORT}")
    args = parser.parse_args(arguments)
    if min(args.replicas, args.cpus) < 1 or args.gpus < 0:
        parser.error("--replicas and --cpus must be at least 1, and --gpus cannot be negative")
    try:
        settings = Settings.from_env(host=args.host, port=args.port)
        with suppress(KeyboardInterrupt), running_cluster(settings, args.replicas, args.cpus, args.gpus) as url:
            signal.signal(signal.SIGTERM, signal.default_int_handler)  # Ray's own handler aborts the process.
            print(f"Shiftvoice is serving its APIs at {url}. Press Ctrl-C to stop.", flush=True)
            signal.pause()
    except ShiftvoiceError as error:
        sys.exit(f"shiftvoice: {error}")


if __name__ == "__main__":
    main()
