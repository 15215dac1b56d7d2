"""Fills a long context once, and prints the peak resident memory against --memory, and the time.

The budget is the least that `engine plan` accepts, in whole MiB, so the plan has no slack. The
prompt comes from a file, and the answer has a receipt. Unless --model names a file, the weights are
generated, and so the answer means nothing. The exit status is 1 if the budget is passed.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import shaped_model
from memory import ANSWER_TOKENS, MIB, Setup, report

SMALL = shaped_model.Shape(layers=2, width=256, hidden=256, heads=4, kv_heads=2, vocabulary=512)


def least_budget(setup: Setup, flags: list[str]) -> int:
    one_answer = "-np", 1, "--cache-size", setup.context
    plan = json.loads(subprocess.check_output(setup.command("plan", "--json", *one_answer, *flags)))
    cpu = plan["devices"][0]
    parts = (f"{part} {cpu[f'{part}_bytes'] / MIB:.1f}" for part in ("weight", "cache", "scratch"))
    print(f"plan, in MiB: {', '.join(parts)}; threads {plan['threads']}", flush=True)
    return int(-(-cpu["total_bytes"] // MIB) * MIB)


def measure(setup: Setup, flags: list[str], folder: Path) -> bool:
    budget = least_budget(setup, flags)
    prompt, receipt = folder / "prompt", folder / "receipt"
    prompt.write_text(setup.prompt())
    request = "--raw", "-f", prompt, "--ignore-eos", "--receipt", receipt
    command = setup.command("run", *request, "--memory", budget, *flags)
    start = time.monotonic()
    measured = folder / "measured"
    timed = ["time", "-o", str(measured), "-f", "%M %U %S", *command]
    subprocess.run(timed, stdout=subprocess.DEVNULL, check=True)
    seconds = time.monotonic() - start
    peak, user, system = map(float, re.findall(r"\S+", measured.read_text()))
    replay = json.loads(receipt.read_text())["replay"]
    counts = len(replay["prompt_ids"]), len(replay["output_ids"])
    assert sum(counts) == setup.context and counts[1] >= ANSWER_TOKENS
    print(f"tokens: {counts[0]} of prompt and {counts[1]} of answer; digest {replay['digest']}")
    print(f"time: {seconds:.1f} s, and {user + system:.1f} s of CPU")
    return report("memory", int(peak) << 10, budget)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="Other flags, such as -t or --kv-type, go to the engine.",
        allow_abbrev=False,
    )
    parser.add_argument("engine", type=Path)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--context", type=int, default=131072)
    args, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model = args.model or shaped_model.write(folder / "generated.gguf", SMALL)
        sys.exit(not measure(Setup(args.engine.resolve(), model, args.context), flags, folder))


if __name__ == "__main__":
    main()
