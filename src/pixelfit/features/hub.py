"""Fetching a backbone's published weights: the only downloads that pixelfit makes."""

import atexit
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from http import HTTPStatus
from pathlib import Path

from pixelfit.features.cache import hash_file
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.files import cache_folder
from pixelfit.runtime.progress import note

WEIGHTS_FILE = "model.safetensors"
# Seconds before each new try of a busy server: enough for a restart, and short enough to wait for.
RETRY_PAUSES = (1, 2, 4)
_BUSY = (408, 429, 500, 502, 503, 504)
_WANTS_TOKEN = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)


@dataclass(frozen=True)
class Published:
    """One exact file of weights on the Hugging Face hub."""

    repository: str
    revision: str  # a commit's hash
    sha256: str
    size: int  # in bytes


class DownloadError(InputError):
    """Published weights are not on this machine, and cannot be fetched."""


def fetch_weights(weights: Published) -> Path:
    """The file of `weights`, checked. No connection is opened if a whole copy is already here."""
    # The hub's client and its Xet downloader each read their switch once, when they are first used.
    os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", HF_XET_TELEMETRY_ENABLED="0")
    from huggingface_hub import try_to_load_from_cache

    for folder in (None, cache_folder() / "hub"):  # None is the Hugging Face cache
        with suppress(OSError):
            found = try_to_load_from_cache(weights.repository, WEIGHTS_FILE, folder, weights.revision)
            if isinstance(found, str) and hash_file(Path(found)) == weights.sha256:
                return Path(found)

    note(f"Downloading {weights.repository} ({weights.size / 1e6:,.0f} MB). Nothing is uploaded.")
    for folder in _download_folders():
        try:
            return _download(weights, folder)
        except Exception as error:  # the hub's client, its HTTP library and the disk each have their own
            failure = error
            if not (isinstance(error, OSError) and error.errno):  # only a disk's fault is cured elsewhere
                break
    cause = str(failure.__cause__ or failure).strip().partition("\n")[0]
    advice = "Set HF_TOKEN to a token that the server accepts"
    raise DownloadError(
        f"Cannot download {weights.repository} ({cause}). "
        f"{advice if _status(failure) in _WANTS_TOKEN else 'Try again with a network'}, or copy that "
        "repository's files to a folder and name it with --features FOLDER (for a saved model, --weights "
        "FOLDER). --features hog needs no weights."
    ) from failure


def _download(weights: Published, folder: Path | None) -> Path:
    """A busy server is tried again, and the user's token goes only to one that refuses without it."""
    from huggingface_hub import hf_hub_download

    pauses, anonymous = list(RETRY_PAUSES), True
    while True:
        try:
            path = hf_hub_download(
                weights.repository,
                WEIGHTS_FILE,
                revision=weights.revision,
                cache_dir=folder,
                force_download=True,  # replaces a damaged copy, and fails at once where there is no network
                token=False if anonymous else None,
                headers={"user-agent": "pixelfit"},  # the usual one lists what else is installed
            )
            break
        except Exception as error:
            if _status(error) in _WANTS_TOKEN and anonymous:
                anonymous = False
            elif _status(error) in _BUSY and pauses:
                time.sleep(pauses.pop(0))
            else:
                raise
    if hash_file(Path(path)) != weights.sha256:
        raise ValueError("what arrived is not the published file")
    return Path(path)


def _status(error: BaseException | None) -> int | None:
    """The HTTP status behind `error`, if a server answered at all."""
    from huggingface_hub.errors import HfHubHTTPError

    while error is not None and not isinstance(error, HfHubHTTPError):
        error = error.__cause__
    return None if error is None else error.response.status_code


def _download_folders() -> Iterator[Path | None]:
    """The Hugging Face cache, then other places in case that one cannot be written."""
    yield None
    yield cache_folder() / "hub"
    yield _scratch()


@cache
def _scratch() -> Path:
    folder = tempfile.mkdtemp(prefix="pixelfit-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)
