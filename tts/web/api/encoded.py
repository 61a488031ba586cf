"""A request's speech as bytes of the format that it asked for."""

from collections.abc import Generator, Iterator

from tts.audio.encode import Encoder
from tts.audio.formats import check_output
from tts.audio.pcm import Samples
from tts.web.api.options import SpeechOptions
from tts.web.call import Call
from tts.web.service import Service

LARGEST_PART = 48_000  # bytes; WebSocket and SSE clients limit the size of one message


class EncodedSpeech:
    """Its attributes are set once the first part has come."""

    encoder: Encoder

    def __init__(self, service: Service, options: SpeechOptions, text: str | Iterator[str], format: str) -> None:
        self._service, self._options, self._text, self._format = service, options, text, format
        self.notices: list[str] = []
        self.seconds = 0.0

    def parts(self, call: Call) -> Generator[bytes, None, None]:
        """For `call.each`. The first part comes only with the first audio, so an error can still get a status."""
        rate = self._options.rate_for(self._format)
        check_output(self._format, rate)
        chunks = call.start(self._options.ask(self._service, self._text))
        self.encoder = Encoder(self._format, call.speech.sample_rate, rate)

        def samples() -> Iterator[Samples]:
            for chunk in chunks:
                self.notices += chunk.notices
                self.seconds += chunk.seconds
                yield chunk.samples

        for data in self.encoder.stream(samples()):
            yield from (data[start : start + LARGEST_PART] for start in range(0, len(data), LARGEST_PART))
