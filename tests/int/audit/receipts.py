"""What the tests of receipts, logs and `verify` share."""

import copy
import hashlib
import itertools
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import lib

sys.path += ["tests/boot", "tests/net"]
import commands

generated_model = commands.generated_model
_numbers = itertools.count()


def new_path(suffix: str = ".json") -> Path:
    return lib.TEMP / f"file{next(_numbers)}{suffix}"


def saved(data: bytes | str, suffix: str = ".json") -> Path:
    path = new_path(suffix)
    path.write_bytes(data.encode() if isinstance(data, str) else data)
    return path


def line(receipt: Any) -> str:
    return json.dumps(receipt, separators=(",", ":"), ensure_ascii=False) + "\n"


def canonical_hash(value: Any) -> str:
    """As docs/receipts.md has it."""
    body = {key: item for key, item in value.items() if key != "hash"}
    text = json.dumps(body, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return hashlib.sha256(text.encode()).hexdigest()


def resealed(receipt: Any) -> Any:
    return receipt | {"hash": canonical_hash(receipt)}


def changed(receipt: Any, path: str, value: Any) -> Any:
    """The path is like "replay.output_ids.3". A callable value is given the old one."""
    result = place = copy.deepcopy(receipt)
    *parents, last = (int(key) if key.lstrip("-").isdigit() else key for key in path.split("."))
    for key in parents:
        place = place[key]
    place[last] = value(place[last]) if callable(value) else value
    return result


def from_run(*flags: object, model: Path | None = None) -> Any:
    path = new_path()
    lib.engine("run", "-m", model or generated_model(), "--receipt", path, *flags, check=False)
    return json.loads(path.read_bytes())


def verify(*words: object, status: int = 0, says: str = "", **options: Any) -> str:
    """On the sanitized engine, and with the generated llama unless the words name a model."""
    model = [] if {"-m", "--models"} & set(words) else ["-m", generated_model()]
    engine = options.pop("engine", lib.HOSTED_ENGINE)
    result: subprocess.CompletedProcess[str] = lib.run(
        engine, "verify", *words, *model, "-t", 1, check=False, **options
    )
    output = result.stdout + result.stderr
    assert result.returncode == status and says in output, (result.returncode, says, output[-600:])
    assert ("verified:" in output) == (status == 0), output
    return output
