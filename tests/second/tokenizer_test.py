"""The engine's tokenizer against the second implementation's."""

from random import Random

from model_file import ModelFile
from tokenizer import RULES, Tokenizer

import lib
from tok import vocabulary_file

SPECIALS = ["<|end|>", "<|im_end|>", "</s>", "<s>", "<unk>", "<u>", "<u>▁", "[PAD3]", "<eos>", "ab"]
WORDS = [*"ab  \n\t▁é1", "\r\n", "'s", "'LL", "'ſ", "12345", "٣", "½", "\xa0", "\x1c", "\u3000"]
WORDS += ["$+", "…", "!?", "漢字", "🦙", "\x04", "\udcff", "\udce2\udc82", " the", "Hello", "[PAD"]


def same_ids(path, random, rule="", length=400):
    text = "".join(random.choices(WORDS * 2 + SPECIALS, k=length)).encode(errors="surrogateescape")
    flags = ("--split-rule", rule) if rule else ()
    theirs = lib.engine("tokenize", "-m", path, "--stdin", *flags, input=text, text=False).stdout
    ours = Tokenizer(ModelFile(path).metadata, rule).encode(text)
    assert ours == [int(word) for word in theirs.split()], f"{path.name} {rule}: {text!r}"


def on_published_vocabulary(name):
    same_ids(lib.need_data(f"tokenizers/ggml-vocab-{name}.gguf"), Random(name), length=2000)


for name in ("gpt-2", "llama-bpe", "llama-spm", "phi-3", "qwen2"):
    lib.run_test(f"second_tokenizer_on_{name}", on_published_vocabulary, name)


def random_vocabulary(random, bpe):
    """Small, with tokens that are missing, repeated or wrongly marked."""
    text = "".join(random.choices(WORDS, k=300))
    if bpe:
        data = vocabulary_file.spell(text.encode(errors="surrogateescape"))
    else:
        data = text.encode(errors="ignore").decode().replace(" ", "▁")
    tokens, merges = sorted({*data}), []
    for _ in range(200):
        at, left = random.randrange(len(data) - 4), random.choice((1, 1, 2))
        pair = data[at : at + left], data[at + left : at + left + random.choice((1, 1, 2))]
        tokens.append("".join(pair))
        merges.append(" ".join(pair))
    tokens = [token for token in tokens if random.random() < 0.9]
    types = random.choices((1, 4, 5), (50, 1, 1), k=len(tokens))
    bytes_ = [f"<0x{byte:02X}>" for byte in range(256) if random.random() < 0.7]
    specials = random.sample(SPECIALS, len(SPECIALS))
    keys = {
        "tokens": specials + tokens + bytes_,
        "token_type": random.choices(range(1, 6), k=len(specials)) + types,
        "bos_token_id": random.randrange(12),
        "eos_token_id": random.randrange(12),
    }
    keys["token_type"] += random.choices((6,) if bpe else (1, 6), k=len(bytes_))
    for flag in ("add_bos_token", "add_eos_token", "add_space_prefix"):
        if random.random() < 0.6:
            keys[flag] = random.random() < 0.5
    if bpe:
        keys |= {"model": "gpt2", "merges": merges}
    else:
        keys |= {"model": "llama", "scores": [-random.randrange(9) / 2 for _ in keys["tokens"]]}
    return vocabulary_file.write(lib.TEMP / "random.gguf", **keys)


@lib.test
def second_tokenizer_on_every_split_rule():
    for rule in " ".join(RULES).split():
        random = Random(rule)
        same_ids(random_vocabulary(random, bpe=True), random, rule)


@lib.test
def second_tokenizer_on_random_sentencepiece():
    for seed in range(60):
        random = Random(seed)
        same_ids(random_vocabulary(random, bpe=False), random)
