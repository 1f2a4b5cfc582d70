"""Where a pretrained model comes from: the Hugging Face hub, or a folder."""

import hashlib
from pathlib import Path

import huggingface_hub as hub
from huggingface_hub import errors

from streamer.errors import UsageError

# All that is ever downloaded or read. None of these can hold a pickle or code.
FILES = (
    "config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json", "vocab.txt",
    "vocab.json", "merges.txt",
)  # fmt: skip
_HUB_ERRORS = errors.HFValidationError, errors.RevisionResolutionError, errors.HTTPError, OSError  # type: ignore[attr-defined]


def revision_of(name: str, wanted: str | None) -> str:
    """The commit of a hub model's branch or tag, or a hash of a folder's files."""
    if Path(name).is_absolute():
        return _digest(Path(name))
    try:
        return hub.resolve_revision(name, revision=wanted).resolved
    except _HUB_ERRORS as error:
        raise _not_fetched(name, error) from None


def fetch(name: str, revision: str) -> Path:
    """The folder with the model's files. A download shows its progress on standard error."""
    if not Path(name).is_absolute():
        try:
            return Path(hub.snapshot_download(name, revision=revision, allow_patterns=list(FILES)))
        except _HUB_ERRORS as error:
            raise _not_fetched(name, error) from None
    if _digest(Path(name)) != revision:
        raise UsageError(
            f"the files in {name} are not those that the store's model was built with: put those "
            "back, or switch to these with `streamer bootstrap --pretrained`"
        )
    return Path(name)


def _digest(folder: Path) -> str:
    if not folder.is_dir():
        raise UsageError(f"the pretrained model's folder, {folder}, does not exist")
    whole = hashlib.sha256()
    for path in filter(Path.is_file, map(folder.joinpath, FILES)):
        with path.open("rb") as file:
            whole.update(path.name.encode() + hashlib.file_digest(file, "sha256").digest())
    return whole.hexdigest()[:40]


def _not_fetched(name: str, error: Exception) -> UsageError:
    cause = str(error).strip().partition("\n")[0]
    return UsageError(
        f"{name} is no folder here, and could not be fetched from the Hugging Face hub. Check "
        f"the name and the connection, or do without: `--pretrained none`. The cause: {cause}"
    )
