"""Upload this checkout as a Hugging Face Space."""

import argparse
from typing import Any

from tts.errors import InputError, ShiftvoiceError
from tts.settings import CHECKOUT_VOICES, Settings

CHECKOUT = CHECKOUT_VOICES.parent
SPACE_FILES = ["app.py", "requirements.txt", "README.md", "LICENSE", "tts/*", "voices/*.toml", "docs/*"]


def add_arguments(command: argparse.ArgumentParser) -> None:
    command.add_argument("space", metavar="USER/NAME")
    command.add_argument("--hardware", help="for a new Space, such as zero-a10g for ZeroGPU; by default the free CPU")
    command.add_argument("--private", action="store_true", help="for a new Space")
    command.add_argument("--with-voices", action="store_true", help="also upload your own voices, for all its visitors")


def run(args: argparse.Namespace, settings: Settings) -> None:
    from huggingface_hub import HfApi  # slow to import, and no other command needs it
    from huggingface_hub.errors import HfHubHTTPError, HFValidationError

    if not (CHECKOUT / "app.py").exists():
        raise InputError("A Space is uploaded from a checkout. Clone the repository, and run `make deploy` there.")
    hub = HfApi()
    space: dict[str, Any] = {"repo_type": "space"}
    try:
        url = hub.create_repo(
            args.space, **space, space_sdk="gradio", space_hardware=args.hardware, private=args.private, exist_ok=True
        )
        hub.add_space_variable(url.repo_id, "GRADIO_SSR_MODE", "false")  # its proxy would answer for our routes
        hub.upload_folder(
            repo_id=url.repo_id,
            **space,
            folder_path=CHECKOUT,
            allow_patterns=SPACE_FILES + ["voices/*"] * args.with_voices,
            ignore_patterns=["*/__pycache__/*", "*/.*"],
            delete_patterns=["tts/*"],  # modules that are gone here must not linger there
            commit_message="Deploy Shiftvoice",
        )
    except HFValidationError as error:
        raise InputError(f"{args.space!r} cannot name a Space. Use USER/NAME.") from error
    except Exception as error:  # the hub's HTTP library, and so its errors, change between releases
        refused = isinstance(error, HfHubHTTPError) and error.response.status_code in (401, 403)
        fix = (
            "Run `hf auth login` with a token that may write there." if refused else "Put that right, and deploy again."
        )
        raise ShiftvoiceError(f"Could not upload {args.space}: {str(error).strip()}\n{fix}") from error
    print(f"Uploaded. The Space is building at {url}")
