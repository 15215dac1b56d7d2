"""What the tests of run, perplexity and bench share."""

import hashlib
import math
import struct
from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import lib

REAL_MODEL = "SmolLM2-135M-Instruct-Q4_K_M.gguf"


def generated_model(architecture: str = "llama") -> Path:
    path = lib.TEMP / f"{architecture}.gguf"
    if not path.exists():
        lib.run(lib.TOOLS / "make_model", architecture, path)
    return path


def most_adapters() -> tuple[list[str], list[dict[str, str]]]:
    """Flags for as many as the generated llama takes, and how a report lists them."""
    path = lib.TEMP / "adapter.gguf"
    lib.run(lib.TOOLS / "make_adapter", generated_model(), 1, path)
    sha256 = hashlib.sha256(path.read_bytes()).hexdigest()
    scales = [f"-0.{number}345678" for number in range(26, 10, -1)]
    flags = [word for scale in scales for word in ("--lora-scaled", f"{path}:{scale}")]
    return flags, [{"sha256": sha256, "scale": scale} for scale in scales]


def temp_file(name: str, contents: bytes) -> Path:
    path = lib.TEMP / name
    path.write_bytes(contents)
    return path


def expect_failure(part: str, *arguments: object, stdin: str = "") -> None:
    """The sanitized engine writes one line naming the cause, perhaps after the model's own."""
    result = lib.run(lib.HOSTED_ENGINE, *arguments, check=False, input=stdin)
    lines = [line for line in result.stderr.splitlines() if ", arithmetic " not in line]
    assert result.returncode in (1, 2), f"status {result.returncode}: {result.stderr}"
    assert len(lines) == 1 and part in lines[0], f"{lines} for {part!r}"
    assert result.stdout == ""


@dataclass
class SavedLogits:
    """A --save-logits file, read as docs/commands.md lays it out."""

    vocabulary: int
    context: int
    tokens: list[int]
    rows: list[Sequence[int]]

    @staticmethod
    def read(path: Path) -> "SavedLogits":
        data = path.read_bytes()
        magic, vocabulary, context, chunks, bits = struct.unpack_from("<8s4I", data)
        assert (magic, bits) == (b"ILOGITS1", 16)
        values = array("i", data[24:])
        count = chunks * context
        assert len(values) == count * (1 + vocabulary)
        starts = range(count, len(values), vocabulary)
        rows: list[Sequence[int]] = [values[start : start + vocabulary] for start in starts]
        return SavedLogits(vocabulary, context, list(values[:count]), rows)

    def scored_positions(self) -> list[int]:
        half = self.context // 2
        return [i for i in range(len(self.tokens)) if half <= i % self.context < self.context - 1]


def log_softmax(logits: Sequence[float]) -> list[float]:
    top = max(logits)
    total = top + math.log(math.fsum(math.exp(logit - top) for logit in logits))
    return [logit - total for logit in logits]


def base_file(context: int, tokens: Sequence[int], rows: Sequence[Sequence[float]]) -> bytes:
    """llama-perplexity's file, from the log-probabilities of each scored position."""
    vocabulary = len(rows[0])
    data = b"_logits_" + struct.pack("<3I", context, vocabulary, len(tokens) // context)
    data += array("i", tokens).tobytes()
    for row in rows:
        low = max(min(row), max(row) - 16)
        scale = (max(row) - low) / 65535
        codes = [round((value - low) / scale) if value > low else 0 for value in row]
        data += (
            struct.pack("<2f", scale, low) + array("H", codes + [0] * (vocabulary % 2)).tobytes()
        )
    return data
