"""Reads a log of the recorder or of `engine gpu-check --trace`, and decodes its commands."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

Words = dict[int, int]  # by byte offset or address; an absent word is zero

COPY_SUBCHANNEL, FIRST_ENGINE_METHOD = 4, 0x100
INCREMENTING, REPEATING, IMMEDIATE, INCREMENTING_ONCE, END = 1, 3, 4, 5, 7
OFFSET_OUT_UPPER, OFFSET_OUT, LAUNCH_DMA, LOAD_INLINE_DATA = 0x188, 0x18C, 0x1B0, 0x1B4
SEND_PCAS_A, INLINE_ADDRESS_A, INLINE_ADDRESS_B, INLINE_DESCRIPTOR = 0x2B4, 0x318, 0x31C, 0x320
DESCRIPTOR_BYTES, BANK_BYTES = 384, 0x210  # of the bank, what precedes the parameters


@dataclass
class Call:
    request: int
    argument: Words
    parameters: Words


@dataclass
class Launch:
    descriptor: int  # its bits
    constants: Words


@dataclass
class Log:
    calls: list[Call] = field(default_factory=list)
    methods: dict[tuple[str, int], list[int]] = field(default_factory=dict)  # by engine and method
    launches: dict[str, Launch] = field(default_factory=dict)  # the last of each stage
    problems: list[str] = field(default_factory=list)


def parse_words(items: list[str]) -> Words:
    return {int(at, 16): int(value, 16) for at, value in (item.split(":") for item in items)}


def decode(words: list[int]) -> Iterator[tuple[int, int, int]]:
    """Gives each subchannel, method and value. A last command that is cut gives what it has."""
    at = 0
    while at < len(words):
        header = words[at]
        form, count, method = header >> 29, header >> 16 & 0x1FFF, (header & 0xFFF) << 2
        subchannel = header >> 13 & 7
        at += 1
        if form == END:
            return
        if form == IMMEDIATE:
            yield subchannel, method, count
        elif form in (INCREMENTING, REPEATING, INCREMENTING_ONCE):
            for i, value in enumerate(words[at : at + count]):
                step = {INCREMENTING: i, REPEATING: 0, INCREMENTING_ONCE: min(i, 1)}[form]
                yield subchannel, method + 4 * step, value
            at += count
        elif header:
            raise ValueError(f"word {at - 1}, {header:#x}, is no command")


class Player:
    """Follows commands far enough to know each launch's descriptor and constants."""

    def __init__(self, log: Log) -> None:
        self.log = log
        self.stage = ""
        self.memory: Words = {}
        self.state: Words = {}  # each compute method's last value
        self.cursor = 0

    def store(self, address: int, words: list[int]) -> None:
        self.memory |= {address + 4 * i: word for i, word in enumerate(words)}

    def launch(self, address: int) -> None:
        if address not in self.memory:
            self.log.problems.append(f"the descriptor at {address:#x} is not in the log")
            return
        offsets = range(0, DESCRIPTOR_BYTES, 4)
        bits = sum(self.memory.get(address + at, 0) << 8 * at for at in offsets)
        bank = (bits >> 1536 & (1 << 51) - 1) << 6
        constants = {at: self.memory.get(bank + at, 0) for at in range(0, BANK_BYTES, 4)}
        self.log.launches[self.stage] = Launch(bits, constants)

    def compute(self, method: int, value: int) -> bool:
        """False for a word of bulk data, which is no method worth listing."""
        self.state[method] = value
        if method == LAUNCH_DMA:
            self.cursor = self.state.get(OFFSET_OUT_UPPER, 0) << 32 | self.state.get(OFFSET_OUT, 0)
        elif method == LOAD_INLINE_DATA:
            self.memory[self.cursor] = value
            self.cursor += 4
            return False
        elif method == SEND_PCAS_A:
            self.launch(value << 8)
        elif 0 <= (offset := method - INLINE_DESCRIPTOR) < DESCRIPTOR_BYTES:
            upper = self.state.get(INLINE_ADDRESS_A, 0)
            address = ((upper & 0x1FF) << 32 | self.state.get(INLINE_ADDRESS_B, 0)) << 8
            self.memory[address + offset] = value
            if offset + 4 == (DESCRIPTOR_BYTES if upper >> 30 & 1 else 256):
                self.launch(address)
            return False
        return True

    def play(self, words: list[int]) -> None:
        for subchannel, method, value in decode(words):
            engine = "copy" if subchannel == COPY_SUBCHANNEL else "compute"
            if method < FIRST_ENGINE_METHOD:
                engine = "host"
            if engine != "compute" or self.compute(method, value):
                self.log.methods.setdefault((engine, method), []).append(value)


def records(lines: list[str], log: Log) -> list[tuple[str, list[str], list[int]]]:
    """Each line's kind, the rest of it, and the words of memory that it and any `more` hold."""
    found: list[tuple[str, list[str], list[int]]] = []
    memory: list[int] = []
    for line in lines:
        kind, *rest = line.partition(" #")[0].split() or [""]
        if kind in ("commands", "descriptor", "constants"):
            memory = []
            found.append((kind, rest, memory))
        if kind in ("commands", "descriptor", "constants", "more"):
            words = parse_words(rest[2:])
            memory += [words.get(at, 0) for at in range(0, int(rest[1], 16), 4)]
        elif kind == "unreadable":
            log.problems.append(line)
        else:
            found.append((kind, rest, []))
    return found


def read(path: Path) -> Log:
    log = Log()
    player = Player(log)
    for kind, rest, words in records(path.read_text(errors="replace").splitlines(), log):
        if kind == "stage":
            player.stage = rest[0]
        elif kind == "ioctl" and rest[0] == ">":
            bar = rest.index("|")
            parts = parse_words(rest[3:bar]), parse_words(rest[bar + 1 :])
            log.calls.append(Call(int(rest[2], 16), *parts))
        elif kind in ("descriptor", "constants"):
            player.store(int(rest[0], 16), words)
        elif kind == "commands":
            try:
                player.play(words)
            except ValueError as error:
                log.problems.append(f"commands at 0x{rest[0]}: {error}")
    return log
