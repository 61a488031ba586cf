"""These tests run on a GPU if there is one, and otherwise on the fake in `support.cuda`. None needs the network."""

from pathlib import Path
from pkgutil import iter_modules

import pytest
import torch
from support.cuda import stand_in

from benchmarks import families
from tts.settings import Settings


@pytest.fixture(scope="module")
def gpu():
    with pytest.MonkeyPatch.context() as patch:
        if not torch.cuda.is_available():
            stand_in(patch)
        yield


@pytest.fixture(scope="module")
def scratch():
    """Return the folder with the other tests' tiny models, so that each model is written only once."""
    return Path(Settings.from_env().cache_dir).parent


@pytest.fixture(scope="module", params=[module.name for module in iter_modules(families.__path__)])
def model(request, scratch):
    return families.family(request.param).random_model(scratch, tiny=True)
