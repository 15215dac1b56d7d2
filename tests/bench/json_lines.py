"""Files of one record on each line, which a measurement that was killed can go on from."""

import json
from pathlib import Path
from typing import Any

Record = dict[str, Any]


def whole_lines(path: Path) -> list[Record]:
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return [json.loads(line) for line in lines]


def replace_lines(path: Path, records: list[Record]) -> None:
    draft = path.with_name(path.name + ".tmp")
    draft.write_text("".join(json.dumps(record) + "\n" for record in records))
    draft.replace(path)
