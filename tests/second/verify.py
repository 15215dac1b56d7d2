"""Checks a receipt (docs/receipts.md) without the engine.

Exits with 0 if it is verified, 1 if something in it is wrong, and 2 if it could not be checked.
"""

import argparse
import json
import re
import sys
from collections.abc import Sequence
from datetime import date
from fractions import Fraction
from hashlib import sha256
from pathlib import Path
from typing import Any

import modes
import prompt
from answer import Answer, parts, scores
from forward import Model
from jinja import Text
from model_file import ModelFile
from sampler import Settings, setting
from tokenizer import Tokenizer, characters, utf8
from unchecked import Unchecked
from weights import Adapter

Object = dict[str, Any]

# The settings that are not counts, with their ranges.
FRACTIONS = {"temperature": (0, 100), "repeat_penalty": (0.01, 100)}
FRACTIONS |= dict.fromkeys(("frequency_penalty", "presence_penalty"), (-100, 100))
FRACTIONS |= dict.fromkeys(("typical_p", "top_p", "min_p"), (0, 1))
FRACTIONS |= dict.fromkeys(("xtc_probability", "xtc_threshold"), (0, 1))
COUNTS = {"top_k": (0, 2**31 - 1), "repeat_last_n": (-1, 2**31 - 1), "seed": (0, 2**64 - 1)}
FLAGS = "score_prompt", "ignore_eos", "inline_reasoning", "single_tool_call"

# Any other field might change the answer, so it is never passed over.
MODEL_FIELDS = {"sha256", "adapters", "split_rule", "template", "date", *modes.NAMES}
REQUEST_FIELDS = {*FRACTIONS, *COUNTS, *FLAGS}
REQUEST_FIELDS |= {"kind", "logit_bias", "choice", "max_tokens", "stop", "logprobs"}
KIND_FIELDS = {"chat": {"messages", "template_arguments"}, "text": {"prompt"}, "tokens": set()}
INPUTS = {"arithmetic", "model", "context", "request", "prompt_ids", "output_ids"}
RESULTS = "finish", "stop_index", "text", "parts", "output_scores", "prompt_scores", "digest"


class Mismatch(Exception):
    """The receipt is wrong; the message starts with the field."""


def canonical(value: object) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False)


def hash_of(receipt: Object) -> str:
    body = {key: value for key, value in receipt.items() if key != "hash"}
    return sha256(canonical(body).encode()).hexdigest()


def without_repeats(pairs: list[tuple[str, Any]]) -> Object:
    if len(dict(pairs)) < len(pairs):
        raise Mismatch("hash: an object repeats a key, and the hash covers only one of its values")
    return dict(pairs)


def refuse_number(text: str) -> None:
    raise Unchecked(f"a receipt cannot hold the number {text}")


def expect(name: str, recorded: object, computed: object) -> None:
    """Compares as JSON, since in Python True equals 1."""
    if canonical(recorded) == canonical(computed):
        return
    if isinstance(recorded, list) and isinstance(computed, list):
        for i, pair in enumerate(zip([*recorded, None], [*computed, None], strict=False)):
            expect(f"{name}[{i}]", *pair)
    found, right = canonical(recorded)[:200], canonical(computed)[:200]
    raise Mismatch(f"{name}: the receipt has {found}, and the replay gives {right}")


def need_known(name: str, value: Object, known: set[str]) -> None:
    if unknown := sorted(value.keys() - known):
        raise Unchecked(f"this program leaves out {name}.{unknown[0]}")


def within(name: str, value: int, least: int, most: int) -> int:
    if type(value) is not int or not least <= value <= most:
        raise Mismatch(f"{name}: the engine answers no request with this value")
    return value


def count_of(name: str, text: str, least: int, most: int) -> int:
    expect(name, text, str(int(text)))
    return within(name, int(text), least, most)


def fraction(name: str, text: str, least: float, most: float) -> int:
    found = re.fullmatch(r"(?!-0$)-?(?:0|[1-9][0-9]*)(?:\.([0-9]+))?", text)
    if not found or found[1] and setting(round(Fraction(text), len(found[1]) - 1)) == setting(text):
        raise Mismatch(f"{name}: {text} is not decimal text with the fewest decimals")
    return within(name, setting(text), setting(str(least)), setting(str(most)))


def check_form(replay: Object) -> None:
    """Refuses what Python would take for something else, such as a string for a list."""
    request = replay["request"]
    for name, value in (replay | replay["model"] | request).items():
        if value is None or (
            name in ("stop", "logit_bias") and not (value and type(value) is list)
        ):
            raise Mismatch(f"{name}: the format does not allow {canonical(value)}")
        if name in FLAGS:
            expect(name, value, True)
    try:
        modes.read(replay["model"])
    except ValueError as error:
        raise Mismatch(str(error)) from error
    if "logprobs" in request or "score_prompt" in request:
        within("logprobs", request.get("logprobs"), 0, 20)
    expect("date", replay["model"]["date"], date.fromisoformat(replay["model"]["date"]).isoformat())


def settings_of(request: Object, vocabulary: int) -> Settings:
    values = {key: fraction(key, request[key], *limits) for key, limits in FRACTIONS.items()}
    values |= {key: count_of(key, request[key], *limits) for key, limits in COUNTS.items()}
    settings = Settings(**values, choice=within("choice", request["choice"], 0, 2**53))
    for token, text in request.get("logit_bias", ()):
        bias = None if text == "-inf" else fraction("logit_bias", text, -10000, 10000)
        settings.logit_bias.append((within("logit_bias", token, 0, vocabulary - 1), bias))
    return settings


def bytes_of(field: str | Object) -> bytes:
    return utf8(field) if isinstance(field, str) else bytes.fromhex(field["hex"])


def chat_text(replay: Object, file: ModelFile, tokenizer: Tokenizer) -> Text:
    model, request = replay["model"], replay["request"]
    template = model.get("template", file.metadata.get("tokenizer.chat_template"))
    if template is None:
        raise Mismatch("request: it is a chat, and the model has no template")
    variables = prompt.special_spellings(tokenizer)
    variables |= json.loads(request.get("template_arguments", "{}"), parse_constant=refuse_number)
    if variables.keys() & {"messages", "tools", "add_generation_prompt"}:
        raise Mismatch("template_arguments: they name a variable that no request may set")
    messages = json.loads(request["messages"], parse_constant=refuse_number)
    return prompt.chat_text(characters(bytes_of(template)), messages, variables, model["date"])


def start(replay: Object, file: ModelFile) -> Answer:
    """Checks all that needs no weights."""
    request, chat = replay["request"], None
    tokenizer = Tokenizer(file.metadata, replay["model"].get("split_rule", ""))
    if request["kind"] == "chat":
        chat = chat_text(replay, file, tokenizer)
        ids = prompt.encoded(tokenizer, chat)
    elif request["kind"] == "text":
        ids = tokenizer.encode(bytes_of(request["prompt"]))
    else:
        ids = [within("prompt_ids", t, 0, tokenizer.ids[-1]) for t in replay["prompt_ids"]]
    expect("prompt_ids", replay["prompt_ids"], ids)
    within("prompt_ids", len(ids), 1, 2**20)
    return Answer(
        tokenizer,
        ids,
        settings_of(request, len(tokenizer.ids)),
        within("context", replay["context"], len(ids) + 1, 2**20),
        within("max_tokens", request["max_tokens"], -1, 2**31 - 1),
        request.get("stop", []),
        request.get("ignore_eos", False),
        chat,
    )


def adapters_of(model: Object, paths: Sequence[Path]) -> list[Adapter]:
    files, adapters = {file.sha256: file for file in map(ModelFile, paths)}, []
    for entry in model.get("adapters", ()):
        need_known("adapters", entry, {"sha256", "scale"})
        if entry["sha256"] not in files:
            raise Unchecked(f"no adapter was given with the SHA-256 {entry['sha256']}")
        adapters.append(Adapter(files[entry["sha256"]], round(Fraction(entry["scale"]) * 2**28)))
    return adapters


def check_replay(replay: Object, file: ModelFile, adapters: list[Adapter]) -> None:
    request, recorded, answer = replay["request"], replay["output_ids"], start(replay, file)
    tokenizer, ids = answer.tokenizer, answer.prompt
    for i, token in enumerate(recorded):
        within(f"output_ids[{i}]", token, 0, tokenizer.ids[-1])
    cancelled, count = replay["finish"] == "cancelled", request.get("logprobs")
    score_prompt = "score_prompt" in request and (recorded or not cancelled)

    # Logits depend only on the tokens before them, so one pass over the recorded tokens serves.
    # Rows that follow a wrong token, or lie beyond the context, are never read.
    tokens = (ids + recorded)[: answer.context][:-1]
    first = 0 if score_prompt else len(ids) - 1
    model = Model(file, adapters, modes.read(replay["model"]))
    rows = model(tokens, len(tokens) - first) if len(tokens) > first else []
    prompt_rows, output_rows = rows[: len(ids) - 1 - first], iter(rows[len(ids) - 1 - first :])

    output_scores = []
    for i, token in enumerate(recorded):
        if answer.finish():
            expect(f"output_ids[{i}]", token, None)
        logits = next(output_rows)
        expect(f"output_ids[{i}]", token, answer.take(logits))
        if count is not None:
            output_scores.append(scores(tokenizer, logits, token, count))
    if not answer.finish() and not cancelled:
        raise Mismatch(f"finish: the answer goes on after the receipt's {len(recorded)} tokens")

    results = {"finish": answer.finish() or "cancelled", "text": answer.text()}
    results["digest"] = answer.digest.hex()
    if stop := answer.first_stop():
        results["stop_index"] = stop[1]
    if request["kind"] == "chat" and not request.get("inline_reasoning"):
        results["parts"] = parts(answer, prompt.is_continued(json.loads(request["messages"])))
    if count is not None:
        results["output_scores"] = output_scores
    if score_prompt:
        pairs = zip(prompt_rows, ids[1:], strict=True)
        results["prompt_scores"] = [scores(tokenizer, row, token, count) for row, token in pairs]
    for name in RESULTS:
        expect(name, replay.get(name), results.get(name))


def verify(text: bytes, model_path: Path, lora: Sequence[Path] = ()) -> None:
    receipt = json.loads(
        text,
        object_pairs_hook=without_repeats,
        parse_float=refuse_number,
        parse_constant=refuse_number,
    )
    if canonical(receipt["receipt"]) != "1":
        raise Unchecked(f"this program knows format 1, and not {receipt['receipt']}")
    expect("hash", receipt["hash"], hash_of(receipt))
    replay = receipt["replay"]
    if canonical(replay["arithmetic"]) != "1":
        raise Unchecked(f"this program knows arithmetic 1, and not {replay['arithmetic']}")
    need_known("replay", replay, INPUTS | {*RESULTS})
    need_known("model", replay["model"], MODEL_FIELDS)
    request = replay["request"]
    need_known("request", request, REQUEST_FIELDS | KIND_FIELDS[request["kind"]])
    check_form(replay)
    file = ModelFile(model_path)
    if file.sha256 != replay["model"]["sha256"]:
        raise Unchecked(f"the model's SHA-256 is {file.sha256}, not {replay['model']['sha256']}")
    check_replay(replay, file, adapters_of(replay["model"], lora))


def verdict(receipt_path: Path, model_path: Path, lora: Sequence[Path] = ()) -> tuple[int, str]:
    try:
        verify(receipt_path.read_bytes(), model_path, lora)
    except Mismatch as mismatch:
        return 1, f"mismatch in {mismatch}"
    except Unchecked as reason:
        return 2, f"not checked: {reason}"
    except Exception as error:  # Python's own status for these is 1, which would be an accusation.
        return 2, f"not checked: the receipt or the model is unreadable: {error!r}"
    return 0, "verified"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("receipt", type=Path)
    parser.add_argument("-m", "--model", type=Path, required=True)
    parser.add_argument("--lora", type=Path, action="append", default=[])
    arguments = parser.parse_args()
    status, message = verdict(arguments.receipt, arguments.model, arguments.lora)
    print(message, file=sys.stderr if status else sys.stdout)
    sys.exit(status)
