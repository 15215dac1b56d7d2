"""The engine against a second implementation, written from the documents alone."""

import struct
from hashlib import sha256

from arithmetic import cut
from extremes import scatter
from forward import Model

import lib

TEXT = lib.TEMP / "text"
TEXT.write_text("".join(f"{n * n}: the quick fox ran on and on, {n} times!\n" for n in range(20)))


def generated(architecture):
    path = lib.TEMP / f"{architecture}.gguf"
    lib.run(lib.TOOLS / "make_model", architecture, path)
    return path


def logits_match(path, context):
    saved = lib.TEMP / "saved"
    chunk = ("-f", TEXT, "-c", context, "--chunks", 1)
    lib.engine("perplexity", "-m", path, *chunk, "--save-logits", saved)
    numbers = [number for (number,) in struct.iter_unpack("<i", saved.read_bytes()[8:])]
    tokens, rows = numbers[4 : 4 + context], cut(numbers[4 + context :], numbers[0])
    assert len(rows) == context
    assert len(set(numbers)) > numbers[0], "too few distinct logits to show anything"
    model = Model(path)
    for position, (token, row) in enumerate(zip(tokens, rows, strict=True)):
        differences = [abs(a - b) for a, b in zip(model(token), row, strict=True) if a != b]
        assert not differences, f"position {position}: {len(differences)} off by {max(differences)}"


# Attention's second tile starts at position 64, and its third at 128.
for name, positions in (("llama", 24), ("qwen2", 132), ("qwen3", 24), ("gpt2", 70)):
    lib.run_test(f"{name}_logits_match_the_document", logits_match, generated(name), positions)


def extreme_logits_match(architecture, seed):
    path = generated(architecture)
    scatter(path, seed)
    logits_match(path, 4)


for seed, name in enumerate(("llama", "qwen2", "qwen3", "gpt2", "qwen2", "qwen3")):
    lib.run_test(f"{name}_extremes_{seed}_match_the_document", extreme_logits_match, name, seed)


@lib.test
def greedy_digest_matches_the_document():
    path, prompt, count = generated("qwen2"), "the quick fox", 12
    model = Model(path)
    for word in lib.engine("tokenize", "-m", path, "-p", prompt).stdout.split():
        logits = model(int(word))
    chain = bytes(32)
    for _ in range(count):
        chunks = [struct.pack(f"<{len(chunk)}i", *chunk) for chunk in cut(logits, 4096)]
        chain = sha256(chain + b"".join(sha256(chunk).digest() for chunk in chunks)).digest()
        logits = model(max(range(256), key=logits.__getitem__))
    # Only the byte tokens stay, so that no end token cuts the answer short.
    bans = [f"--logit-bias={token}-inf" for token in range(256, len(logits))]
    greedy = ("--raw", "-p", prompt, "-n", count, "--temp", 0, *bans)
    assert f"digest: {chain.hex()}\n" in lib.engine("run", "-m", path, *greedy, "--digest").stderr
