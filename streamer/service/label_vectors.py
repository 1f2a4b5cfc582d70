"""Give each label its vector: from the store, or else from the encoder by way of the store."""

from streamer.pretrained.encoder import Encoder
from streamer.store.labels import vectors
from streamer.store.store import Store
from streamer.text.document import encoded
from streamer.training.example import Example


def with_vectors(
    store: Store, encoder: Encoder, examples: list[Example], most_to_encode: int | None
) -> list[Example] | None:
    """If any vector is missing, this encodes and stores some, and returns None: ask again."""
    stored = vectors.read(store.db, encoder.id, (example.key for example in examples))
    if missing := [example for example in examples if example.key not in stored][:most_to_encode]:
        new = encoder.encode([example.document.text for example in missing])
        vectors.add(store.db, encoder.id, {e.key: v for e, v in zip(missing, new, strict=True)})
        return None
    return [e._replace(document=encoded(e.document, stored[e.key])) for e in examples]
