"""Labelled files, as people have them, read into rows and a task."""

from bootstrap.corpus.cells import escape_cell
from bootstrap.corpus.read import read_corpus
from bootstrap.corpus.records import Corpus, Hints, Skipped
from streamer.store.labels.seed_rows import Row

__all__ = ["Corpus", "Hints", "Row", "Skipped", "escape_cell", "read_corpus"]
