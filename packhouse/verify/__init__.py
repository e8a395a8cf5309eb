"""Checking each sentence of an answer against the pack that it was written from, with no language model."""

from packhouse.verify.answer_check import verify

__all__ = ["verify"]
