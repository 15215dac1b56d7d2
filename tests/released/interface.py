"""What a program can rely on: flags, routes, metrics, and the fields of JSON with their types."""

import json
import re
import shutil
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import lib
from boot.commands import generated_model, most_adapters, temp_file
from boot.evals import items_file
from net.serving import Reply, serve
from released.probes import PROBES, TEMPLATE

Interface = dict[str, set[str]]
TYPES = {str: "string", int: "number", float: "number", bool: "boolean", type(None): "null"}
# These hold a format with its own version, or keys that a file or a request chose.
OPAQUE = {"receipt", "metadata", "model_info", "parameters", "inputSchema", "outputSchema"}


def fields(value: Any, path: str = "") -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from fields(item, path + "[]")
    elif not isinstance(value, dict):
        yield f"{path}:{TYPES[type(value)]}"
    elif path.rpartition(".")[2] in OPAQUE or path.endswith("logprobs.top_logprobs[]"):
        yield f"{path}:object"
    else:
        for key, item in value.items():
            yield from fields(item, f"{path}.{key}" if path else key)


def flags(engine: Path, *command: str) -> Iterator[tuple[str, set[str]]]:
    """Of the command and of those under it, with the words that each flag takes."""
    text = lib.run(engine, *command, "--help").stdout
    has_members = re.search(r"^Usage: .* (COMMAND|KIND) ", text, re.MULTILINE)
    members = re.findall(r"^  ([a-z][a-z-]+)  ", text, re.MULTILINE) if has_members else []
    found = set(members)
    for entry in re.findall(r"^  -.*(?:\n {4}.*)*", text, re.MULTILINE):
        names = re.match(r"  (-[\w-]+(?:, -[\w-]+)*)", entry)[1].split(", ")
        words = re.search(r"\(([\w-]+(?:\|[\w-]+)+)\)", entry)
        found |= set(names)
        if words and names != ["--kernels"]:  # those differ by architecture
            found |= {f"{names[-1]}={word}" for word in words[1].split("|")}
    yield " ".join(["engine", *command]), found
    for member in members:
        yield from flags(engine, *command, member)


def reports(engine: Path) -> Iterator[tuple[str, set[str]]]:
    model = ("-m", generated_model())
    changed = (*most_adapters()[0][:2], "--kv-type", "i8")
    text = ("-f", temp_file("text", b"".join(b"Line %d of the text. " % i for i in range(30))))
    item = {"question": "Which?", "answer": "A", "category": "all"}
    answers = ("-f", items_file("answers.jsonl", [item]))
    choices = ("-f", items_file("choices.jsonl", [item | {"choices": ["a", "b"]}]))
    needles = ("--lengths", 256, "--depths", 50, "--trials", 1, "-n", 2, "--raw")
    for name, *words in [
        ("audit", *model, "-t", 1, "--expect", "0" * 64),
        ("bench", *model, *changed, "-p", 2, "-n", 1, "-r", 1),
        ("eval answers", *model, *answers, "-n", 2),
        ("eval choices", *model, *choices, "--control", generated_model("bert")),
        ("eval kv", *model, *text, *needles, "--positions", 2),
        ("eval needle", *model, *needles),
        ("inspect", generated_model(), "--tensors"),
        ("perplexity", *model, *changed, *text, "-c", 16, "--chunks", 2),
        ("plan", *model),
    ]:
        result = lib.run(engine, *name.split(), *words, "--json", check=False)
        assert result.stdout, f"{name}: {result.stderr}"
        yield f"engine {name} --json", set(fields(json.loads(result.stdout)))


def reply_items(reply: Reply) -> set[str]:
    kind = reply.headers["Content-Type"].partition(";")[0]
    found = {str(reply.status), kind}
    text = reply.body.decode()
    if kind == "text/event-stream":
        found |= {f"event={name}" for name in re.findall("^event: (.+)", text, re.MULTILINE)}
        text = "\n".join(re.findall(r"^data: (\{.*)", text, re.MULTILINE))
    if kind == "text/event-stream" or kind.endswith("json"):
        for line in filter(None, text.split("\n")):
            found |= set(fields(json.loads(line)))
    return found


def routes(engine: Path) -> Iterator[tuple[str, set[str]]]:
    models, slots = lib.TEMP / "models", lib.TEMP / "slots"
    for folder in (models, slots):
        folder.mkdir(exist_ok=True)
    for name in ("llama", "bert", "bert-rank"):
        shutil.copy(generated_model(name), models)
    template = temp_file("template", TEMPLATE.encode())
    options = ("--chat-template-file", template, "--slot-save-path", slots)
    with serve(engine, *options, models=models) as server:
        for path, body in PROBES:
            method = "GET" if body is None else "POST"
            reply = server.send(method, path, b"" if body is None else body)
            label = "" if reply.status == 200 else ", refused"
            yield f"{method} {path}{label}", reply_items(reply)
        metrics = server.get("/metrics").body.decode()
        yield "GET /metrics", set(re.findall(r"^# TYPE (\S+)", metrics, re.MULTILINE))


def present(engine: Path) -> Interface:
    found: Interface = {}
    for subject, items in (*flags(engine), *reports(engine), *routes(engine)):
        found.setdefault(subject, set()).update(items)
    return found


def lacking(wanted: Interface, found: Interface) -> Interface:
    left = {subject: items - found.get(subject, set()) for subject, items in wanted.items()}
    return {subject: items for subject, items in left.items() if items}


def read(path: Path) -> Interface:
    """Paragraphs of a subject's line and then its items. A subject may come again."""
    found: Interface = {}
    for paragraph in path.read_text().split("\n\n"):
        subject, _, items = paragraph.partition("\n")
        if not subject.startswith("#"):
            found.setdefault(subject, set()).update(items.split())
    return found


def paragraphs(interface: Interface) -> str:
    style = {"initial_indent": "    ", "subsequent_indent": "    ", "break_on_hyphens": False}
    return "".join(
        f"\n{subject}\n{textwrap.fill(' '.join(sorted(items)), 100, **style)}\n"
        for subject, items in interface.items()
    )
