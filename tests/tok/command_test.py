"""The tokenize command, on a vocabulary whose ids 0 to 255 are the bytes."""

import sys
from pathlib import Path

import vocabulary_file
from vocabulary_file import ALPHABET, CONTROL, NORMAL, UNUSED

import lib

KEYS = {
    "model": "gpt2",
    "tokens": [*ALPHABET, "'s", "<s>"],
    "token_type": [UNUSED if byte == 4 else NORMAL for byte in range(257)] + [CONTROL],
    "merges": ["' s"],
    "bos_token_id": 257,
    "add_bos_token": True,
}
MODEL = vocabulary_file.write(lib.TEMP / "toy.gguf", pre="gpt-2", **KEYS)


def tokenize(*arguments, **options):
    return lib.engine("tokenize", "-m", MODEL, *arguments, **options)


@lib.test
def tokenize_honours_its_switches():
    assert tokenize("-p", "a's").stdout == "257 97 256\n"
    assert tokenize("-p", "", "--no-bos").stdout == "\n"
    assert tokenize("-p", "<s>").stdout == "257\n"
    assert tokenize("-p", "<s>", "--no-parse-special").stdout == "257 60 115 62\n"
    assert tokenize("-p", "a", "--show-count").stdout == "257 97\nTotal number of tokens: 2\n"
    assert tokenize("-p", "\\n", "--no-bos").stdout == "92 110\n"


@lib.test
def tokenize_takes_bytes_as_they_are():
    data = b"\xef\xbb\xbfa\r\n\0\xff\\n\n" * 10_000
    path = lib.TEMP / "text"
    path.write_bytes(data)
    expected = " ".join(map(str, data)).encode() + b"\n"
    assert tokenize("--no-bos", "-f", path, text=False).stdout == expected
    assert tokenize("--no-bos", "--stdin", input=data, text=False).stdout == expected


@lib.test
def tokenize_warns_of_lost_bytes_and_of_a_missing_rule():
    result = tokenize("-p", "a\4")
    assert result.stdout == "257 97\n"
    assert "no token for 1 of the text's bytes" in result.stderr
    old = vocabulary_file.write(lib.TEMP / "old.gguf", **KEYS)
    result = lib.engine("tokenize", "-m", old, "-p", "'s")
    assert result.stdout == "257 39 115\n"
    assert "tokenizer.ggml.pre is missing" in result.stderr
    result = lib.engine("tokenize", "-m", old, "-p", "'s", "--split-rule", "gpt-2")
    assert (result.stdout, result.stderr) == ("257 256\n", "")


@lib.test
def tokenize_refuses_in_one_line():
    command = (lib.ENGINE, "tokenize", "-m", MODEL)
    lib.expect_refusal("exactly one of", *command)
    lib.expect_refusal("exactly one of", *command, "-p", "a", "--stdin")
    lib.expect_refusal("absent.txt", *command, "-f", lib.TEMP / "absent.txt")
    lib.expect_refusal('"tekken" is not supported', *command, "-p", "a", "--split-rule", "tekken")


@lib.test
def unicode_table_is_what_its_generator_prints():
    result = lib.run(sys.executable, "tests/tools/unicode_table.py", check=False)
    if "needs the Python package" in result.stderr:
        lib.skip(result.stderr)
    assert result.stdout == Path("tok/unicode_table.c").read_text(), result.stderr or "they differ"
