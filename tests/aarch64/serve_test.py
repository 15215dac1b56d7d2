"""The AArch64 server, emulated: its sockets, threads and signals."""

import os
import shlex
import sys
from pathlib import Path
from typing import Any

import lib

sys.path.append("tests/net")
from serving import COMPLETIONS, serve


def completion(engine: Path) -> Any:
    """Leaving `serve` sends a SIGTERM, and requires a clean stop."""
    with serve(engine) as server:
        reply = server.post(COMPLETIONS, prompt="Once upon", max_tokens=12, seed=7).json()
    assert reply["usage"]["completion_tokens"] > 0
    return reply["choices"], reply["usage"]


@lib.test
def aarch64_server_answers_as_the_x86_one_does() -> None:
    lib.need_tool("aarch64-linux-gnu-gcc")
    command = [lib.need_tool("qemu-aarch64"), os.environ["BUILD"] + "/aarch64/engine"]
    emulated = lib.TEMP / "engine"
    emulated.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
    emulated.chmod(0o755)
    assert completion(emulated) == completion(lib.ENGINE)
