"""Runs a benchmark program, and reads the forms of output that they have."""

import contextlib
import json
import re
import shlex
import subprocess
import tempfile
import time
from collections.abc import Sequence
from typing import Any

from results import BenchError

Command = Sequence[object]


def _failure(words: list[str], what: str, errors: str) -> BenchError:
    last_line = (errors.strip().splitlines() or ["no message"])[-1]
    return BenchError(f"{shlex.join(words)} {what}: {last_line}")


def output(command: Command, check: bool = True) -> str:
    """Its stdout and then its stderr. It runs in an empty folder, as some peers leave logs."""
    words = [str(word) for word in command]
    with tempfile.TemporaryDirectory() as folder:
        result = subprocess.run(
            words, cwd=folder, capture_output=True, text=True, errors="replace", check=False
        )
    if check and result.returncode:
        raise _failure(words, f"ended with status {result.returncode}", result.stderr)
    return result.stdout + "\n" + result.stderr


def milliseconds_to_token(command: Command, echo: str, environment: dict[str, str]) -> float:
    """From the start of the process until its stdout holds more than the echoed prompt."""
    words = [str(word) for word in command]
    with tempfile.TemporaryFile("w+", errors="replace") as errors:
        began = time.perf_counter()
        with subprocess.Popen(
            words, stdout=subprocess.PIPE, stderr=errors, bufsize=0, env=environment
        ) as process:
            assert process.stdout
            seen = b""
            while more := process.stdout.read(4096):
                seen += more
                if echo.encode() in seen[:-1]:
                    break
            elapsed = time.perf_counter() - began
            process.stdout.read()
        if process.returncode or not more:
            errors.seek(0)
            raise _failure(words, "gave no token", errors.read())
    return 1000 * elapsed


def flat_objects(text: str) -> list[dict[str, Any]]:
    """The JSON objects with none inside them, whatever log lines lie between."""
    objects = []
    for candidate in re.findall(r"\{[^{}]*\}", text):
        with contextlib.suppress(ValueError):
            objects.append(json.loads(candidate))
    return objects


def table_rows(text: str) -> list[dict[str, float]]:
    """The rows of numbers in a Markdown table whose first column is PP."""
    rows = []
    header: list[str] = []
    for line in text.splitlines():
        cells = [cell.strip() for cell in line.strip().strip("|").split("|")]
        if cells[0] == "PP":
            header = cells
        with contextlib.suppress(ValueError):
            rows.append(dict(zip(header, map(float, cells), strict=True)))
    return rows
