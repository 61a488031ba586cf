"""The Piper files behind each mini voice: its teacher in training, and its vocoder afterwards."""

from tts.models.hub import HubFile

REPO = "rhasspy/piper-voices"
REVISION = "787e2bde51f316fdd6727dbe37b765f37c766413"


def _voice_file(name: str, sha256: str) -> HubFile:
    return HubFile(REPO, f"en/en_US/{name}/medium/en_US-{name}-medium.onnx", REVISION, sha256)


# The order is that of the network's voice embedding. The network fits these exact decoders.
PIPER_VOICES = {
    "ljspeech": _voice_file("ljspeech", "6f52a751e2349abe7a76735eb09dc1875298c77ea2342ffd2fef79ff81b87f22"),
    "john": _voice_file("john", "789c6c875726e627ddee93d51d8727859abe9c091c3d141591f4b83c2072e988"),
}
