"""How the engine and each kind of peer are asked for the same work. None is warmed up."""

import json
import math
import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from programs import flat_objects, milliseconds_to_token, output, table_rows
from results import ENGINE, BenchError, Measure

PROMPT = "The capital of France is"


@dataclass(frozen=True)
class Work:
    """What one process does. Counts are of each sequence's tokens, and 0 skips a test."""

    prefill: int
    decode: int
    depth: int = 0
    sequences: int = 1
    repetitions: int = 1

    def measures(self) -> list[Measure]:
        counts = {"prefill": self.prefill, "decode": self.decode}
        return [Measure(kind, n, self.depth, self.sequences) for kind, n in counts.items() if n]


Speeds = dict[str, list[float]]  # tokens per second, for "prefill" and "decode"


def find_program(path: str | Path) -> Path:
    found = shutil.which(path)
    if not found:
        raise BenchError(f"{path} is not a program; build it, or leave out the rows that need it")
    return Path(found).absolute()


def default_threads(engine: Path, model: Path) -> int:
    """The engine's count heeds physical cores and cgroup quotas, which a peer needs too."""
    command = [engine, "bench", "-m", model, "-p", 1, "-n", 0, "-r", 1, "--no-hash", "--json"]
    return json.loads(output(command).splitlines()[0])["threads"]


class Engine:
    name = ENGINE

    def __init__(self, program: Path, model: Path, threads: int, flags: list[str]) -> None:
        self.program = program
        self.common = ["-m", model, "-t", threads, *flags]

    def bench(self, work: Work, *flags: str) -> dict[str, Any]:
        command = [self.program, "bench", *self.common, "-p", work.prefill, "-n", work.decode]
        command += ["-d", work.depth, "--parallel", work.sequences, "-r", work.repetitions]
        text = output([*command, "--no-warmup", "--no-hash", "--json", *flags])
        return json.loads(text.splitlines()[0])

    def first_token(self) -> float:
        command = [self.program, "run", *self.common, "--raw", "-p", PROMPT, "-n", 1, "--temp", 0]
        return milliseconds_to_token(command, "", dict(os.environ))


class LlamaCpp:
    """Settings are pairs of a flag and its value, as llama-bench spells them."""

    name = "llama.cpp"
    no_warm_up = ["--no-warmup"]
    # The other programs of a build take these with no value.
    bare_flags = {"-kvu 1": ["-kvu"], "--repack 0": ["--no-repack"]}

    def __init__(self, program: Path, model: Path, threads: int) -> None:
        self.program, self.model, self.threads = program, model, threads
        self.common = ["-m", model, "-t", threads]
        self.version = ""  # known once llama-bench has run

    def choices(self, work: Work) -> list[list[str]]:
        """For each setting that may be faster and costs no accuracy, its values, default first."""
        unified_cache = [["", "-kvu 1"]] if work.sequences > 1 else []
        return [["-fa 1", "-fa 0"], ["", "--repack 0"], *unified_cache]

    def program_for(self, work: Work) -> Path:
        return self.sibling("llama-batched-bench") if work.sequences > 1 else self.program

    def start_program(self) -> Path | None:
        return self.sibling("llama-simple")

    def sibling(self, name: str) -> Path:
        return find_program(self.program.with_name(name))

    def respell(self, settings: str) -> list[str]:
        words, respelled = settings.split(), []
        for flag, value in zip(words[::2], words[1::2], strict=True):
            if not any(bare.split()[0] == flag for bare in self.bare_flags):
                respelled += [flag, value]
            respelled += self.bare_flags.get(f"{flag} {value}", [])
        return respelled

    def speeds(self, work: Work, settings: str) -> Speeds:
        speeds = (self.batched if work.sequences > 1 else self.single)(work, settings)
        for measure in work.measures():
            if not speeds.get(measure.kind):
                raise BenchError(f"{self.program_for(work)} did not report '{measure.label()}'")
        return speeds

    def single(self, work: Work, settings: str) -> Speeds:
        command = [self.program, *self.common, "-p", work.prefill, "-n", work.decode]
        command += ["-d", work.depth] if work.depth else []
        command += ["-r", work.repetitions, *self.no_warm_up, "-o", "json", *settings.split()]
        speeds = {}
        for test in flat_objects(output(command)):
            if "samples_ts" in test:
                speeds["prefill" if test["n_prompt"] else "decode"] = test["samples_ts"]
                self.version = f"{test['build_number']} ({test['build_commit']})"
        return speeds

    def batched(self, work: Work, settings: str) -> Speeds:
        context = work.sequences * (work.depth + work.decode)
        command = [self.program_for(work), *self.common, "-c", context, "-npp", work.depth]
        command += ["-ntg", work.decode, "-npl", work.sequences, *self.respell(settings)]
        return {"decode": [row["S_TG t/s"] for row in table_rows(output(command))]}

    def first_token(self) -> float:
        # llama-simple has no flag for threads and asks for four, which would crowd fewer cores.
        environment = os.environ | {"OMP_THREAD_LIMIT": str(self.threads)}
        command = [self.start_program(), "-m", self.model, "-n", 1, PROMPT]
        return milliseconds_to_token(command, PROMPT, environment)


class IkLlamaCpp(LlamaCpp):
    name = "ik_llama.cpp"
    no_warm_up = ["-w", "0"]
    bare_flags = {f"{flag} 1": [flag] for flag in ("-rtr", "-mqkv", "-muge", "-thp")}
    bare_flags["-mmp 0"] = ["--no-mmap"]

    def choices(self, work: Work) -> list[list[str]]:
        return [["", "-rtr 1"], ["-fa 1", "-fa 0"], ["", "-mqkv 1"]]

    def program_for(self, work: Work) -> Path:
        if not work.depth or work.sequences > 1:
            return super().program_for(work)
        if work.prefill and work.depth % work.prefill:
            raise BenchError(f"{self.name} needs a depth that is a multiple of -p")
        return self.sibling("llama-sweep-bench")

    def start_program(self) -> Path | None:
        return None

    def single(self, work: Work, settings: str) -> Speeds:
        """Its llama-bench has no -d. A sweep fills the cache once, and gives one sample."""
        if not work.depth:
            return super().single(work, settings)
        step = work.prefill or math.gcd(work.depth, 512)
        context = work.depth + math.ceil(max(work.decode, 1) / step) * step
        command = [self.program_for(work), *self.common, "-c", context, "-b", max(step, 2048)]
        command += ["-ub", step, "-n", max(work.decode, 1), "--sweep-stride", work.depth // step]
        text = output([*command, "--no-warmup", *self.respell(settings)])
        rows = [row for row in table_rows(text) if row["N_KV"] == work.depth]
        return {
            "prefill": [row["S_PP t/s"] for row in rows if row["PP"] == work.prefill],
            "decode": [row["S_TG t/s"] for row in rows],
        }


def open_peer(word: str, model: Path, threads: int) -> LlamaCpp:
    """The word is the path of a llama-bench, perhaps after 'NAME='."""
    name, _, path = word.rpartition("=")
    program = find_program(path)
    is_ik = "--run-time-repack" in output([program, "--help"], check=False)
    peer = (IkLlamaCpp if is_ik else LlamaCpp)(program, model, threads)
    peer.name = name or peer.name
    return peer
