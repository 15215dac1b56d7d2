"""The tokenizer against the regex package, Hugging Face's tokenizers and llama-tokenize.

SEED picks other random texts. THOROUGH=1 makes them longer, and takes all of WikiText's test split
and every code point.
"""

import ast
import functools
import json
import os
import random
import sys
import unicodedata

import vocabulary_file
from vocabulary_file import ALPHABET, CONTROL, NORMAL, USER_DEFINED, spell

import lib

THOROUGH = os.environ.get("THOROUGH") == "1"
SCALE = 20 if THOROUGH else 1
SEED = os.environ.get("SEED", "0")

GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
QWEN2 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}|"
    r" ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
UPPER, LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
LEAD, ENDING = r"[^\r\n\p{L}\p{N}]?", r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
GPT4O = (
    f"{LEAD}{UPPER}*{LOWER}+{ENDING}|{LEAD}{UPPER}+{LOWER}*{ENDING}|"
    r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
RULES = {
    "gpt-4o": [GPT4O],
    "qwen35": [QWEN2.replace(r"\p{L}+", r"[\p{L}\p{M}]+").replace(r"^\s", r"^\s\p{M}")],
    "gpt-2": [GPT2],
    "qwen2": [QWEN2],
    "llama-bpe": [QWEN2.replace(r"|\p{N}|", r"|\p{N}{1,3}|")],
    "smollm": [r"\p{N}", GPT2],
    "default": [r"[\p{P}$+<=>^~|]+", GPT2, r"\p{N}+", "[0-9]{3}"],
}

COMMON = [
    *"    ''\n\n\r\t\v\f\x85\xa0\u2028\u3000\u200b\ufeff",
    *"sStTdDmMa0123456789½٣.,!?-$+<=>^~|`«é\u0301中😀",
    *["re", "RE", "ve", "ll", "Ll", "\r\n", "000", "'s", "'re", "'VE", "'ll"],
]
WORDS = [" the", " tokenizer", "ing", " Привет", "你好", "http://", "====", "\n    ", "<|", "|>"]
CASED_OR_MARKS = ("Lu", "Lt", "Ll", "Mn", "Mc", "Me")
# Every peer has these, whatever its version of Unicode.
OLD_CHARACTERS = [
    chr(code)
    for code in range(0x20, 0x20100)
    if (category := unicodedata.ucd_3_2_0.category(chr(code))) not in ("Cn", "Cs")
    if category not in ("Co", "Lo") or code % 64 == 1  # or ideographs would crowd out the rest
]


def random_text(rng, parts, count):
    return "".join(
        rng.choice(parts if rng.random() < 0.9 else OLD_CHARACTERS) for _ in range(count)
    )


def text_file(text):
    path = lib.TEMP / "text"
    path.write_bytes(text.encode())
    return path


def our_ids(model, text, *flags):
    output = lib.engine("tokenize", "-m", model, "-f", text_file(text), *flags).stdout
    return [int(word) for word in output.split()]


def llama_ids(model, text):
    tool = lib.need_tool("llama-tokenize")
    output = lib.run(tool, "-m", model, "-f", text_file(text), "--ids", "--no-escape").stdout
    return ast.literal_eval(output)


def assert_same(ours, theirs):
    assert theirs, "nothing was compared"
    if ours != theirs:
        pairs = zip([*ours, None], [*theirs, None], strict=False)
        at = next(i for i, (a, b) in enumerate(pairs) if a != b)
        near = slice(max(at - 3, 0), at + 4)
        raise AssertionError(f"at {at}: ours {ours[near]!a}, theirs {theirs[near]!a}")


@functools.cache
def revealing_vocabulary(extra):
    """Short texts, and a vocabulary in which any stretch of one merges into a single token, so
    that the tokens show the pieces."""
    rng = random.Random(SEED)
    cases = [random_text(rng, COMMON + list(extra), rng.randint(1, 6)) for _ in range(1000 * SCALE)]
    merges = {}
    for character in sorted(set("".join(cases))):
        spelling = spell(character.encode())
        merges |= {(spelling[:i], spelling[i]): None for i in range(1, len(spelling))}
    for case in cases:
        units = [spell(character.encode()) for character in case]
        for start in range(len(units)):
            for end in range(start + 2, len(units) + 1):
                for cut in range(start + 1, end):
                    merges["".join(units[start:cut]), "".join(units[cut:end])] = None
    tokens = list(dict.fromkeys(ALPHABET + [left + right for left, right in merges]))
    keys = {
        "model": "gpt2",
        "tokens": [*tokens, "<next case>"],
        "token_type": [NORMAL] * len(tokens) + [USER_DEFINED],
        "merges": [" ".join(pair) for pair in merges],
        "add_bos_token": False,
    }
    return cases, keys


def pieces_match_the_expressions(rule):
    regex = lib.need_module("regex")
    cases, keys = revealing_vocabulary("ſ\x1c//ЖǅʰA\u0301")
    expected = []
    for case in cases:
        pieces = [case]
        for expression in RULES[rule]:
            pieces = [
                cut for piece in pieces for cut in regex.split(f"({expression})", piece) if cut
            ]
        expected += [spell(piece.encode()) for piece in pieces] + ["<next case>"]
    model = vocabulary_file.write(lib.TEMP / "revealing.gguf", pre=rule, **keys)
    ids = our_ids(model, "".join(case + "<next case>" for case in cases))
    assert_same([keys["tokens"][i] for i in ids], expected)


def pieces_match_llama_cpp(rule):
    cases, keys = revealing_vocabulary("")
    model = vocabulary_file.write(lib.TEMP / "revealing.gguf", pre=rule, **keys)
    text = "<next case>".join(cases).replace("ſ", "s")
    if rule == "gpt-4o":  # llama.cpp knows only ASCII cases, and keeps marks out of words
        text = "".join(
            c for c in text if c.isascii() or unicodedata.category(c) not in CASED_OR_MARKS
        )
    theirs = [keys["tokens"][i] for i in llama_ids(model, text)]
    assert_same([keys["tokens"][i] for i in our_ids(model, text)], theirs)


def mixed_text(extra):
    return "x" + random_text(random.Random(SEED), COMMON + WORDS + extra, 20_000 * SCALE)


def wiki_text():
    text = lib.need_data("text/wiki.test.raw").read_bytes().decode()
    return text if THOROUGH else text[:100_000]


def from_hugging_face(name, rule):
    """The folder's tokenizer.json as a vocabulary-only file."""
    spec = json.loads((lib.need_model(name) / "tokenizer.json").read_bytes())
    tokens = sorted(spec["model"]["vocab"], key=spec["model"]["vocab"].get)
    added = {token["content"] for token in spec["added_tokens"]}
    return vocabulary_file.write(
        lib.TEMP / f"{name}.gguf",
        model="gpt2",
        pre=rule,
        tokens=tokens,
        token_type=[CONTROL if token in added else NORMAL for token in tokens],
        merges=[m if isinstance(m, str) else " ".join(m) for m in spec["model"]["merges"]],
    )


def ids_match_hugging_face(name, rule, make_text):
    tokenizers = lib.need_module("tokenizers")
    model = from_hugging_face(name, rule)
    peer = tokenizers.Tokenizer.from_file(str(lib.need_model(name) / "tokenizer.json"))
    text = make_text()
    assert_same(our_ids(model, text), peer.encode(text).ids)


def ids_match_llama_cpp(make_model, specials):
    model = make_model()
    text = mixed_text(specials).replace("ſ", "s") + wiki_text()
    assert_same(our_ids(model, text), llama_ids(model, text))


def classes_match_hugging_face():
    """Each code point, after a letter, a digit and a symbol: it joins the one of its own class."""
    split = lib.need_module("tokenizers").pre_tokenizers.ByteLevel(add_prefix_space=False)
    merges = [f"{lead} {byte}" for lead in "a1!" for byte in ALPHABET]
    tokens = ALPHABET + [merge.replace(" ", "") for merge in merges]
    model = vocabulary_file.write(
        lib.TEMP / "classes.gguf", model="gpt2", pre="gpt-2", tokens=tokens, merges=merges
    )
    codes = [code for code in range(0x80, sys.maxunicode + 1) if not 0xD800 <= code < 0xE000]
    for start in range(0, len(codes), 50_000):
        text = "".join(f"a{c}\n1{c}\n!{c}\n" for c in map(chr, codes[start : start + 50_000]))
        pieces = (piece for piece, _ in split.pre_tokenize_str(text))
        theirs = [piece[:2] for piece in pieces if piece[0] in "a1!"]
        assert_same([tokens[i] for i in our_ids(model, text) if tokens[i][0] in "a1!"], theirs)


for rule in RULES:
    lib.run_test(f"tok_{rule}_pieces_match_regex", pieces_match_the_expressions, rule)
    lib.run_test(f"tok_{rule}_pieces_match_llama_cpp", pieces_match_llama_cpp, rule)

SPECIALS = ["<|endoftext|>", "<|im_start|>", "<|im_end|>", "<|eot_id|>", "<|user|>", "<s>"]
for name, rule in (("SmolLM2-135M-Instruct", "smollm"), ("gpt2", "gpt-2")):
    random_unicode = functools.partial(mixed_text, [*SPECIALS, "\0", "\4", "\x1d", "\U00040000"])
    for kind, make_text in (("wiki", wiki_text), ("random", random_unicode)):
        title = f"tok_{name}_{kind}_ids_match_hugging_face"
        lib.run_test(title, ids_match_hugging_face, name, rule, make_text)
    make_model = functools.partial(from_hugging_face, name, rule)
    lib.run_test(f"tok_{name}_ids_match_llama_cpp", ids_match_llama_cpp, make_model, SPECIALS)

for name in ("llama-bpe", "qwen2", "llama-spm", "phi-3"):
    make_model = functools.partial(lib.need_data, f"tokenizers/ggml-vocab-{name}.gguf")
    lib.run_test(f"tok_{name}_ids_match_llama_cpp", ids_match_llama_cpp, make_model, SPECIALS)


def qwen35_vocabulary():
    path = lib.need_llama_convert().parent / "models/ggml-vocab-qwen35.gguf"
    return path if path.exists() else lib.skip_unavailable(f"{path} is absent")


lib.run_test("tok_qwen35_ids_match_llama_cpp", ids_match_llama_cpp, qwen35_vocabulary, SPECIALS)

if THOROUGH:
    lib.run_test("tok_classes_match_hugging_face", classes_match_hugging_face)
