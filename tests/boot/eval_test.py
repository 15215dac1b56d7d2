"""engine eval choices, and engine eval answers."""

import hashlib
import json
import os
import subprocess

import lib
from bench.json_lines import whole_lines
from boot.commands import (
    REAL_MODEL,
    SavedLogits,
    expect_failure,
    generated_model,
    log_softmax,
    temp_file,
)
from boot.evals import chained_digest, cut_inside_line, items_file, report

MODEL = generated_model()
CHOICES = [
    {
        "question": f"What is {i} and {i}?",
        "choices": [str(2 * i), "none of these", "é" * (i + 1), "x"][: 2 + i % 3],
        "answer": int(i % 3 == 1),
        "category": ["even", "odd"][i % 2],
    }
    for i in range(6)
]
QUESTIONS = items_file("choices.jsonl", CHOICES)
SUMS = items_file("sums.jsonl", [{"question": f"{i} + 1?", "answer": i + 1} for i in range(5)])
ON_CHOICES = ("choices", "-m", MODEL, "-f", QUESTIONS)
ON_SUMS = ("answers", "-m", MODEL, "-f", SUMS, "-n", 6)
# A change to one of these needs a new EVAL_VERSION.
DIGESTS = {
    ON_CHOICES: "7da34cb88e221e94",
    (*ON_CHOICES, "--method", "letter"): "17ed3fe2358f52f2",
    (*ON_CHOICES, "--method", "generate", "-n", 4, "--raw"): "7f52bc0fe709fd37",
    ON_SUMS: "6b5c26554f19c494",
}


@lib.test
def digests_do_not_depend_on_how_a_run_is_computed():
    for command, digest in DIGESTS.items():
        expected = report(*command)
        assert expected["digest"].startswith(digest), expected["digest"]
        for flags in (
            ("-t", 1, "-np", 1, "-b", 5, "--kernels", "scalar"),
            ("-t", 3, "-np", 3, "-c", 256, "--cache-size", 256),
        ):
            assert report(*command, *flags) == expected, flags
        assert report(*command, "-t", 1, engine=lib.HOSTED_ENGINE) == expected


@lib.test
def emulated_aarch64_gives_the_same_digests():
    lib.need_tool("aarch64-linux-gnu-gcc")
    emulated = (lib.need_tool("qemu-aarch64"), os.environ["BUILD"] + "/aarch64/engine")
    for command in (ON_CHOICES, ON_SUMS):
        assert DIGESTS[command] in lib.run(*emulated, "eval", *command, "-t", 2).stdout


@lib.test
def a_simulated_gpu_gives_the_same_report():
    command = (*ON_CHOICES, "--limit", 2)
    on_gpu = report(*command, "--gpu-layers", "all", engine=lib.need_simulator())
    assert on_gpu == report(*command)


@lib.test
def scores_are_sums_over_the_logits_that_perplexity_saves():
    results, saved = lib.TEMP / "scores.jsonl", lib.TEMP / "logits"
    report(*ON_CHOICES, "--results", results)
    item, record = CHOICES[2], whole_lines(results)[3]
    for choice, score in zip(item["choices"], record["scores"], strict=True):
        text = temp_file("text", f"Question: {item['question']}\nAnswer: {choice}".encode())
        count = len(lib.engine("tokenize", "-m", MODEL, "-f", text).stdout.split())
        lib.engine("perplexity", "-m", MODEL, "-f", text, "-c", count, "--save-logits", saved)
        logits = SavedLogits.read(saved)
        expected = sum(
            log_softmax([logit / 65536 for logit in logits.rows[at - 1]])[logits.tokens[at]]
            for at in range(record["prompt_tokens"], count)
        )
        assert abs(score - expected) < 1e-5, (choice, score, expected)


@lib.test
def the_report_sums_the_records_up():
    results = lib.TEMP / "summed.jsonl"
    got = report(*ON_CHOICES, "--results", results)
    right, normalized = [], []
    for item, record in zip(CHOICES, whole_lines(results)[1:], strict=True):
        scores = record["scores"]
        per_character = [s / len(c) for s, c in zip(scores, item["choices"], strict=True)]
        right.append(scores.index(max(scores)) == item["answer"])
        normalized.append(per_character.index(max(per_character)) == item["answer"])
    assert right != normalized
    assert (got["accuracy"]["count"], got["n"]) == (sum(right), 6)
    assert got["accuracy_normalized"]["count"] == sum(normalized)
    by_name = {each["name"]: each["accuracy"]["count"] for each in got["categories"]}
    assert by_name == {"even": sum(right[::2]), "odd": sum(right[1::2])}
    assert got["baseline"] == {"chance": 0.361111, "majority": 0.666667}
    assert (got["output_tokens_per_task"], got["token_cap"]) == (0, None)
    assert got["model"]["sha256"] == hashlib.sha256(MODEL.read_bytes()).hexdigest()
    assert got["digest"] == chained_digest(results)
    table = lib.engine("eval", *ON_CHOICES).stdout
    for part in (f"{sum(right)} of 6", "36.1%", got["digest"], got["model"]["sha256"]):
        assert part in table, table


@lib.test
def intervals_are_those_of_scipy():
    share = report(*ON_CHOICES)["accuracy"]
    test = lib.need_module("scipy.stats").binomtest(share["count"], share["n"])
    low, high = test.proportion_ci(method="wilson")
    assert abs(share["low"] - low) < 1e-6 and abs(share["high"] - high) < 1e-6


@lib.test
def a_run_resumes_to_the_same_bytes():
    for command in (ON_CHOICES, ON_SUMS):
        results = lib.TEMP / f"resumed-{command[0]}.jsonl"
        expected = report(*command, "--results", results)
        whole = results.read_bytes()
        short = report(*command, "--results", results, "--limit", 2)
        assert short["digest"] == whole_lines(results)[2]["digest"] and short["n"] == 2
        assert results.read_bytes() == whole
        cut_inside_line(results, 4)
        resumed = lib.run(lib.HOSTED_ENGINE, "eval", *command, "--results", results, "--json")
        assert "already has 2 of" in resumed.stderr
        assert json.loads(resumed.stdout) == expected and results.read_bytes() == whole


@lib.test
def a_killed_run_loses_nothing_that_it_reported():
    many = items_file("many.jsonl", [CHOICES[i % 6] | {"question": f"{i}?"} for i in range(120)])
    results = lib.TEMP / "killed.jsonl"
    command = ["choices", "-m", MODEL, "-f", many, "-t", "1"]
    words = [lib.ENGINE, "eval", *command, "--results", results]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        next(line for line in process.stderr if line.startswith(b"12 of 120"))
        process.kill()
    assert len(whole_lines(results)) > 12
    assert report(*command, "--results", results) == report(*command)


@lib.test
def results_of_another_run_are_refused_and_kept():
    results = lib.TEMP / "kept.jsonl"
    report(*ON_SUMS, "--results", results, "--limit", 3)
    kept = results.read_bytes()
    others = items_file("others.jsonl", [{"question": "?", "answer": "!"}])
    for part, *flags in (
        ("model.sha256", "-m", generated_model("qwen2")),
        ("settings.token_cap is 6, and this run's is 7", "-n", 7),
        ("settings.items_sha256", "-f", others),
        ("settings.raw", "--raw"),
        ("settings.system is not set", "-sys", "Be brief."),
        ("settings.shots", "--examples", others),
        ("model.split_rule", "--split-rule", "qwen2"),
    ):
        expect_failure(part, "eval", *ON_SUMS, "--results", results, *flags)
    assert results.read_bytes() == kept
    lines = kept.splitlines(keepends=True)
    forged = lines[2].replace(b'"correct":false', b'"correct":true')
    for damaged in ([*lines[:2], forged, lines[3]], [*lines[:2], lines[3]]):
        results.write_bytes(b"".join(damaged))
        expect_failure("line 3 is damaged", "eval", *ON_SUMS, "--results", results)
    for path in (SUMS, MODEL):
        before = path.read_bytes()
        expect_failure("not written by --results", "eval", *ON_SUMS, "--results", path)
        assert path.read_bytes() == before


@lib.test
def files_from_windows_and_pipes_give_the_same_result():
    text = QUESTIONS.read_bytes()
    saved = temp_file("saved.jsonl", b"\xef\xbb\xbf\r\n" + text.replace(b"\n", b"\r\n \r\n"))
    expected = report(*ON_CHOICES)
    assert report(*ON_CHOICES, "-f", saved) == expected
    assert report(*ON_CHOICES, "-f", "-", input=text.decode().rstrip()) == expected


@lib.test
def an_item_that_does_not_fit_is_never_cut():
    long = items_file("long.jsonl", [CHOICES[0], CHOICES[1] | {"question": "why " * 100}])
    for flags in ((), ("--method", "generate", "-n", 4, "--raw")):
        command = (*ON_CHOICES, "-f", long, "-c", 128, *flags)
        expect_failure("long.jsonl, line 2: it needs", "eval", *command)
        got = report(*command, "--allow-too-long")
        assert (got["too_long"], got["n"], got["settings"]["context"]) == (1, 2, 128)


@lib.test
def mistakes_are_named():
    for part, *arguments in (
        ("say which kind",),
        ("unknown kind 'frob'", "frob"),
        ("bad.jsonl, line 2: invalid JSON", *ON_CHOICES, "-f", temp_file("bad.jsonl", b"\n{\n")),
        ("has no items", *ON_CHOICES, "-f", temp_file("empty.jsonl", b"\r\n")),
        ("-n needs --method generate", *ON_CHOICES, "-n", 5),
        ("is for chats", *ON_CHOICES, "-sys", "Hello"),
        ("is for chats", *ON_SUMS, "--raw", "--chat-template-kwargs", "{}"),
        ("--shots needs --examples", *ON_SUMS, "--shots", 1),
        ("--shots is 9", *ON_SUMS, "--shots", 9, "--examples", SUMS),
        ("this example is also asked", *ON_SUMS, "--examples", SUMS),
        ("is no encoder", *ON_CHOICES, "--control", MODEL),
        ("needs a file's name", *ON_SUMS, "--results", "-"),
        ("not a regular file", *ON_SUMS, "--results", lib.TEMP),
    ):
        expect_failure(part, "eval", *arguments)


@lib.test
def the_published_sets_are_read_whole():
    for kind, name, count, flags in (
        ("choices", "arc-easy-test.jsonl", 2376, ()),
        ("choices", "mmlu-pro-sample.jsonl", 1003, ("--method", "letter")),
        ("answers", "gsm8k-test.jsonl", 1319, ("-n", 2)),
        ("answers", "arc-agi-2", 167, ("--allow-too-long",)),
    ):
        got = report(kind, "-m", MODEL, "-f", lib.need_data(f"eval/{name}"), "--limit", 1, *flags)
        assert got["items_in_data"] == count
    assert (got["puzzles"]["count"], got["puzzles"]["n"]) == (0, 1)


@lib.test
def a_real_model_and_its_controls_follow_the_key():
    """The third key is wrong on purpose."""
    easy = [
        {"question": "What is the capital of France?", "choices": ["Tea", "Paris"], "answer": 1},
        {"question": "Which animal barks?", "choices": ["A dog", "Algebra"], "answer": 0},
        {"question": "What colour is grass?", "choices": ["Piano", "Green"], "answer": 0},
    ]
    model = lib.need_model(REAL_MODEL)
    for control in ("all-MiniLM-L6-v2-F16.gguf", "ms-marco-MiniLM-L6-v2-F16.gguf"):
        flags = ("-f", items_file("easy.jsonl", easy), "--control", lib.need_model(control))
        got = report("choices", "-m", model, *flags)
        assert (got["accuracy"]["count"], got["control"]["count"]) == (2, 2), got
    capitals = [("Italy", "Rome"), ("Spain", "Madrid"), ("France", "Paris"), ("Japan", "Lima")]
    items = [{"question": f"The capital of {land}?", "answer": city} for land, city in capitals]
    flags = ("-f", items_file("asked", items[2:]), "--examples", items_file("shown", items[:2]))
    for style in ((), ("--raw",)):
        got = report("answers", "-m", model, *flags, "-n", 8, *style)
        assert (got["accuracy"]["count"], got["unanswered"]) == (1, 0), got
