"""Shiftvoice as a Gradio Space, or on this machine with `python app.py`."""

import spaces  # isort: skip  # It must be imported before anything that could initialize CUDA.

import sys
from collections.abc import Generator

from tts.errors import ShiftvoiceError
from tts.settings import Settings
from tts.web.server import serve
from tts.web.service import Service
from tts.zerogpu.messages import GpuRequest, GpuResponse


def main() -> None:
    service = Service(Settings.from_env())

    @spaces.GPU(duration=lambda request: request.seconds)  # type: ignore[untyped-decorator]
    def generate(request: GpuRequest) -> Generator[GpuResponse, None, None]:
        """Run the model and its vocoder in one function, because each decorated function gets its own worker."""
        yield from service.run_on_gpu(request)

    service.use_gpu(generate)  # On ZeroGPU, this compiles the step.
    serve(service)


if __name__ == "__main__":
    try:
        main()
    except ShiftvoiceError as error:
        sys.exit(f"shiftvoice: {error}")
