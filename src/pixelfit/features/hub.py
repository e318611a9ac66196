"""Fetching the weights of `dinov2-small`: the one download that pixelfit makes."""

import atexit
import shutil
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

from pixelfit.features.cache import hash_file
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.files import cache_folder, check_writable
from pixelfit.runtime.progress import note

REPOSITORY = "facebook/dinov2-small"
REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
SHA256 = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"
WEIGHTS_FILE = "model.safetensors"


def fetch_weights() -> Path:
    """The pinned weights, checked. No connection is opened if a whole copy is already here."""
    from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache

    # The variable of this name is read at import, which may have happened long ago.
    constants.HF_HUB_DISABLE_TELEMETRY = True
    folders = [Path(constants.HF_HUB_CACHE), cache_folder() / "hub"]
    for folder in folders:
        with suppress(OSError):
            found = try_to_load_from_cache(REPOSITORY, WEIGHTS_FILE, folder, REVISION)
            if isinstance(found, str) and hash_file(Path(found)) == SHA256:
                return Path(found)

    folder = next(filter(_is_writable, folders), None) or _scratch()
    note(f"Downloading {REPOSITORY} (88 MB) to {folder}. Nothing is uploaded.")
    try:
        # Forcing it replaces a damaged copy, and fails at once, without retries, where there is no network.
        path = hf_hub_download(
            REPOSITORY, WEIGHTS_FILE, revision=REVISION, cache_dir=folder, force_download=True, token=False
        )
        if hash_file(Path(path)) != SHA256:
            raise ValueError("what arrived is not the published file")
    except Exception as error:  # the hub's client, its HTTP library and the disk each have their own
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise InputError(
            f"Cannot download {REPOSITORY} ({cause}). Try again with a network, or copy that repository's "
            "files to a folder and name it with --features FOLDER (for a saved model, --weights FOLDER). "
            "--features hog needs no weights."
        ) from error
    return Path(path)


def _is_writable(folder: Path) -> bool:
    with suppress(InputError):
        check_writable(folder)
        return True
    return False


@cache
def _scratch() -> Path:
    folder = tempfile.mkdtemp(prefix="pixelfit-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)
