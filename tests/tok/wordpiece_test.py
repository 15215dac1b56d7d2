"""WordPiece against Hugging Face's tokenizers. THOROUGH=1 takes every code point."""

import json
import os
import random
import sys
from pathlib import Path

import vocabulary_file
from vocabulary_file import CONTROL, NORMAL

import lib

tokenizers = lib.need_module("tokenizers")
THOROUGH = os.environ.get("THOROUGH") == "1"
MARKERS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
HARD = [
    *" \t\n\r\x00\x0b\x1f\x7f\x85\xa0\xad\u2028\u3000\u200b\u200d\ufeff\ufffd\ue000",
    *"aAzZ09.,'#$^`~«—¿≠\u037eéÉİıßẞΣςǅﬁÅ\u0301\u0345\u0903中\uf900\U00020000\U0002b820あが한각😀",
    *[
        "##",
        "e\u0301",
        "ΟΔΟΣ",
        "unaffable",
        "Tokenizers",
        "हिन्दी",
        "مُحَمَّد",
        "ไทย",
        "x" * 49,
        "é" * 51,
    ],
    *[*MARKERS, "[cls]", "[SEP", "[unused1]"],
]


def save(peer, **keys):
    pieces = sorted(peer.get_vocab(), key=peer.token_to_id)
    spelled = [
        piece if piece in MARKERS else piece[2:] if piece[:2] == "##" else "\u2581" + piece
        for piece in pieces
    ]
    types = [CONTROL if piece in MARKERS else NORMAL for piece in pieces]
    path = lib.TEMP / "wordpiece.gguf"
    return vocabulary_file.write(path, model="bert", tokens=spelled, token_type=types, **keys)


def our_ids(file, text, *flags):
    (lib.TEMP / "text").write_bytes(text.encode())
    output = lib.run(lib.HOSTED_ENGINE, "tokenize", "-m", file, "-f", lib.TEMP / "text", *flags)
    return [int(word) for word in output.stdout.split()]


def assert_agree(file, peer, text):
    ours, theirs = our_ids(file, text, "--no-bos"), peer.encode(text, add_special_tokens=False)
    for at, (a, b) in enumerate(zip(ours, theirs.ids, strict=False)):
        assert a == b, f"{a} for {b}, at {text[slice(*theirs.offsets[at])]!a}"
    assert len(ours) == len(theirs.ids) > 0


def each_setting(peer):
    for lowercase, strip in [(True, None), (False, None), (True, False), (False, True)]:
        peer.normalizer = tokenizers.normalizers.BertNormalizer(
            lowercase=lowercase, strip_accents=strip
        )
        keys = {"normalizer.lowercase": lowercase, "normalizer.strip_accents": strip}
        yield save(peer, **{key: value for key, value in keys.items() if value is not None})


@lib.test
def wordpiece_agrees_on_hard_text():
    peer = tokenizers.Tokenizer.from_file(
        str(lib.need_model("ms-marco-MiniLM-L6-v2/tokenizer.json"))
    )
    rng = random.Random(os.environ.get("SEED", "0"))
    text = "".join(rng.choices(HARD, k=30000)) + Path("README.md").read_text()
    text += " ".join(letter * count for letter in "aé한" for count in (33, 34, 99, 100, 101))
    for file in each_setting(peer):
        assert_agree(file, peer, text)


@lib.test
def wordpiece_agrees_on_each_character():
    """Every character is a piece here, so no difference hides in an unknown word."""
    dense = [
        *range(0x3400),
        *range(0xA000, 0xAD00),
        *range(0xF900, 0x12000),
        *range(0x1D000, 0x1F000),
    ]
    codes = range(0x110000) if THOROUGH else {*dense, *range(0, 0x110000, 97)}
    letters = [chr(code) for code in codes if not 0xD800 <= code < 0xE000 and code != 0x2581]
    normalize = tokenizers.normalizers.BertNormalizer(strip_accents=False).normalize_str
    results = tokenizers.normalizers.BertNormalizer().normalize_str("".join(letters))
    alphabet = sorted({*letters, *results, *normalize("".join(letters))} - {" "})
    pieces = [*MARKERS, *alphabet, *("##" + letter for letter in alphabet)]
    model = tokenizers.models.WordPiece({piece: i for i, piece in enumerate(pieces)})
    peer = tokenizers.Tokenizer(model)
    peer.pre_tokenizer = tokenizers.pre_tokenizers.BertPreTokenizer()
    for file in each_setting(peer):
        assert_agree(file, peer, " ".join(f"a{letter}b" for letter in letters))


@lib.test
def wordpiece_gives_llama_cpps_published_ids():
    file = lib.need_data("tokenizers/ggml-vocab-bert-bge.gguf")
    texts = Path(f"{file}.inp").read_bytes().decode().split("\n__ggml_vocab_test__\n")[:-1]
    lines = Path(f"{file}.out").read_text().splitlines()
    for text, line in zip(texts, lines, strict=True):
        assert our_ids(file, text) == [101, *map(int, line.split()), 102], json.dumps(text)


def table_is_what_its_generator_prints():
    printed = lib.run(sys.executable, "tests/tools/wordpiece_table.py").stdout
    assert printed == Path("tok/wordpiece_table.c").read_text()


if THOROUGH:
    lib.run_test("wordpiece_table_is_what_its_generator_prints", table_is_what_its_generator_prints)
