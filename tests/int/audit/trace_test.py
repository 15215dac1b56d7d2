"""`trace` and `diff`."""

from faults import engine_with
from receipts import commands, from_run, generated_model, line, new_path, saved

import lib

# isort: split
import serving

FIRST_PADDING = 267
REQUEST = ["-p", "The same bits anywhere.", "--raw", "-n", 12, "--ignore-eos", "--seed", 3]


def trace(*flags, engine=lib.ENGINE, model="llama"):
    return lib.run(engine, "trace", "-m", generated_model(model), *flags).stdout


def diff(a, b, status):
    result = lib.run(lib.HOSTED_ENGINE, "diff", saved(a), saved(b), check=False)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout + result.stderr


def records(text, operation):
    return [fields for fields in map(str.split, text.splitlines()) if fields[2] == operation]


TRACE = trace(*REQUEST)


@lib.test
def trace_is_the_same_however_it_is_run():
    for model in ("llama", "qwen2", "qwen3", "gpt2"):
        expected = trace(*REQUEST, model=model)
        assert trace(*REQUEST, "--kernels", "scalar", "-t", 3, "-b", 1, model=model) == expected
        assert trace(*REQUEST, "-b", 5, engine=lib.HOSTED_ENGINE, model=model) == expected


@lib.test
def receipt_has_the_trace_of_its_run():
    receipt, path = from_run(*REQUEST), new_path()
    assert trace("--receipt", saved(line(receipt)), "-o", path, engine=lib.HOSTED_ENGINE) == ""
    assert path.read_text() == TRACE
    ids = receipt["replay"]["prompt_ids"] + receipt["replay"]["output_ids"]
    assert [int(fields[3]) for fields in records(TRACE, "token")] == ids[:-1]


@lib.test
def margins_are_those_of_the_logprobs():
    with serving.serve(lib.ENGINE) as server:
        body = {
            "prompt": REQUEST[1],
            "max_tokens": 12,
            "ignore_eos": True,
            "seed": 3,
            "logprobs": 2,
        }
        receipt = server.post(serving.COMPLETIONS, **body, receipt=True).json()["choices"][0][
            "receipt"
        ]
    text = trace(*REQUEST, "--margin", 0.25)
    margins = []
    for fields, scores in zip(
        records(text, "margin"), receipt["replay"]["output_scores"], strict=True
    ):
        _, best, high, second, low = scores
        margins.append(float(fields[3]))
        if max(map(int, fields[4:])) < FIRST_PADDING:  # which logprobs leave out
            assert abs(margins[-1] - (high - low) / 2**32) < 1e-5
            assert fields[4:] == [str(best), str(second)]
    close = sum(margin < 0.25 for margin in margins)
    assert 0 < close < 12 and text.endswith(
        f"end steps 12 threshold 0.2500 under {close} saturated 0\n"
    )


@lib.test
def diff_names_a_planted_value():
    faulty = trace(*REQUEST, engine=engine_with("one value"))
    report = diff(TRACE, faulty, 1)
    assert "first difference: position 9, layer 0, operation hidden\n" in report
    assert "; 0 saturated values" in report and "; 1 saturated values" in report, report
    assert "operation logits\n" in diff(TRACE, trace(*REQUEST, engine=engine_with("rounding")), 1)


@lib.test
def diff_tells_of_other_tokens_and_lengths():
    assert "the traces are the same" in diff(TRACE, "\ufeff" + TRACE.replace("\n", "\r\n"), 0)
    report = diff(TRACE, trace(*REQUEST, "--seed", 4), 1)
    assert "operation token" in report and "chosen where the top-two margins were" in report
    assert "has ended" in diff(TRACE, trace(*REQUEST, "-n", 5), 1)
    assert "different model files" in diff(TRACE, trace(*REQUEST, model="gpt2"), 1)


@lib.test
def the_first_line_names_adapters_and_modes():
    flags, adapters = commands.most_adapters()
    flags += ["--kv-type", "i4"]
    adapted = trace(*REQUEST, *flags, engine=lib.HOSTED_ENGINE)
    named = [f"adapter {each['sha256']}*{each['scale']}" for each in adapters]
    first = " ".join([TRACE.split("\n")[0], *named, "kv_type i4"])
    assert adapted.split("\n")[0] == first
    assert "different adapters or modes" in diff(TRACE, adapted, 1)
    assert "different adapters" not in diff(adapted, adapted, 0)
    receipt = saved(line(from_run(*REQUEST, *flags)))
    replayed = trace("--receipt", receipt, "--lora", flags[1].rpartition(":")[0])
    assert replayed.split("\n")[0] == first


@lib.test
def bad_input_is_refused():
    for text, says in [
        (TRACE[: len(TRACE) // 2], "cut short"),
        (TRACE + TRACE, "damaged"),
        (TRACE.replace("engine-trace 1", "engine-trace 2"), "version 2"),
        ("", "not a trace"),
    ]:
        assert says in diff(TRACE, text, 2)
    receipt = saved(line(from_run(*REQUEST)))
    for says, flags in [
        ("give a prompt", []),
        ("--margin", [*REQUEST, "--margin", -1]),
        ("fixed --seed", [*REQUEST, "--seed", -1]),
        ("is a model", [*REQUEST, "-o", generated_model("gpt2")]),
        ("cannot be honoured", ["--receipt", receipt, "--seed", 1]),
        ("is the receipt", ["--receipt", receipt, "-o", receipt]),
        ("no receipt", ["--receipt", saved("{}")]),
    ]:
        commands.expect_failure(says, "trace", "-m", generated_model(), *flags)
