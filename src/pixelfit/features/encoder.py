"""A user's own ONNX image encoder."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from pixelfit.features.backbone import Backbone
from pixelfit.features.cache import key_of, remembered_hash, user_cache
from pixelfit.features.framing import Framing
from pixelfit.features.preprocessor import CONFIG_FILE, preprocessing, read_json
from pixelfit.runtime.errors import InputError

INPUT_TYPES = ("tensor(float)", "tensor(float16)", "tensor(double)", "tensor(uint8)")


@dataclass(frozen=True, kw_only=True)
class Encoder(Backbone):
    """It runs as it is, in whatever precision it was saved."""

    kind = "onnx"

    def graph(self) -> Path:
        self.check_weights()
        if not (self.path and self.path.is_file()):
            raise self.wrong_weights(None)
        return self.path

    def hash_at(self, path: Path) -> str:
        return encoder_hash(path)

    def check_weights(self) -> None:
        if self.path and self.path.is_file() and (found := encoder_hash(self.path)) != self.sha256:
            raise self.wrong_weights(found)


def open_encoder(path: Path, output: str | None, crop: str, pool: str, **rest: Any) -> Encoder:
    """Learn what the encoder at `path` takes and gives, by running it once."""
    digest = encoder_hash(path)
    config = path.with_name(CONFIG_FILE)
    if not config.exists() and path.absolute().parent.name == "onnx":  # as the hub lays repositories out
        config = path.absolute().parent.with_name(CONFIG_FILE)
    if not config.exists():
        raise InputError(
            f"There is no {CONFIG_FILE} beside {path}. Add one with the encoder's size and normalisation, "
            'such as {"size": 224, "image_mean": [0.5, 0.5, 0.5], "image_std": [0.5, 0.5, 0.5]}.'
        )
    encoder = Encoder(
        label=f"{path.name}:{output}" if output else path.name,
        sha256=digest,
        path=path.absolute(),
        framing=Framing(1, 1),
        mean=(),
        deviation=(),
        output="",
        pool="none",
        columns=0,
        **rest,
    )
    session = encoder.session()
    source, output = _image_input(session, path), _chosen_output(session, path, output)
    channels_last = source.shape[3] in (1, 3) and source.shape[1] not in (1, 3)
    channels = 1 if source.shape[3 if channels_last else 1] == 1 else 3
    settings = read_json(config)
    if source.type == "tensor(uint8)":  # it takes pixels, and normalises them itself
        settings |= {"do_rescale": False, "do_normalize": False}
    steps = preprocessing(settings, config, crop, channels)
    encoder = replace(encoder, output=output, channels_last=channels_last, **steps)

    trial = encoder.run(np.zeros(encoder.framing.shape, np.uint8))
    has_tokens = trial.ndim == 2 and min(trial.shape) > 1
    if trial.ndim == 0:
        raise InputError(f"Output {output} of {path} has no batch axis. Export it as (N, D).")
    pool = pool if has_tokens else "spatial" if trial.ndim == 3 else "none"
    encoder = replace(encoder, pool=pool)
    return replace(encoder, columns=len(encoder.pooled(trial)))


def encoder_files(path: Path) -> list[Path]:
    """An ONNX file, and any others in which it keeps weights."""
    known, key = user_cache("hashes"), key_of("external files", remembered_hash(path))
    if (listed := known.get(key)) is None:
        known.put(key, listed := json.dumps(_external_files(path)).encode())
    return [path, *(path.parent / name for name in json.loads(listed))]


def encoder_hash(path: Path) -> str:
    """The SHA-256 of an ONNX file or, where it keeps weights in other files, of all their hashes."""
    try:
        digest, *others = map(remembered_hash, encoder_files(path))
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or path}: {error.strerror}.") from error
    return key_of(digest, others) if others else digest


def _external_files(path: Path) -> list[str]:
    import onnx

    contents = path.read_bytes()
    try:
        graph = onnx.load_model_from_string(contents).graph
    except Exception as error:  # protobuf's own
        raise InputError(f"{path} is not an ONNX model, or is cut off ({error}).") from error
    tensors = [*graph.initializer, *(attribute.t for node in graph.node for attribute in node.attribute)]
    names = {entry.value for tensor in tensors for entry in tensor.external_data if entry.key == "location"}
    for name in names:
        if Path(name).anchor or ".." in Path(name).parts or not (path.parent / name).is_file():
            raise InputError(f"{path} keeps weights in {name}, which is not a file beside it.")
    return sorted(names)


def _image_input(session: Any, path: Path) -> Any:
    inputs = session.get_inputs()
    if len(inputs) != 1 or len(inputs[0].shape) != 4 or inputs[0].type not in INPUT_TYPES:
        found = ", ".join(f"{source.name} {source.shape}" for source in inputs) or "nothing"
        raise InputError(
            f"{path} takes {found}. An image encoder takes one input, (N, C, H, W) or (N, H, W, C): "
            "export the vision part alone."
        )
    return inputs[0]


def _chosen_output(session: Any, path: Path, wanted: str | None) -> str:
    names: list[str] = [output.name for output in session.get_outputs()]
    if wanted in names or (wanted is None and len(names) == 1):
        return wanted or names[0]
    raise InputError(f"{path} has the outputs {', '.join(names)}. Name one, as in {path}:{names[-1]}.")
