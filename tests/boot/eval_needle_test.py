"""engine eval needle."""

import json
import struct

import lib
from bench.json_lines import whole_lines
from boot.commands import REAL_MODEL, expect_failure, generated_model, temp_file
from boot.evals import chained_digest, cut_inside_line, report

MODEL = generated_model()
SMALL = ("needle", "-m", MODEL, "--lengths", "300,400", "--depths", "0,100", "-n", 4, "--trials", 1)
DIGEST = "624e967c4e7bd65f"  # a change needs a new EVAL_VERSION


def with_sliding_window(path, window):
    """A copy with one more key. A second pads them to 128 bytes, so the tensors stay aligned."""

    def text(value):
        return struct.pack("<Q", len(value)) + value

    keys = text(b"llama.attention.sliding_window") + struct.pack("<2I", 4, window)
    keys += text(b"padding") + struct.pack("<I", 8)
    keys += text(b" " * (128 - len(keys) - 8))
    data = path.read_bytes()
    count = struct.pack("<Q", struct.unpack_from("<Q", data, 16)[0] + 2)
    return temp_file("planted.gguf", data[:16] + count + keys + data[24:])


@lib.test
def a_model_whose_attention_cannot_reach_back_is_refused():
    model = lib.need_model(REAL_MODEL)
    before = report("needle", "-m", model, "--lengths", 256, "--depths", "0,100", "--trials", 1)
    assert before["grid"][0]["found"] == [1, 1]
    path = temp_file("before.json", json.dumps(before, indent=2).encode())
    again = report("needle", "-m", model, "--against", path)
    assert again["regressions"] == [] and again["digest"] == before["digest"]
    planted = with_sliding_window(model, 64)
    result = lib.engine("eval", "needle", "-m", planted, "--against", path, check=False)
    assert result.returncode == 1 and "recall is lower" in result.stderr, result.stderr
    assert "256 tokens, depth 0%: 1 found before, 0 now" in result.stdout, result.stdout


def earlier(found, **changes):
    """As if a better model had made it."""
    before = report(*SMALL, "--trials", 2) | {"grid": [{"found": row} for row in found]}
    return temp_file("earlier.json", json.dumps(before | changes).encode())


@lib.test
def a_fall_is_held_against_the_tolerance_in_each_cell():
    command = ("eval", "needle", "-m", MODEL, "--against", earlier([[0, 1], [0, 0]]), "--json")
    result = lib.run(lib.HOSTED_ENGINE, *command, "--tolerance", 49, check=False)
    fallen = json.loads(result.stdout)["regressions"]
    assert result.returncode == 1
    assert fallen == [{"length": 300, "depth": 100, "before": 1, "found": 0}]
    assert json.loads(lib.engine(*command, "--tolerance", 50).stdout)["regressions"] == []


@lib.test
def a_comparison_that_would_mean_nothing_is_refused():
    against = ("eval", "needle", "-m", MODEL, "--against")
    good = [[1, 1], [1, 1]]
    expect_failure("found no needle", *against, earlier([[0, 0], [0, 0]]))
    expect_failure("grid is damaged", *against, earlier([[1, 3], [1, 1]]))
    expect_failure("has version 2", *against, earlier(good, version=2))
    expect_failure("not the output", *against, earlier(good, eval="kv"))
    path = earlier(good)
    expect_failure("its seed is 0, and this run's is 1", *against, path, "--seed", 1)
    expect_failure("haystack_sha256", *against, path, "-f", temp_file("hay", b"Some text."))
    assert lib.engine(*against, lib.TEMP / "absent", check=False).returncode == 2


@lib.test
def the_digest_survives_threads_batches_and_a_resumption():
    results = lib.TEMP / "needles.jsonl"
    expected = report(*SMALL, "--results", results)
    assert expected["digest"].startswith(DIGEST), expected["digest"]
    assert expected["digest"] == chained_digest(results)
    assert (expected["n"], expected["token_cap"], expected["recall"]["count"]) == (4, 4, 0)
    cut_inside_line(results, 3)
    assert report(*SMALL, "--results", results, "-t", 3, "-b", 7, "-c", 512) == expected
    assert report(*SMALL, "--seed", 1)["digest"] != expected["digest"]


@lib.test
def written_prompts_are_the_ones_that_run():
    hay = temp_file("hay.txt", "\ufeffA cat sat. A dög ran!\r\nIt rained.\r\n".encode())
    prompts, results = lib.TEMP / "prompts.jsonl", lib.TEMP / "ran.jsonl"
    command = (*SMALL, "-f", hay, "--lengths", 900, "--depths", "0,30,100", "--raw")
    assert lib.run(lib.HOSTED_ENGINE, "eval", *command, "--write-prompts", prompts).stdout == ""
    report(*command, "--results", results)
    for prompt, record in zip(whole_lines(prompts), whole_lines(results)[1:], strict=True):
        assert 900 - 20 < len(prompt["tokens"]) + 4 <= 900
        body = prompt["text"].split("\n\n")[1]
        before, after = body.split(f" is {prompt['number']}.")
        before = before[: before.rindex("The secret")]
        assert abs(100 * len(before) / len(before + after) - prompt["depth"]) < 4, prompt
        flags = ("--raw", "-p", prompt["text"], "-n", 4, "--temp", 0, "--digest")
        assert record["logits"] in lib.engine("run", "-m", MODEL, *flags).stderr


@lib.test
def mistakes_are_named():
    hay = temp_file("straw.txt", b"Some text.")
    for part, *flags in (
        ("rising numbers", "--lengths", "400,300"),
        ("rising numbers", "--lengths", ""),
        ("from 0 to 100", "--depths", "0,101"),
        ("does not fit -c 350", "-c", 350),
        ("cannot hold the needle", "--lengths", 20),
        ("--tolerance needs --against", "--tolerance", 5),
        ("has no text", "-f", temp_file("blank.txt", b" \r\n")),
        ("is not UTF-8", "-f", temp_file("latin.txt", b"caf\xe9")),
        ("cannot honour --json", "--write-prompts", lib.TEMP / "unused", "--json"),
        ("is a model", "--write-prompts", MODEL),
        ("would overwrite", "--write-prompts", hay, "-f", hay),
    ):
        expect_failure(part, "eval", *SMALL, *flags)
