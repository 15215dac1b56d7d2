"""`run --receipt` and `verify`, on single receipts."""

import hashlib
import json
import shutil

from receipts import (
    canonical_hash,
    changed,
    commands,
    from_run,
    generated_model,
    line,
    new_path,
    resealed,
    saved,
    verify,
)

import lib

SAMPLED = ["-p", "Grüße ☃", "-sys", "Be brief.", "-n", 20, "--seed", 5, "--ignore-eos"]
RECEIPT = from_run(*SAMPLED)
TEMPLATE = saved("{{ strftime_now('%Y') }}{{ mood }}{{ messages[0].content }}", ".jinja")


@lib.test
def receipt_says_what_run_did():
    path = new_path()
    result = lib.engine("run", "-m", generated_model(), *SAMPLED, "--digest", "--receipt", path)
    receipt = json.loads(path.read_bytes())
    replay = receipt["replay"]
    assert replay == RECEIPT["replay"] and receipt["hash"] == canonical_hash(receipt)
    assert replay["model"]["sha256"] == hashlib.sha256(generated_model().read_bytes()).hexdigest()
    assert replay["text"] == result.stdout and f"digest: {replay['digest']}" in result.stderr
    assert (len(replay["output_ids"]), replay["finish"]) == (20, "max_tokens")
    assert from_run(*SAMPLED, "--kernels", "scalar", "-t", 3, "-b", 2)["replay"] == replay


@lib.test
def every_kind_of_request_verifies():
    short = ["-p", "Hi", "-n", 12]
    text = from_run(*short, "--raw", "--ignore-eos", "--grammar", "root ::= [a-z]+")["replay"][
        "text"
    ]
    cases = [
        ("max_tokens", ["-p", "Hi", "-n", 0]),
        (
            "max_tokens",
            [*short, "--ignore-eos", "--seed", -1, "--typical", 0.5, "--xtc-probability", 0.5],
        ),
        (
            "max_tokens",
            [*short, "--ignore-eos", "--repeat-penalty", 1.3, "-l", "65+2.5", "-l", "66-inf"],
        ),
        ("context", ["-p", "Hi", "-c", 40, "--ignore-eos"]),
        ("end_token", [*short, "--grammar", 'root ::= "yes" | "no"']),
        ("end_token", [*short, "--json-schema", '{"enum": [1, "é"]}']),
        ("failed", [*short, "--grammar", 'root ::= "xy"', "-l", "121-inf"]),
        (
            "stop_string",
            [*short, "--raw", "--ignore-eos", "--grammar", "root ::= [a-z]+", "-r", text[5:8]],
        ),
        ("max_tokens", ["--raw", "-f", saved(b"\xff\x00 bytes"), "-n", 2, "--ignore-eos"]),
        ("max_tokens", ["-p", "12345", "-n", 2, "--ignore-eos", "--split-rule", "qwen2"]),
        (
            "max_tokens",
            [
                *short,
                "--ignore-eos",
                "--chat-template-file",
                TEMPLATE,
                "--chat-template-date",
                "2031-02-03",
                "--chat-template-kwargs",
                '{"mood": 1.5}',
            ],
        ),
    ]
    receipts = [from_run(*flags) for _, flags in cases]
    assert [receipt["replay"]["finish"] for receipt in receipts] == [finish for finish, _ in cases]
    output = verify(
        *(saved(line(receipt)) for receipt in receipts), says=f"verified: {len(cases)} answers"
    )
    assert "another chat template than the model's: 1" in output and "split rule" in output


@lib.test
def chat_has_a_receipt_for_each_answer():
    path = new_path()
    lib.engine("run", "-m", generated_model(), "-n", 3, "--receipt", path, input="a\nb\nc\n")
    verify(path, says="verified: 3 answers")


@lib.test
def receipt_survives_json_tools_and_editors():
    def reversed_keys(value):
        if not isinstance(value, dict):
            return value
        return {key: reversed_keys(value[key]) for key in reversed(value)}

    pretty = json.dumps(RECEIPT, indent=2, sort_keys=True)
    texts = [
        pretty,
        "\ufeff" + pretty.replace("\n", "\r\n") + "\r\n\r\n",
        json.dumps(reversed_keys(RECEIPT), indent="\t", ensure_ascii=False),
        json.dumps([RECEIPT]),
        line(RECEIPT).replace("/", "\\/").rstrip(),
    ]
    verify(*map(saved, texts), says="verified: 5 answers")
    verify("-", input=pretty, says="verified: 1 answer")


def leaves(value, path=""):
    if not isinstance(value, dict | list):
        yield path[1:], value
        return
    for key in value if isinstance(value, dict) else [0, len(value) - 1]:
        yield from leaves(value[key], f"{path}.{key}")


@lib.test
def any_changed_field_is_a_mismatch():
    fields = dict(leaves(RECEIPT))
    assert len(fields) > 30
    for path, value in fields.items():
        other = value + 1 if isinstance(value, int) else value[:-1] + "01"[value[-1] == "0"]
        status = 2 if path == "receipt" else 1
        verify(saved(line(changed(RECEIPT, path, other))), status=status, engine=lib.ENGINE)
    verify(saved(line(RECEIPT | {"note": 1})), status=1, says='"note"')
    twice = line(RECEIPT).replace('"text":', '"text":"Other","text":')
    verify(saved(twice), status=1, says="text")


@lib.test
def forgery_with_fresh_hashes_is_named():
    def other(token):
        return (token + 1) % 256

    forgeries = [
        ("output_ids.7", other, "replay.output_ids[7] is"),
        ("output_ids.19", other, "replay.output_ids[19] is"),
        ("output_ids.0", 1 << 30, "replay.output_ids[0] is"),
        ("output_ids", lambda ids: ids[:-1], "replay.output_ids[19] is missing"),
        ("output_ids", lambda ids: [*ids, 65], "replay.output_ids[20] is 65"),
        ("prompt_ids.3", other, "replay.prompt_ids[3] is"),
        ("request.messages", lambda text: text.replace("brief", "rough"), "replay.prompt_ids["),
        ("request.seed", "6", "replay.output_ids["),
        ("request.temperature", "0", "replay.output_ids["),
        ("request.temperature", "0.80", "replay.request.temperature"),
        ("request.top_p", "7", "top_p"),
        ("request.mirostat", 2, "replay.request.mirostat"),
        ("request.format", "json", "replay.output_ids[0]"),
        ("text", lambda text: text + "!", "replay.text"),
        ("finish", "end_token", "replay.finish"),
        ("finish", "cancelled", "replay.finish"),
        ("digest", "0" * 64, "replay.digest"),
        ("context", 10, "refused"),
    ]
    for path, value, named in forgeries:
        forged = resealed(changed(RECEIPT, f"replay.{path}", value))
        output = verify(saved(line(forged)), status=1, says=named)
        assert output.count("\n") == 1, output


@lib.test
def what_cannot_be_checked_is_status_2():
    good = saved(line(RECEIPT))
    flipped = bytearray(generated_model().read_bytes())
    flipped[-100] ^= 1
    verify(good, "-m", saved(bytes(flipped)), status=2, says=RECEIPT["replay"]["model"]["sha256"])
    verify(good, "-m", lib.TEMP / "absent.gguf", status=2, says="absent.gguf")
    verify(good, "--models", lib.TEMP / "absent", status=2, says="absent")
    verify(good, "--id", "x", status=2, says="no answer has the id")
    verify(good, "--head", "12", status=2, says="64 hexadecimal")
    for text, says in [
        (line(resealed(RECEIPT | {"receipt": 2})), "version 2"),
        (line(resealed(changed(RECEIPT, "replay.arithmetic", 9))), "version 9"),
        (line(RECEIPT)[:200], "breaks off"),
        (line({"choices": [{"receipt": RECEIPT}]}), "whole reply"),
        (line(RECEIPT).encode("utf-16"), "UTF-16"),
        ("", "no receipt"),
        ("{}", "no receipt"),
        ("a\nb\nc\n", "no receipt"),
    ]:
        assert verify(saved(text), status=2, says=says).count("\n") == 1
    verify(lib.TEMP / "absent.json", status=2, says="absent.json")
    verify(generated_model(), status=2, says="no receipt")


@lib.test
def models_are_found_by_their_hashes():
    folder = lib.TEMP / "folder"
    folder.mkdir()
    (folder / "notes.txt").write_text("no model")
    receipts = [
        from_run(*SAMPLED, model=generated_model(name)) for name in ("gpt2", "qwen3", "gpt2")
    ]
    path = saved("".join(map(line, receipts)))
    shutil.copy(generated_model("gpt2"), folder / "renamed")
    verify(path, "--models", folder, status=2, says="2 of 3 answers")
    shutil.copy(generated_model("qwen3"), folder / "a.gguf")
    verify(path, "--models", folder, says="verified: 3 answers")


@lib.test
def packed_model_has_the_hash_of_its_file():
    packed, path = new_path(""), new_path()
    lib.engine("pack", "-m", generated_model(), "-o", packed)
    lib.run(packed, "run", *SAMPLED, "--receipt", path)
    assert json.loads(path.read_bytes())["replay"] == RECEIPT["replay"]
    assert "verified: 1" in lib.run(packed, "verify", path).stdout


@lib.test
def split_model_has_the_hash_of_its_parts_joined():
    stem = lib.TEMP / "split"
    lib.run(lib.need_tool("llama-gguf-split"), "--split-max-tensors", 8, generated_model(), stem)
    parts = sorted(lib.TEMP.glob("split-*.gguf"))
    receipt = from_run(*SAMPLED, model=parts[0])
    joined = hashlib.sha256(b"".join(part.read_bytes() for part in parts)).hexdigest()
    assert len(parts) > 1 and receipt["replay"]["model"]["sha256"] == joined
    verify(saved(line(receipt)), "--models", lib.TEMP, engine=lib.ENGINE)


@lib.test
def receipt_replaces_no_model_or_log():
    log = saved("", ".log")
    saved("").rename(f"{log}.head")
    for path, says in [
        (generated_model("gpt2"), "is a model"),
        (log, "is an audit log"),
        (f"{log}.head", "audit log"),
        (shutil.copy("tests/int/audit/corpus/arithmetic-1/real.log", new_path()), "audit log"),
        (lib.TEMP / "absent/r.json", "absent"),
        ("-", "stdout"),
    ]:
        commands.expect_failure(says, "run", "-m", generated_model(), "-p", "a", "--receipt", path)


@lib.test
def real_answer_verifies_with_other_kernels():
    model = lib.need_model(commands.REAL_MODEL)
    receipt = from_run("-p", "Name a river.", "-n", 8, model=model)
    verify(saved(line(receipt)), "-m", model, "--kernels", "scalar", engine=lib.ENGINE)
