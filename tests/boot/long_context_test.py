"""131,072 tokens through the whole path. Every layer of the model has a short window, so that
attention takes little time; tests/bench/long_context.py has the full one."""

import json
import re
from pathlib import Path

from commands import generated_model, temp_file

import lib
from net.serving import CHAT, COMPLETIONS, serve

CONTEXT, MIB = 131072, 1 << 20
MODEL = generated_model("phi3")
TEXT = "".join(str(n * n % 10) for n in range(CONTEXT - 100))
SHAPE = "-c", CONTEXT, "-t", 1
SERVED = "-np", 1, "--cache-size", CONTEXT


def budget(model=MODEL):
    plan = json.loads(lib.engine("plan", "-m", model, "--json", *SHAPE, *SERVED).stdout)
    return plan["devices"][0]["total_bytes"]


def peak_of(*arguments):
    """By GNU time, as a child of ours would start from our peak."""
    result = lib.run(lib.need_tool("time"), "-f", "%M", lib.ENGINE, *arguments)
    return int(result.stderr.split()[-1]) << 10, result


@lib.test
def long_context_run_is_saved_resumed_and_verified_inside_its_budget():
    receipt, session = lib.TEMP / "receipt", lib.TEMP / "session"
    model = "-m", MODEL, "--memory", budget()
    chat = "run", *model, *SHAPE, "--ignore-eos", "-n", 8, "--session", session
    for arguments in [
        (*chat, "-f", temp_file("prompt", TEXT.encode()), "--receipt", receipt),
        (*chat, "-p", "More", "--receipt", receipt),
    ]:
        peak, result = peak_of(*arguments)
        assert peak <= budget(), (peak, arguments)
    assert int(re.search(r"session: (\d+) of", result.stderr)[1]) > len(TEXT)
    peak, result = peak_of("verify", *model, "-t", 1, receipt)
    assert peak <= budget() and "verified: 1 answer" in result.stdout, peak


@lib.test
def long_context_requests_are_served_inside_the_budget():
    with serve(lib.ENGINE, *SHAPE, *SERVED, "--memory", budget(), model=MODEL) as server:
        messages = [{"role": "user", "content": TEXT}]
        reply = server.post(CHAT, messages=messages, ignore_eos=True, receipt=True).json()
        assert reply["usage"]["total_tokens"] == CONTEXT
        ids = reply["choices"][0]["receipt"]["replay"]["prompt_ids"]
        again = server.post(COMPLETIONS, prompt=ids, max_tokens=1).json()
        assert again["usage"]["prompt_tokens_details"]["cached_tokens"] == len(ids) - 1
        status = Path(f"/proc/{server.process.pid}/status").read_text()
        assert int(re.search(r"VmHWM:\s*(\d+)", status)[1]) << 10 <= budget()


@lib.test
def long_context_takes_pages_only_as_needed():
    model = generated_model("llama")
    peak, _ = peak_of("run", "-m", model, *SHAPE, "-p", "Hi", "-n", 4)
    assert peak < 16 * MIB and budget(model) > 96 * MIB, peak
