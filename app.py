"""Shiftvoice as a Gradio Space, or on this machine with `python app.py`."""

import spaces  # isort: skip  # before anything that could start CUDA

import sys
from collections.abc import Generator

from tts.errors import ShiftvoiceError
from tts.settings import Settings
from tts.web.server import serve
from tts.web.service import Service
from tts.zerogpu.messages import GpuRequest, GpuResponse


def main() -> None:
    service = Service(Settings.from_env())

    @spaces.GPU(duration=lambda order: order.seconds)  # type: ignore[untyped-decorator]
    def generate(order: GpuRequest) -> Generator[GpuResponse, None, None]:
        """The model and its vocoder, in one call: each decorated function would get a worker of its own."""
        yield from service.run_on_gpu(order)

    service.use_gpu(generate)  # on ZeroGPU, this compiles
    serve(service)


if __name__ == "__main__":
    try:
        main()
    except ShiftvoiceError as error:
        sys.exit(f"shiftvoice: {error}")
