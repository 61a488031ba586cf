"""The vocoder of a VITS model, as Piper exports it: a normalizing flow and a HiFi-GAN decoder, run as a stream.

It is not a family. The families `mini` and `piper` each generate a prior in their own way, and speak it through this.
"""

PIPER_REPO, PIPER_REVISION = "rhasspy/piper-voices", "787e2bde51f316fdd6727dbe37b765f37c766413"
