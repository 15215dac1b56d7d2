"""The engine against a second implementation, written from the documents alone."""

import struct

from arithmetic import cut
from extremes import scatter
from forward import Model
from model_file import ModelFile
from variants import VARIANTS
from weights import Adapter

import lib

MAKE_MODEL = lib.TOOLS / "make_model"
TEXT = lib.TEMP / "text"
TEXT.write_text("".join(f"{n * n}: the quick fox ran on and on, {n} times!\n" for n in range(20)))


def generated(architecture):
    path = lib.TEMP / f"{architecture}.gguf"
    lib.run(MAKE_MODEL, architecture, path)
    return path


def logits_match(path, context, adapters=()):
    saved = lib.TEMP / "saved"
    chunk = ("-f", TEXT, "-c", context, "--chunks", 1)
    chunk += tuple(f"--lora-scaled={file}:{scale}" for file, scale in adapters)
    lib.engine("perplexity", "-m", path, *chunk, "--save-logits", saved)
    numbers = [number for (number,) in struct.iter_unpack("<i", saved.read_bytes()[8:])]
    tokens, rows = numbers[4 : 4 + context], cut(numbers[4 + context :], numbers[0])
    assert len(rows) == context
    assert len(set(numbers)) > numbers[0], "too few distinct logits to show anything"
    opened = [Adapter(ModelFile(file), round(scale * 2**28)) for file, scale in adapters]
    ours = Model(ModelFile(path), opened)(tokens, context)
    for position, (our_row, row) in enumerate(zip(ours, rows, strict=True)):
        differences = [abs(a - b) for a, b in zip(our_row, row, strict=True) if a != b]
        assert not differences, f"position {position}: {len(differences)} off by {max(differences)}"


# Attention's second tile starts at position 64, and its third at 128.
for name, positions in (
    ("llama", 24),
    ("qwen2", 132),
    ("qwen3", 24),
    ("gpt2", 70),
    ("low-bit", 24),
    ("phi3", 140),
):
    lib.run_test(f"{name}_logits_match_the_document", logits_match, generated(name), positions)


def adapted_logits_match(architecture, scales):
    path = generated(architecture)
    adapters = [(lib.TEMP / f"adapter{seed}.gguf", scale) for seed, scale in enumerate(scales)]
    for seed, (file, _) in enumerate(adapters):
        lib.run(lib.TOOLS / "make_adapter", path, seed, file)
    logits_match(path, 4, adapters)


for name, its_scales in (("gpt2", [1000]), ("granitemoe", [1, -0.7]), ("qwen35", [0.3])):
    lib.run_test(f"{name}_with_lora_matches_the_document", adapted_logits_match, name, its_scales)


def extreme_logits_match(architecture, seed):
    path = generated(architecture)
    scatter(path, seed)
    logits_match(path, 4)


def variant_logits_match(variant):
    path = generated(variant.model)
    variant.rewrite(path)
    logits_match(path, 6)


for name, variant in VARIANTS.items():
    lib.run_test(f"{name}_logits_match_the_document", variant_logits_match, variant)

PLAIN = [name for name in lib.run(MAKE_MODEL, "--list").stdout.split() if "+" not in name]
for seed, name in enumerate(["qwen2", "qwen3", *PLAIN]):
    lib.run_test(f"{name}_extremes_{seed}_match_the_document", extreme_logits_match, name, seed)
