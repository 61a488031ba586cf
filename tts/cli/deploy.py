"""Upload this checkout as a Hugging Face Space."""

import argparse
from functools import partial
from typing import TYPE_CHECKING

from tts.errors import InputError, ShiftvoiceError
from tts.files import CHECKOUT
from tts.settings import Settings

if TYPE_CHECKING:
    from huggingface_hub import HfApi, RepoUrl

SPACE_FILES = ["app.py", "requirements.txt", "README.md", "CHANGELOG.md", "LICENSE", "tts/*", "voices/*.toml", "docs/*"]
ZERO_GPU = "zero-a10g"  # This is the hub's name for ZeroGPU, whichever GPU it provides.
PAID_PLAN_STATUSES = (402, 403)
PLAN_ADVICE = (
    "A free account may have two ZeroGPU Spaces, once its email is verified and it is 30 days old. "
    "Other hardware, including the basic CPU, needs a paid plan."
)
LOGIN_ADVICE = "Run `hf auth login` with a token that has write access to the Space."


def add_arguments(command: argparse.ArgumentParser) -> None:
    command.add_argument("space", metavar="USER/NAME", help="the Space to create or update")
    command.add_argument("--hardware", help="the Space's hardware, such as zero-a10g (ZeroGPU, the only free option)")
    command.add_argument("--private", action="store_true", help="make the Space private")
    command.add_argument("--with-voices", action="store_true", help="also upload your voices for all visitors to use")


def run(args: argparse.Namespace, settings: Settings) -> None:
    from huggingface_hub import HfApi  # This import is slow, and no other command needs it.
    from huggingface_hub.errors import HFValidationError

    if not (CHECKOUT / "app.py").exists():
        raise InputError("Deploying needs a source checkout. Clone the repository, and run `make deploy` there.")
    hub = HfApi()
    try:
        url = _create(hub, args)
        _configure(hub, url.repo_id, args)
        hub.add_space_variable(url.repo_id, "GRADIO_SSR_MODE", "false")  # The SSR proxy would hide our routes.
        hub.upload_folder(
            repo_id=url.repo_id,
            repo_type="space",
            folder_path=CHECKOUT,
            allow_patterns=SPACE_FILES + ["voices/*"] * args.with_voices,
            ignore_patterns=["*/__pycache__/*", "*/.*"],
            delete_patterns=["tts/*"],  # Delete modules that no longer exist in this checkout.
            commit_message="Deploy Shiftvoice",
        )
    except HFValidationError as error:
        raise InputError(f"{args.space!r} is not a valid name for a Space. Use USER/NAME.") from error
    except Exception as error:  # The hub's HTTP library, and so its error types, vary between releases.
        fixes = {
            401: LOGIN_ADVICE,
            402: PLAN_ADVICE,
            403: f"{PLAN_ADVICE} Your token may also be the cause. {LOGIN_ADVICE}",
        }
        fix = fixes.get(_http_status(error), "Fix that error, and deploy again.")
        raise ShiftvoiceError(f"Could not upload {args.space}: {str(error).strip()}\n{fix}") from error
    print(f"Uploaded. The Space is building at {url}")


def _create(hub: "HfApi", args: argparse.Namespace) -> "RepoUrl":
    """Create the Space. If no hardware was requested and the default needs a paid plan, request ZeroGPU."""
    create = partial(
        hub.create_repo, args.space, repo_type="space", space_sdk="gradio", private=args.private, exist_ok=True
    )
    try:
        return create(space_hardware=args.hardware)
    except Exception as error:
        if args.hardware or _http_status(error) not in PAID_PLAN_STATUSES:
            raise
    print("The hub refused a Space on its basic CPU, which needs a paid plan. Asking for ZeroGPU instead.")
    from huggingface_hub import SpaceHardware

    return create(space_hardware=SpaceHardware(ZERO_GPU))


def _configure(hub: "HfApi", space: str, args: argparse.Namespace) -> None:
    """Apply --private and --hardware, which `create_repo` ignores if the Space already exists."""
    if args.private:
        hub.update_repo_settings(space, repo_type="space", private=True)
    if args.hardware and hub.get_space_runtime(space).requested_hardware != args.hardware:
        hub.request_space_hardware(space, args.hardware)
        print(f"The Space's hardware is now {args.hardware}.")


def _http_status(error: Exception) -> int:
    return getattr(getattr(error, "response", None), "status_code", 0)
