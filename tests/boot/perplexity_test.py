"""`engine perplexity`, against the same sums in doubles and against llama-perplexity."""

import json
import math
import random
import re
import statistics
import struct

from commands import (
    REAL_MODEL,
    SavedLogits,
    base_file,
    expect_failure,
    generated_model,
    log_softmax,
    most_adapters,
    temp_file,
)

import lib

MODEL = generated_model()
WORDS = "the quick brown fox jumps over a lazy dog and then it rests for one hour"
TEXT = temp_file("text", " ".join(random.Random(0).choices(WORDS.split(), k=900)).encode() + b"\n")
CONTEXT, CHUNKS = 33, 3
COMMAND = ("perplexity", "-m", MODEL, "-f", TEXT, "-c", CONTEXT, "--chunks", CHUNKS)


def figures(*arguments):
    return json.loads(lib.engine(*arguments, "--json").stdout)


PLAIN = figures(*COMMAND, "--save-logits", lib.TEMP / "saved")
SAVED = SavedLogits.read(lib.TEMP / "saved")
POSITIONS = SAVED.scored_positions()
OURS = [log_softmax([logit / 65536 for logit in SAVED.rows[i]]) for i in POSITIONS]
TOKENS = [int(word) for word in lib.engine("tokenize", "-m", MODEL, "-f", TEXT).stdout.split()]
BASE = base_file(CONTEXT, TOKENS[: CONTEXT * CHUNKS], OURS)


def losses(rows):
    return [-row[SAVED.tokens[i + 1]] for i, row in zip(POSITIONS, rows, strict=True)]


@lib.test
def perplexity_is_the_mean_loss_over_second_halves():
    assert (PLAIN["chunks"], PLAIN["context"], PLAIN["n"]) == (CHUNKS, CONTEXT, CHUNKS * 16)
    loss = losses(OURS)
    ppl = math.exp(statistics.mean(loss))
    assert math.isclose(PLAIN["ppl"], ppl, rel_tol=1e-6)
    error = ppl * statistics.stdev(loss) / math.sqrt(len(loss))
    assert math.isclose(PLAIN["ppl_error"], error, rel_tol=1e-5)
    assert "mean_kl" not in PLAIN
    assert str(PLAIN["ppl"]) in lib.engine(*COMMAND).stdout


@lib.test
def perplexity_ignores_threads_batch_and_saving():
    assert figures(*COMMAND, "-t", 3, "-b", 5) == PLAIN
    assert json.loads(lib.run(lib.HOSTED_ENGINE, *COMMAND, "--json").stdout) == PLAIN


@lib.test
def perplexity_against_its_own_logits_finds_no_divergence():
    base = temp_file("base", BASE)
    got = figures("perplexity", "-m", MODEL, "--kl-divergence-base", base)
    assert got == figures(*COMMAND, "--kl-divergence-base", base)
    assert got["ppl"] == PLAIN["ppl"] and got["same_top"] == 1
    assert abs(got["mean_kl"]) < 2e-5 and 0 <= got["corrected_kl"] < 1e-8


@lib.test
def perplexity_measures_a_planted_divergence():
    noise = random.Random(1)
    rows = [log_softmax([value + noise.gauss(0, 0.5) for value in row]) for row in OURS]
    base = temp_file("base", base_file(CONTEXT, TOKENS[: CONTEXT * CHUNKS], rows))
    got = figures(*COMMAND, "--kl-divergence-base", base)
    pairs = list(zip(rows, OURS, strict=True))
    kl = [sum(math.exp(p) * (p - q) for p, q in zip(*pair, strict=True)) for pair in pairs]
    same = statistics.mean(p.index(max(p)) == q.index(max(q)) for p, q in pairs)
    assert math.isclose(got["mean_kl"], statistics.mean(kl), rel_tol=1e-3)
    assert math.isclose(got["max_kl"], max(kl), rel_tol=1e-3)
    assert 0 < same < 1 and abs(got["same_top"] - same) < 1e-6
    floors = [16 - max(row) for row in rows]
    clipped = [min(pair) for pair in zip(losses(rows), floors, strict=True)]
    assert math.isclose(got["base_ppl"], math.exp(statistics.mean(clipped)), rel_tol=1e-4)


@lib.test
def perplexity_says_when_there_are_fewer_chunks():
    result = lib.engine(*COMMAND, "--chunks", 9, "--kl-divergence-base", temp_file("base", BASE))
    assert "only 3" in result.stderr


@lib.test
def perplexity_refuses_a_base_that_does_not_match():
    def patched(offset, value):
        return BASE[:offset] + struct.pack("<I", value) + BASE[offset + 4 :]

    tokens = TOKENS[: CONTEXT * CHUNKS]
    for part, contents in [
        ("cut short", BASE[:-1]),
        ("too long", BASE + b"\0"),
        ("not a file written by", b""),
        ("other tokens: number 40", patched(20 + 4 * 40, TOKENS[40] ^ 1)),
        ("outside its vocabulary", patched(20, 2**31)),
        ("row 0 is damaged", patched(20 + 4 * len(tokens), 0x7FC00000)),
        ("but the model's is", base_file(CONTEXT, tokens, [[*row, -99] for row in OURS])),
        ("context of 99, but -c is 33", base_file(99, tokens, [OURS[0]] * 49)),
    ]:
        expect_failure(part, *COMMAND, "--kl-divergence-base", temp_file("base", contents))


@lib.test
def perplexity_refuses_bad_flags_and_files():
    expect_failure("-f FILE", "perplexity", "-m", MODEL)
    for part, *arguments in [
        ("--chunks", "--chunks", 0),
        ("-c", "-c", 2),
        ("absent", "-f", lib.TEMP / "absent"),
        ("absent", "--kl-divergence-base", lib.TEMP / "absent"),
        ("absent", "--save-logits", lib.TEMP / "absent" / "file"),
        ("fewer than one chunk", "-f", temp_file("short", b"hi")),
        ("UTF-16", "-f", temp_file("wide", "hello".encode("utf-16"))),
        ("needs --kl-divergence-base", "--kl-divergence"),
        ("would overwrite", "--save-logits", MODEL),
        ("would overwrite", "--save-logits", TEXT),
    ]:
        expect_failure(part, *COMMAND, *arguments)


@lib.test
def perplexity_agrees_with_llama_perplexity_on_real_weights():
    peer, quantize = lib.need_tool("llama-perplexity"), lib.need_tool("llama-quantize")
    model, wide, base = lib.need_model(REAL_MODEL), lib.TEMP / "f32.gguf", lib.TEMP / "peer"
    lib.run(quantize, "--allow-requantize", model, wide, "F32")
    task = ("-f", TEXT, "-c", 64, "--chunks", 2, "--kl-divergence-base", base)
    exact = ("-b", 64, "-ctk", "f32", "-ctv", "f32", "-fa", "off")
    output = lib.run(peer, "-m", wide, *task, *exact)
    ppl = float(re.search(r"PPL = ([\d.]+)", output.stdout + output.stderr)[1])
    got = figures("perplexity", "-m", model, *task)
    assert got["n"] == 62 and math.isclose(got["ppl"], ppl, rel_tol=2e-3)
    assert got["corrected_kl"] < 2e-5


@lib.test
def the_report_names_adapters_and_modes():
    flags, adapters = most_adapters()
    report = figures(*COMMAND, *flags, "--kv-type", "i4")
    assert (report["adapters"], report["modes"]) == (adapters, {"kv_type": "i4"})
    assert not {"adapters", "modes"} & set(PLAIN)
