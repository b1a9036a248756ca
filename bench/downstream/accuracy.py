"""How far a converted model with pretrained weights is from the original, on English text."""

import pydoc_data.topics
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from bench.downstream.runtimes import Feed
from bench.judge import Array, sample_feed


def passages(repository: str, count: int, length: int) -> Array:
    """Rows of tokens. The text is the prose of Python's language reference, which Python ships."""
    paragraphs = "\n\n".join(pydoc_data.topics.topics.values()).split("\n\n")
    prose = [" ".join(text.split()) for text in paragraphs if re.match(r"[A-Z].*\n\w.*\n\w", text)]
    tokenizer = Tokenizer.from_file(hf_hub_download(repository, "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(length)
    rows = [row.ids for row in tokenizer.encode_batch(list(dict.fromkeys(prose)))]
    return np.array([row for row in rows if len(row) == length][:count], np.int64)


def sentence_feed(_: Path) -> Feed:
    tokens = passages("Xenova/all-MiniLM-L6-v2", 32, 48)
    return {"input_ids": tokens, "attention_mask": tokens * 0 + 1, "token_type_ids": tokens * 0}


def embedding_errors(_: Feed, actual: Array, expected: Array) -> dict[str, float]:
    ours, theirs = actual.mean(1, np.float64), expected.mean(1, np.float64)
    lengths = np.linalg.norm(ours, axis=1) * np.linalg.norm(theirs, axis=1)
    return {"cosine distance": float(1 - ((ours * theirs).sum(1) / lengths).mean())}


def prompt_feed(model: Path) -> Feed:
    """Whole passages, after an empty cache."""
    tokens = passages("HuggingFaceTB/SmolLM2-135M-Instruct", 12, 64)
    feed = {name: value.repeat(len(tokens), 0) for name, value in sample_feed(model, 0).items()}
    return feed | {"input_ids": tokens, "attention_mask": tokens * 0 + 1}


def log_softmax(logits: Array) -> Array:
    shifted: Array = logits - logits.max(-1, keepdims=True)
    shifted -= np.log(np.exp(shifted).sum(-1, keepdims=True))
    return shifted


def language_errors(feed: Feed, actual: Array, expected: Array) -> dict[str, float]:
    ours, theirs = log_softmax(actual), log_softmax(expected)
    chances = np.take_along_axis(ours[:, :-1], feed["input_ids"][:, 1:, None], -1)
    return {
        "perplexity": float(np.exp(-chances.mean())),
        "KL divergence": float((np.exp(theirs) * (theirs - ours)).sum(-1).mean()),
    }


@dataclass
class Task:
    feed: Callable[[Path], Feed]
    errors: Callable[[Feed, Array, Array], dict[str, float]]


TASKS = {
    "minilm": Task(sentence_feed, embedding_errors),
    "smollm2": Task(prompt_feed, language_errors),
}
