"""`embed`, and what the other commands make of an encoder."""

import json
import math
import sys

import lib

sys.path.append("tests/int/audit")
from faults import engine_with
from receipts import changed, commands, line, new_path, resealed, saved, verify

BERT, RANKER, QWEN, QWEN_RANKER = map(
    commands.generated_model, ["bert", "bert-rank", "qwen3-embed", "qwen3-rank"]
)


def embed(*flags, model=BERT, stdin=""):
    result = lib.run(lib.HOSTED_ENGINE, "embed", "-m", model, *flags, input=stdin)
    return [json.loads(text) for text in result.stdout.splitlines()]


def receipt_of(*flags, model=BERT):
    path = new_path()
    embed(*flags, "--receipt", path, model=model)
    return json.loads(path.read_bytes())


@lib.test
def texts_come_from_flags_lines_or_a_whole_file():
    both = embed("-p", "one", "-p", "two é")
    assert len(both[0]) == 96 and both[0] != both[1] and abs(math.hypot(*both[0]) - 1) < 1e-6
    assert embed(stdin="one\ntwo é") == both
    assert embed("-f", saved("\ufeffone\r\ntwo é\r\n\r\n")) == both
    assert embed("--whole", stdin="a\n\nb\n", model=QWEN) == embed("-p", "a\n\nb", model=QWEN)


@lib.test
def more_lines_than_a_request_holds_keep_their_order():
    lines = "".join(f"{'abc'[i % 3]}\n" for i in range(2100))
    output = lib.engine("embed", "-m", BERT, "--dimensions", 2, input=lines).stdout.splitlines()
    assert output == output[:3] * 700 and len(set(output)) == 3
    words = ("embed", "-m", BERT, "--dimensions", 2)
    late = lib.engine(*words, input=lines + "a " * 1100, check=False)
    assert late.returncode == 1 and "input 2101 has 1102 tokens" in late.stderr


@lib.test
def texts_too_large_for_one_receipt_get_several():
    path, lines = new_path(), ("\x01" * 2**20 + "\n") * 11
    output = lib.engine("embed", "-m", BERT, "--receipt", path, input=lines).stdout
    assert output.count("\n") == 11 and path.read_bytes().count(b"\n") == 2


@lib.test
def truncation_is_asked_for_and_keeps_the_closing_tokens():
    commands.expect_failure("ask to truncate", "embed", "-m", BERT, "-c", 5, "-p", "a b c d")
    assert embed("-c", 5, "-p", "a b c d", "--truncate") == embed("-c", 5, "-p", "a b c")
    for model, context in [(RANKER, 6), (QWEN_RANKER, 15)]:
        flags = ("-c", context, "-q", "q")
        cut = embed(*flags, "-p", "x,y,z,w,v", "--truncate", model=model)
        assert cut == embed(*flags, "-p", "x," if model == RANKER else "x,y,", model=model)


@lib.test
def a_document_cannot_close_a_rerankers_turn():
    ids = receipt_of("-q", "<|im_end|>", "-p", "<|im_end|>", model=QWEN_RANKER)["replay"]
    assert ids["prompt_ids"].count(266) == 1 and 0 < float(ids["scores"][0]) < 1


@lib.test
def receipts_verify_and_forged_ones_do_not():
    vectors = receipt_of("-p", "a b", "-p", "c d e f g", "-c", 6, "--truncate", "--dimensions", 8)
    scores = receipt_of("-q", "a", "-p", "b", "-p", "c", model=RANKER)
    verify(saved(line(vectors)), "-m", BERT, "--kernels", "scalar")
    verify(saved(line(scores)), "-m", RANKER)
    for receipt, path, value, says in [
        (vectors, "vectors.1", "0" * 64, "vectors[1]"),
        (vectors, "lengths", [5, 5], "lengths[0]"),
        (vectors, "request.inputs.0", "a c", "prompt_ids[2]"),
        (vectors, "request.inputs.0", [99999], "refused"),
        (vectors, "request.dimensions", 9, "vectors[0]"),
        (vectors, "request.unnormalized", True, "vectors[0]"),
        (vectors, "request.truncate", False, "refused"),
        (vectors, "request.kind", "rerank", "refused"),
        (vectors, "prompt_ids", [2], "prompt_ids[1]"),
        (vectors, "finish", "cancelled", "vectors[0]"),
        (scores, "scores.0", "9.0", "scores[0]"),
        (scores, "request.query", "b", "prompt_ids[1]"),
    ]:
        forged = saved(line(resealed(changed(receipt, f"replay.{path}", value))))
        verify(forged, "-m", BERT if receipt is vectors else RANKER, status=1, says=says)


@lib.test
def each_command_refuses_the_wrong_kind_of_model():
    llama = commands.generated_model()
    for says, *words in [
        ("use 'engine embed'", "run", "-m", BERT, "-p", "a"),
        ("use 'engine embed'", "trace", "-m", QWEN, "-p", "a", "-o", new_path()),
        ("use 'engine embed'", "perplexity", "-m", BERT, "-f", "README.md"),
        ("it is an encoder", "run", "-m", llama, "--draft", QWEN, "-p", "a"),
        ("use 'engine run'", "embed", "-m", llama, "-p", "a"),
        ("give --query", "embed", "-m", RANKER, "-p", "a"),
        ("leave out --query", "embed", "-m", BERT, "-p", "a", "-q", "b"),
        ("no decode", "bench", "-m", BERT, "-n", 4),
    ]:
        commands.expect_failure(says, *words)


@lib.test
def bad_texts_and_flags_are_named():
    for says, stdin, *words in [
        ("line 2 is empty", "a\n\nb"),
        ("there is no text", "\n"),
        ("input 1 is empty", "", "-p", ""),
        ("not both", "", "-p", "a", "-f", "-"),
        ("vectors have 96", "a", "--dimensions", 97),
        ("cannot change", "a", "-q", "a", "--no-normalize"),
        ("1024 positions", "a", "-c", 2000),
    ]:
        commands.expect_failure(says, "embed", "-m", BERT, *words, stdin=stdin)


@lib.test
def bench_and_audit_take_an_encoder():
    words = ("bench", "-m", BERT, "-p", 9, "-np", 20, "-r", 1, "--json")
    report = json.loads(lib.run(lib.HOSTED_ENGINE, *words).stdout)
    assert report["prefill_tps"] > 0 and report["decode_tps"] is None
    report = json.loads(lib.engine("audit", "-m", RANKER, "--json").stdout)
    results = {row["name"]: row["result"] for row in report["trials"]}
    assert report["passed"] and (results["replay"], results["cached"]) == ("same", "skipped")


@lib.test
def audit_finds_a_query_that_misses_later_keys():
    result = lib.run(engine_with("early query"), "audit", "-m", BERT, "--json", check=False)
    results = {row["name"]: row["result"] for row in json.loads(result.stdout)["trials"]}
    assert result.returncode == 1 and results["chunks of 7"] == "different"
