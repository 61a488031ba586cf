"""The settings with which our command starts Ray. A mock stands in for Ray, which is an optional dependency."""

import os
import signal
import sys
from pathlib import Path
from unittest.mock import Mock, patch

import pytest

from tts.web import ray_serve


@pytest.fixture
def ray(monkeypatch):
    """Its `environment` and `has_cluster_config` record what the processes of `ray.init` would have found."""
    ray = Mock(__spec__=Mock())

    def init(**options):
        ray.environment = dict(os.environ)
        ray.has_cluster_config = (Path.home() / "ray_bootstrap_config.yaml").exists()

    ray.init.side_effect = init
    monkeypatch.setitem(sys.modules, "ray", ray)
    monkeypatch.setattr(
        ray_serve, "signal", Mock(wraps=signal, signal=Mock(), pause=Mock(side_effect=KeyboardInterrupt))
    )
    with patch.dict(os.environ, RAY_USAGE_STATS_ENABLED="1"):
        yield ray
    sys.modules.pop("tts.web.replica", None)  # It has imported the mock.


def test_ray_defaults_are_private_with_backpressure(ray):
    home = str(Path.home())
    ray_serve.main([])
    wanted = {
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_SERVE_ENABLE_HA_PROXY": "1",
        "RAY_SERVE_HAPROXY_TIMEOUT_CLIENT_S": "150",
    }
    assert {name: ray.environment[name] for name in wanted} == wanted
    assert ray.has_cluster_config and len(ray.environment["RAY_AUTH_TOKEN"]) == 64
    options = ray.init.call_args.kwargs
    assert (options["address"], options["include_dashboard"]) == ("local", False)
    assert options["runtime_env"]["env_vars"]["HOME"] == os.environ["HOME"] == home
    ray.serve.start.assert_called_once_with(http_options={"host": "127.0.0.1", "port": 8000})
    ray.shutdown.assert_called_once()


def test_ray_flags_reach_proxy_and_replicas(ray):
    ray_serve.main(["--replicas", "3", "--cpus", "2", "--gpus", "0.5", "--host", "0.0.0.0", "--port", "9000"])
    ray.serve.start.assert_called_once_with(http_options={"host": "0.0.0.0", "port": 9000})
    deployment = ray.serve.deployment.call_args.kwargs
    resources = deployment["ray_actor_options"]
    assert (deployment["num_replicas"], resources["num_cpus"], resources["num_gpus"]) == (3, 2, 0.5)


def test_missing_ray_gives_install_hint(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(SystemExit, match=r"pip install '\.\[ray\]'"):
        ray_serve.main([])
