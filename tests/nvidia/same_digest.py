"""same_digest.py ENGINE MODEL TIMES TOKENS [GPU FLAG...]: asks a server on the CPU for one answer,
and then a server with the flags for the same answer many times. Every digest must be the CPU's.
"""

import contextlib
import http.client
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

# Its tokens are bytes, enough for a prefill in tiles.
PROMPT = "The same bits on any machine."
TAKE_OVER = "the CPU takes over"


def await_port(server: subprocess.Popen[bytes], log: Path) -> int:
    while "\nready" not in (text := log.read_text(errors="replace")):
        if server.poll() is not None:
            sys.exit(f"the server ended with {server.returncode}: {text}")
        time.sleep(0.02)
    return int(re.findall(r"listening on http://127\.0\.0\.1:(\d+)", text)[0])


def ask(port: int, tokens: int) -> str:
    body = {"prompt": PROMPT, "max_tokens": tokens, "seed": 1, "ignore_eos": True}
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as peer:
        peer.request("POST", "/v1/completions", json.dumps(body))
        reply = json.load(peer.getresponse())
    return reply["choices"][0]["digest"] if "choices" in reply else json.dumps(reply)


def digests(command: list[str], times: int, tokens: int) -> Counter[str]:
    command = [*command, "--host", "127.0.0.1", "--port", "0", "-c", "256"]
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder) / "log"
        with log.open("wb") as out, subprocess.Popen(command, stdout=out, stderr=out) as server:
            try:
                port = await_port(server, log)
                found = Counter(ask(port, tokens) for _ in range(times))
            finally:
                server.terminate()
        # The CPU would give the right digest too.
        for line in log.read_text(errors="replace").splitlines():
            if TAKE_OVER in line:
                sys.exit(line)
    return found


def main() -> int:
    if len(sys.argv) < 5:
        sys.exit(__doc__)
    engine, model, times, tokens, *flags = sys.argv[1:]
    serve = [os.path.abspath(engine), "serve", "-m", model]
    (expected,) = digests(serve, 1, int(tokens))
    if not re.fullmatch("[0-9a-f]{64}", expected):
        sys.exit(f"the CPU gave no digest: {expected}")
    found = digests([*serve, *flags], int(times), int(tokens))
    for digest, count in found.items():
        print(f"{count} times {digest}")
    print(f"{found[expected]} of {times} answers have the CPU's digest")
    return 0 if found[expected] == int(times) else 1


if __name__ == "__main__":
    sys.exit(main())
