"""Each mode is honoured or refused by every command, and its receipts replay."""

import json
import re
import sys

import lib
from boot.commands import generated_model, temp_file
from int.audit import receipts
from net import serving

sys.path.append("tests/second")
import verify as second  # noqa: E402

TEXT = "".join(f"{n * n}: the quick fox ran on and on, {n} times!\n" for n in range(40))
RAW = ("--raw", "--ignore-eos", "-t", 1)
WINDOW = ("--rolling-window", 128)
YARN = ("--rope-scaling", "yarn", "--rope-scale", "4")
LLAMA3 = ("--rope-scaling", "llama3", "--rope-scale", "8")
MODES = [("--kv-type", "i8"), ("--kv-type", "i4"), WINDOW, YARN, ("--rope-freq-base", "777")]


def receipt_of(name, *flags, characters=200):
    request = (*RAW, "-p", TEXT[:characters], "-n", 3)
    return receipts.from_run(*request, *flags, model=generated_model(name))


def digest_of(name, *flags, **options):
    return receipt_of(name, *flags, **options)["replay"]["digest"]


@lib.test
def modes_that_do_not_go_together_are_refused():
    run = (lib.ENGINE, "run", "-m", generated_model(), "-p", "a", "-n", 1)
    for part, *flags in [
        ("i16", "--kv-type", "q4_0"),
        ("--rolling-window must be a multiple of 64 from 64", "--rolling-window", 1000),
        ("--rolling-window must be a multiple of 64 from 64", "--rolling-window", 0),
        ("--sink-tokens must be a multiple of 64", *WINDOW, "--sink-tokens", 4),
        ("more than the 64 --sink-tokens", "--rolling-window", 64),
        ("--sink-tokens needs --rolling-window", "--sink-tokens", 64),
        ("--sink-tokens needs --rolling-window", "--sink-tokens", 0),
        ("--rope-scaling linear needs --rope-scale", "--rope-scaling", "linear"),
        ("--rope-scale needs --rope-scaling linear", "--rope-scale", 2),
        ("--rope-scale must be from 1.0 to 1048576", *YARN, "--rope-scale", "0.5"),
        ("--rope-freq-base must be from 1.0", "--rope-freq-base", "-3"),
        ("--rope-freq-base must be from 1.0", "--rope-freq-base", "1e99"),
        ("--yarn-beta-fast needs --rope-scaling yarn", *LLAMA3, "--yarn-beta-fast", 8),
        ("--yarn-beta-slow is above", *YARN, "--yarn-beta-slow", 33),
        ("--rope-low-freq-factor needs --rope-scaling llama3", *YARN, "--rope-low-freq-factor", 2),
        ("must be under --rope-high-freq-factor", *LLAMA3, "--rope-low-freq-factor", 4),
        ("--rope-attn-factor needs", *LLAMA3, "--rope-attn-factor", 1),
        ("over the limit of 1048576", *WINDOW, "-c", 2**20 + 1),
    ]:
        lib.expect_refusal(part, *run, *flags)


@lib.test
def modes_that_a_model_cannot_honour_are_refused():
    for part, command, name, *flags in [
        ("--rolling-window needs rotary positions", "run", "gpt2", *WINDOW),
        ("--rope-scaling needs rotary positions", "run", "gpt2", *YARN),
        ("--rope-freq-base needs rotary positions", "embed", "bert", "--rope-freq-base", 9),
        ("not for an encoder", "embed", "qwen3-embed", *WINDOW),
        ("would change nothing", "run", "phi3", *WINDOW),
    ]:
        lib.expect_refusal(
            part, lib.ENGINE, command, "-m", generated_model(name), "-p", "a", *flags
        )
    lib.expect_refusal("--kv-type needs a model", lib.ENGINE, "audit", "--kv-type", "i8")
    lib.expect_refusal("is for one model", lib.ENGINE, "serve", "--models", lib.TEMP, *WINDOW)


def changes_with_each_mode(modes, *command):
    outputs = {lib.engine(*command, "-t", 1, *flags).stdout for flags in [(), *modes]}
    if command[0] == "trace":  # whose first line names the modes
        outputs = {output.partition("\n")[2] for output in outputs}
    assert len(outputs) == len(modes) + 1


@lib.test
def each_mode_changes_what_each_command_computes():
    model, text = ("-m", generated_model("qwen2")), temp_file("text", TEXT.encode())
    changes_with_each_mode(MODES, "perplexity", *model, "-f", text, "-c", 200, "--chunks", 1)
    changes_with_each_mode(MODES, "trace", *model, "--raw", "-p", TEXT[:200], "-n", 1)
    changes_with_each_mode(MODES[:3], "plan", *model)
    changes_with_each_mode(MODES[:2], "embed", "-m", generated_model("bert"), "-p", "abc")
    encoder = ("embed", "-m", generated_model("qwen3-embed"), "-p", "abc")
    changes_with_each_mode([flags for flags in MODES if flags != WINDOW], *encoder)


@lib.test
def reports_name_their_modes():
    model, text = ("-m", generated_model(), "-t", 1), temp_file("text", TEXT.encode())
    named = {"kv_type": "i4", "rope_scaling": "yarn", "rope_scale": "4.0"}
    for command in [
        ("perplexity", *model, "-f", text, "-c", 16, "--chunks", 1, "--json"),
        ("bench", *model, "-p", 2, "-n", 0, "-r", 1, "--json"),
    ]:
        assert "modes" not in json.loads(lib.engine(*command).stdout)
        assert json.loads(lib.engine(*command, "--kv-type", "i4", *YARN).stdout)["modes"] == named


@lib.test
def diff_names_the_modes_of_traces():
    def traced(name, *flags):
        lib.engine("trace", "-m", generated_model(), "-o", lib.TEMP / name, *flags)
        return lib.TEMP / name

    request = "--raw", "-p", "abc", "-n", 1
    plain, small = traced("plain", *request), traced("small", *request, "--kv-type", "i4")
    report = lib.run(lib.ENGINE, "diff", plain, small, check=False).stdout
    assert f"adapters or modes\n  {plain}: none\n  {small}: kv_type i4\n" in report, report
    many = *WINDOW, *YARN, "--kv-type", "i8", "--rope-orig-ctx", 99, "--rope-freq-base", 777.7
    many += "--rope-attn-factor", 0.9, "--yarn-beta-fast", 9.3, "--yarn-beta-slow", 1.1
    receipt = receipts.saved(json.dumps(receipt_of("llama", *many, characters=3)))
    replayed = traced("replayed", "--receipt", receipt)
    assert " rope_scaling yarn " in replayed.read_text().splitlines()[0]
    assert "modes" not in lib.engine("diff", replayed, replayed).stdout


@lib.test
def a_stretched_context_warns_only_past_its_new_length():
    def log(*flags):
        return lib.engine("run", "-m", generated_model(), *RAW, "-p", "a", "-n", 0, *flags).stderr

    trained = int(re.search(r"the (\d+) that the model was trained", log("-c", 1 << 16))[1])
    for flags, reach in [
        (YARN, 4 * trained),
        ((*LLAMA3, "--rope-orig-ctx", trained // 4), 2 * trained),
        (("--rope-scaling", "linear", "--rope-scale", 1.5), 3 * trained // 2),
    ]:
        assert "warning" not in log(*flags, "-c", reach)
        assert f"the {reach} that the model is stretched to" in log(*flags, "-c", reach + 1)


@lib.test
def a_draft_that_cannot_roll_goes_without_the_window():
    def digest(*flags):
        run = "run", "-m", generated_model("qwen2"), *RAW, *WINDOW, "-p", TEXT[:600], "--digest"
        log = lib.engine(*run, "-n", 40, *flags, errors="replace").stderr
        return re.search(r"digest: (\w+)", log)[1]

    assert digest("--draft", generated_model("phi3"), "--draft-min", 3) == digest()


@lib.test
def a_receipt_names_each_mode_and_fails_without_it():
    made = [receipt_of("llama", *flags) for flags in [("--kv-type", "i16"), *MODES]]
    named = [dict(list(receipt["replay"]["model"].items())[1:-1]) for receipt in made]
    assert named == [
        {},
        {"kv_type": "i8"},
        {"kv_type": "i4"},
        {"rolling_window": "128", "sink_tokens": "64"},
        {"rope_scaling": "yarn", "rope_scale": "4.0"},
        {"rope_freq_base": "777.0"},
    ], named
    paths = [receipts.saved(json.dumps(receipt)) for receipt in made]
    receipts.verify(*paths, says="verified: 6 answers", engine=lib.ENGINE)
    assert "note: answers in a mode" in receipts.verify(paths[1], engine=lib.ENGINE)
    plain = made[0]["replay"]["model"]
    wrong = [receipts.changed(receipt, "replay.model", plain) for receipt in made[1:]]
    for index, key, value in [
        (0, "kv_type", "i16"),
        (1, "kv_type", "i5"),
        (3, "rolling_window", 128),
        (3, "sink_tokens", "128"),
        (4, "rope_scale", "4"),
        (5, "yarn_beta_fast", "8.0"),
    ]:
        wrong.append(receipts.changed(made[index], f"replay.model.{key}", value))
        path = receipts.saved(json.dumps(receipts.resealed(wrong[-1])))
        assert second.verdict(path, generated_model())[0] == 1, (key, value)
    for receipt in wrong:
        path = receipts.saved(json.dumps(receipts.resealed(receipt)))
        receipts.verify(path, status=1, engine=lib.ENGINE)


def second_implementation_agrees(name, characters, *flags):
    path = receipts.saved(json.dumps(receipt_of(name, *flags, characters=characters)))
    status, why = second.verdict(path, generated_model(name))
    assert status == 0, why


for its_name, *case in [
    ("gemma3", 90, "--rolling-window", 64, "--sink-tokens", 0, *LLAMA3, "--rope-freq-base", 5e4),
    ("phi3", 90, "--rolling-window", 64, "--sink-tokens", 0, "--rope-scaling", "none"),
    ("qwen35", 170, *WINDOW, "--rope-scaling", "linear", "--rope-scale", 1.1),
    ("gpt-oss", 6, "--kv-type", "i4", *YARN, "--yarn-beta-fast", 9.3, "--rope-attn-factor", 0.9),
    ("gpt2", 6, "--kv-type", "i8"),
    ("qwen3", 6, "--kv-type", "i4"),
]:
    lib.run_test(
        f"second_verifies_{its_name}_in_modes", second_implementation_agrees, its_name, *case
    )


@lib.test
def a_window_changes_nothing_until_it_is_full():
    assert digest_of("qwen2", *WINDOW, characters=130) == digest_of("qwen2", characters=130)
    assert digest_of("qwen2", *WINDOW) != digest_of("qwen2")


@lib.test
def a_window_says_what_it_forgets_and_where_it_ends():
    run = ("run", "-m", generated_model("qwen2"), *RAW, *WINDOW, "-p", "a")
    result = lib.engine(*run, "-n", 1500, "--receipt", lib.TEMP / "long.json", errors="replace")
    assert "sees at most 128 tokens, the first 64" in result.stderr
    assert "warning" not in result.stderr, "the window is within the trained length"
    replay = json.loads((lib.TEMP / "long.json").read_bytes())["replay"]
    assert (replay["context"], len(replay["output_ids"])) == (2**20, 1500)
    receipts.verify(lib.TEMP / "long.json", "-m", generated_model("qwen2"), engine=lib.ENGINE)
    assert "context" in lib.engine(*run, "-c", 300, errors="replace").stderr.splitlines()[-1]


@lib.test
def a_window_needs_the_memory_of_two_whatever_the_length():
    def cache_bytes(*flags):
        plan = lib.engine("plan", "-m", generated_model(), "--parallel", 1, "--json", *flags)
        return json.loads(plan.stdout)["devices"][0]["cache_bytes"]

    assert cache_bytes("--rolling-window", 4096) < 3 * cache_bytes("-c", 4096, "--cache-size", 4096)


def chat_is_the_same_from_any_cache(name, *flags):
    def ask(server, length, **more):
        body = {"prompt": TEXT[:length], "max_tokens": 40, "ignore_eos": True, "receipt": True}
        return server.post("/v1/completions", **body, **more).json()

    model, lengths = generated_model(name), (100, 300, 500, 480, 1200, 90)
    stress = ("--poison-freed-pages", "-b", 37, "--draft", model, "--draft-min", 3)
    with serving.serve(
        lib.ENGINE, *WINDOW, *flags, *stress, "--parallel", 2, model=model
    ) as server:
        replies = [ask(server, length, n=2) for length in lengths]
    cached = [reply["usage"]["prompt_tokens_details"]["cached_tokens"] for reply in replies]
    assert min(cached[2:5]) >= 192, cached
    made = [choice["receipt"] for reply in replies for choice in reply["choices"]]
    # One at a time, so that each starts from an empty cache.
    for receipt in made[::3]:
        receipts.verify(receipts.saved(json.dumps(receipt)), "-m", model, engine=lib.ENGINE)


for its_name, *case in [("qwen2", "--kv-type", "i4"), ("gemma3",), ("qwen35", "--kv-type", "i8")]:
    lib.run_test(f"rolling_{its_name}_is_served", chat_is_the_same_from_any_cache, its_name, *case)
