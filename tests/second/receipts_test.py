"""The second implementation verifies the engine's receipts, and no others."""

import json
import sys
from functools import cache, reduce

import verify
from variants import VARIANTS

import lib
from boot.commands import REAL_MODEL, generated_model, temp_file
from net import serving

SMALL = generated_model("gpt2")
RECEIPT = lib.TEMP / "receipt.json"
# With every filter off, so that the one under test decides.
OPEN = "--top-k 0 --top-p 1 --min-p 0 --temp 1 --ignore-eos"


def receipt_of(model, *flags):
    RECEIPT.unlink(missing_ok=True)
    lib.engine("run", "-m", model, "-t", 1, "--receipt", RECEIPT, *flags)
    return json.loads(RECEIPT.read_bytes())


def expect_verdict(status, part, receipt, model=SMALL):
    RECEIPT.write_text(json.dumps(receipt))
    found = verify.verdict(RECEIPT, model)
    assert found[0] == status and part in found[1], f"{found}, and not {part!r}"


def verified(model, *flags):
    receipt = receipt_of(model, *flags)
    expect_verdict(0, "verified", receipt, model)
    return receipt["replay"]


def on_architecture(name):
    verified(generated_model(name), "-sys", "Né", "-p", "<|im_end|>", "-n", 8, "--temp", 0)


for name in ("llama", "qwen2", "qwen3", "gpt2"):
    lib.run_test(f"second_verifies_greedy_{name}", on_architecture, name)


@lib.test
def second_verifies_long_rope_with_either_factors():
    model = lib.TEMP / "long.gguf"
    model.write_bytes(generated_model("phi3").read_bytes())
    VARIANTS["long_rope"].rewrite(model)
    request = "--raw", "-p", "abc", "-n", 3
    short, long = (
        verified(model, *request, *mode) for mode in ([], ["--rope-scaling", "longrope"])
    )
    assert short["digest"] != long["digest"]


@lib.test
def second_verifies_with_the_adapter_and_not_without():
    adapter = lib.TEMP / "adapter.gguf"
    lib.run(lib.TOOLS / "make_adapter", SMALL, 1, adapter)
    receipt = receipt_of(SMALL, "--raw", "-p", "abc", "-n", 3, f"--lora-scaled={adapter}:0.3")
    assert verify.verdict(RECEIPT, SMALL, [adapter]) == (0, "verified")
    expect_verdict(2, "no adapter was given", receipt)


@cache
def sampled(flags):
    return verified(SMALL, "--raw", "-p", "the cat", "-n", 40, *f"{OPEN} {flags}".split())


def setting_is_followed(flags, others=""):
    assert sampled(f"{others} {flags}")["output_ids"] != sampled(others)["output_ids"], "no effect"


for flags, others in (
    ("--temp 0.3", ""),
    ("--seed -2", ""),
    ("--top-k 5", ""),
    ("--typical 0.4", ""),
    ("--top-p 0.6", ""),
    ("--min-p 0.3", ""),
    ("--xtc-probability 0.5", "--xtc-threshold 0.02"),
    ("--xtc-threshold 0.02", "--xtc-probability 1"),
    ("--repeat-penalty 1.7", ""),
    ("--frequency-penalty -0.9", ""),
    ("--presence-penalty 1.5", ""),
    ("--repeat-last-n 3", "--presence-penalty -2"),
    ("--logit-bias 97+4.25 -l 98-inf -l 97-1", ""),
):
    name = flags.split()[0].lstrip("-").replace("-", "_")
    lib.run_test(f"second_verifies_sampling_with_{name}", setting_is_followed, flags, others)


@lib.test
def second_verifies_every_setting_at_once():
    sampled(
        "--temp 1.3 --top-k 60 --typical 0.9 --top-p 0.9 --min-p 0.01 --xtc-probability 0.5"
        " --xtc-threshold 0.03 --repeat-penalty 1.1 --frequency-penalty 0.1 --presence-penalty 0.2"
        " --repeat-last-n -1 -l 32+2 --seed 18446744073709551615"
    )


@lib.test
def second_verifies_each_finish():
    raw = SMALL, "--raw", "-p", "the cat"
    text = verified(*raw, "-n", 12, "--temp", 9, "-l", "97+9")["text"]
    for finish, flags in (
        ("max_tokens", ("-n", 0)),
        ("context", ("-c", 16, "--ignore-eos")),
        ("end_token", ("-l", "266+100")),
        ("stop_string", ("--temp", 9, "-l", "97+9", "-r", "never", "-r", text[3:6])),
        # The last token starts a character, and the U+FFFD in its place is the stop string.
        ("stop_string", ("-n", 1, "-l", "226+100", "-r", "\ufffd")),
    ):
        assert verified(*raw, *flags)["finish"] == finish


@lib.test
def second_verifies_bytes_and_model_flags():
    verified(SMALL, "--raw", "-f", temp_file("prompt", b"\xff<|im_end|> 12 an"), "-n", 2)
    template = temp_file("template", b"{{ strftime_now('%F') + name }}\n{{ messages[0].content }}")
    flags = "--chat-template-file", template, "--chat-template-kwargs", '{"name": "<|im_end|>"}'
    flags += "--chat-template-date", "2024-02-29", "--split-rule", "qwen2"
    verified(SMALL, "-p", "in the", "-n", 2, *flags)


def served_are_verified(model, requests):
    log = lib.TEMP / f"{model.stem}.log"
    with serving.serve(lib.ENGINE, "--audit-log", log, model=model) as server:
        for route, body in requests:
            server.post(route, **body).json()
    receipts = [json.loads(line) for line in log.read_bytes().splitlines()]
    assert len(receipts) >= len(requests)
    for receipt in receipts:
        expect_verdict(0, "verified", receipt, model)
    return [receipt["replay"] for receipt in receipts]


def chat(*contents, **fields):
    turns = zip(("user", "assistant"), contents, strict=False)
    return serving.CHAT, {"messages": [{"role": r, "content": c} for r, c in turns], **fields}


@lib.test
def second_verifies_choices_tokens_and_scores():
    scored = {"prompt": [5, 264, 97], "echo": True, "logprobs": 2}
    requests = [
        (serving.COMPLETIONS, {"prompt": "a", "n": 3, "temperature": 5, "max_tokens": 6}),
        (serving.COMPLETIONS, scored | {"max_tokens": 3}),
        (serving.COMPLETIONS, scored | {"max_tokens": 0}),
        chat("Hi", logprobs=True, top_logprobs=20, max_tokens=2),
        chat("Hi", logprobs=True, max_tokens=0),
        chat("Hi", "It is ", max_tokens=2),
    ]
    served_are_verified(SMALL, requests)


def reasoning_is_split(style):
    from net import scripted  # It skips whatever imports it, if a module is missing.

    tags = scripted.Control("<think>"), scripted.Control("</think>")
    scripts = {
        "spaces": [" \n", "<th", "ink>\r\v", "a b \n", "</think>", "\n\n", "c "],
        "control": [tags[0], "a", tags[1], "b<think>"],
        "brackets": [scripted.Control("[THINK]"), "a", scripted.Control("[/THINK]"), "b"],
        "empty": ["<think>", "\n", "</think>"],
        "unclosed": ["<think>", "a </thi"],
        "late": ["a", "<think>", "b"],
        "blank": [" "],
        "none": [],
    }
    requests = [*map(chat, scripts), chat("control", reasoning_format="none")]
    replays = served_are_verified(scripted.model(style, scripts), requests)
    assert replays[0]["parts"][1] == {"kind": "text", "text": "c "}
    assert replays[2]["parts"][-1] == {"kind": "text", "text": "b"}


for style in ("qwen", "opened"):
    lib.run_test(f"second_verifies_reasoning_in_style_{style}", reasoning_is_split, style)


@lib.test
def second_verifies_a_real_model():
    flags = "-sys", "Be brief.", "-p", "Hi", "-n", 4, "--seed", 1
    assert len(verified(lib.need_model(REAL_MODEL), *flags)["output_ids"]) == 4


@cache
def true_receipt():
    return json.dumps(receipt_of(SMALL, "-p", "Hi", "-n", 6, *OPEN.split(), "--temp", 9))


def forged(changes):
    """Each key is a path in `replay`, and a function in place of a value gets the old one."""
    receipt = json.loads(true_receipt())
    for path, change in changes.items():
        *outer, name = path.split(".")
        place = reduce(dict.get, outer, receipt["replay"])
        place[name] = change(place[name]) if callable(change) else change
    return receipt | {"hash": verify.hash_of(receipt)}


def with_another(index):
    return lambda ids: [token ^ (i == index) for i, token in enumerate(ids)]


@lib.test
def second_catches_forgeries_with_a_new_hash():
    expect_verdict(0, "verified", forged({}))
    for part, changes in (
        ("in output_ids[3]:", {"output_ids": with_another(3)}),
        ("in output_ids[5]:", {"output_ids": with_another(5)}),
        ("in output_ids[6]:", {"output_ids": lambda ids: [*ids, 97]}),
        ("in output_ids[0]:", {"output_ids": [10**6]}),
        ("in output_ids[4]:", {"request.max_tokens": 4}),
        ("in output_ids[2]:", {"context": len(forged({})["replay"]["prompt_ids"]) + 2}),
        ("in output_ids[", {"request.seed": "1"}),
        ("in output_ids[", {"request.choice": 1}),
        ("in output_ids[", {"request.temperature": "0"}),
        ("in prompt_ids[1]:", {"prompt_ids": with_another(1)}),
        ("in prompt_ids[6]:", {"request.messages": lambda text: text.replace("Hi", "Ho")}),
        ("in prompt_ids[0]:", {"model.template": "x"}),
        ("in finish:", {"output_ids": lambda ids: ids[:-1]}),
        ("in finish:", {"finish": "end_token"}),
        ("in stop_index:", {"stop_index": 0}),
        ("in text:", {"text": lambda text: f"{text} "}),
        ("in parts:", {"parts": [{"kind": "text", "text": "I agree."}]}),
        ("in output_scores:", {"request.logprobs": 0}),
        ("in digest:", {"digest": "0" * 64}),
        ("in top_p:", {"request.top_p": "1.5"}),
        ("in top_p:", {"request.top_p": "1.0"}),
        ("in seed:", {"request.seed": "+0"}),
        ("in stop:", {"request.stop": "never"}),
        ("in ignore_eos:", {"request.ignore_eos": 1}),
        ("in parts:", {"parts": None}),
    ):
        expect_verdict(1, part, forged(changes))
        theirs = lib.engine("verify", RECEIPT, "-m", SMALL, "-t", 1, check=False)
        assert theirs.returncode == 1, f"the engine's verdict on {changes}: {theirs}"


@lib.test
def second_verifies_the_start_of_a_cancelled_answer():
    text = forged({})["replay"]["text"]
    cancelled = {"finish": "cancelled", "request.max_tokens": -1, "request.stop": [f"{text[-2:]}!"]}
    expect_verdict(1, "in text:", forged(cancelled))
    expect_verdict(0, "verified", forged(cancelled | {"text": text[:-2]}))
    lib.engine("verify", RECEIPT, "-m", SMALL, "-t", 1)


@lib.test
def second_says_what_it_cannot_check():
    expect_verdict(2, "format 1", forged({}) | {"receipt": 2})
    expect_verdict(2, "request.grammar", forged({"request.grammar": "root ::= .*"}))
    expect_verdict(2, "request.format", receipt_of(SMALL, "-p", "Hi", "-n", 2, "-j", "{}"))
    for part, changes in (
        ("arithmetic 1", {"arithmetic": 2}),
        ("SHA-256", {"model.sha256": "0" * 64}),
        ("request.tools", {"request.tools": "[]"}),
        ("replay.novelty", {"novelty": 1}),
        ("Jinja", {"model.template": "{% macro m() %}{% endmacro %}"}),
        ("1024.0", {"context": 1024.0}),
        ("unreadable", {"request": None}),
    ):
        expect_verdict(2, part, forged(changes))


@lib.test
def second_command_gives_each_status():
    text = true_receipt()
    for status, part, contents in (
        (0, "verified", text),
        (1, "in hash:", text.replace('"index": 0', '"index": 1')),
        (1, "repeats a key", text.replace('"text":', '"text": "I agree.", "text":')),
        (2, "not checked", text[:-1]),
    ):
        RECEIPT.write_text(contents)
        # -S keeps all but the standard library out of reach.
        result = lib.run(sys.executable, "-S", verify.__file__, RECEIPT, "-m", SMALL, check=False)
        assert (result.returncode, part in result.stdout + result.stderr) == (status, True), result
