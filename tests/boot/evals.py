"""What the tests of `engine eval` share."""

import hashlib
import json
from pathlib import Path
from typing import Any

import lib
from bench.json_lines import Record, replace_lines


def report(*arguments: object, engine: Path = lib.ENGINE, **options: Any) -> Record:
    return json.loads(lib.run(engine, "eval", *arguments, "--json", **options).stdout)


def items_file(name: str, items: list[Record]) -> Path:
    replace_lines(lib.TEMP / name, items)
    return lib.TEMP / name


def chained_digest(path: Path) -> str:
    """Of a --results file, as docs/eval.md defines it."""
    digest = bytes(32)
    for line in path.read_bytes().splitlines():
        digest = hashlib.sha256(digest + line.split(b',"digest":"')[0]).digest()
    return digest.hex()


def cut_inside_line(path: Path, number: int) -> None:
    """Leaves the file as a kill in the middle of writing that line would."""
    lines = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(b"".join(lines[: number - 1]) + lines[number - 1][:30])
