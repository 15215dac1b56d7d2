"""Boots the bare-metal engine under QEMU's software emulation, with its console on a pipe.

A machine has no network card unless `extra` gives it one.
"""

import contextlib
import os
import re
import select
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

import lib

IMAGE = Path(f"{lib.ENGINE}-metal")
PROBE = lib.TOOLS / "metal_probe"
QEMU = "qemu-system-x86_64"
PATIENCE = 900  # seconds: only a hang should reach it, however busy the host
MULTIBOOT_MAGIC = (0x1BADB002).to_bytes(4, "little")


class Ending(NamedTuple):
    status: int
    lines: list[str]  # those before "exit status"

    @property
    def text(self) -> str:
        return "\n".join(self.lines)


def need_image(image: Path = IMAGE) -> Path:
    lib.need_tool(QEMU)
    lib.need_tool("nasm")
    assert image.exists(), f"no {image}: run 'make metal-tools'"
    return image


def as_pvh(image: Path = IMAGE) -> Path:
    """QEMU prefers Multiboot, and takes the PVH entry only if it finds no such header."""
    copy = lib.TEMP / f"{image.name}.pvh"
    copy.write_bytes(need_image(image).read_bytes().replace(MULTIBOOT_MAGIC, bytes(4), 1))
    return copy


def disk(path: Path, device: str = "virtio-blk-pci") -> list[str]:
    drive = f"if=none,id=disk-{path.name},format=raw,readonly=on,file={path}"
    return ["-drive", drive, "-device", f"{device},drive=disk-{path.name}"]


class Console:
    """A program that runs QEMU, with the serial port on its standard streams."""

    def __init__(self, words: Sequence[object]) -> None:
        self.process = subprocess.Popen(
            [str(word) for word in words], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
        )
        self.output = b""
        self._seen = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        with contextlib.suppress(BrokenPipeError):  # for a QEMU that was a script's child
            self.type("\x03\x03")

    def _read(self, deadline: float) -> bool:
        pipe = self.process.stdout
        ready = select.select([pipe], [], [], max(0, deadline - time.monotonic()))[0]
        assert ready, f"the machine hangs after {self.output[-400:]!r}"
        more = os.read(pipe.fileno(), 1 << 16)
        self.output += more
        return bool(more)

    def expect(self, text: str) -> str:
        """Waits for the text, and returns what came between the previous one and it."""
        deadline = time.monotonic() + PATIENCE
        while (at := self.output.find(text.encode(), self._seen)) < 0:
            assert self._read(deadline), f"no {text!r} in {self.output[-400:]!r}"
        before, self._seen = self.output[self._seen : at], at + len(text.encode())
        return before.decode(errors="replace").replace("\r\n", "\n")

    def type(self, keys: str) -> None:
        self.process.stdin.write(keys.encode())

    def wait(self) -> tuple[int, str]:
        """QEMU's own status, and all of the output."""
        deadline = time.monotonic() + PATIENCE
        while self._read(deadline):
            pass
        text = self.output.decode(errors="replace").replace("\r\n", "\n")
        # A slow host makes progress bars appear, which then wipe their line.
        return self.process.wait(), re.sub(r".*\r\x1b\[K", "", text).strip("\n")


class Machine(Console):
    """With no command line, it boots from whatever `extra` gives."""

    def __init__(
        self,
        command_line: str | None,
        files: Sequence[Path] = (),
        cpus: int | str = 1,
        memory: int | str = 512,
        extra: Sequence[object] = (),
        image: Path = IMAGE,
        board: str = "pc",
        cpu: str = "max",
    ) -> None:
        need_image(image)
        words = [QEMU, "-accel", "tcg", "-M", board, "-cpu", cpu, "-smp", cpus, "-m", memory]
        words += ["-nodefaults", "-display", "none", "-no-reboot", "-serial", "stdio"]
        words += ["-device", "isa-debug-exit,iobase=0xf4", *extra]
        if command_line is not None:
            words += ["-kernel", image, "-append", command_line]
        if files:
            words += ["-initrd", ",".join(map(str, files))]
        super().__init__(words)
        self._can_turn_off = "acpi=off" not in board

    def finish(self) -> Ending:
        """A triple fault ends QEMU too, but without the last line."""
        code, text = self.wait()
        *lines, last = text.split("\n")
        said = re.fullmatch(r"exit status (\d+)", last)
        assert said, f"QEMU ended with {code} after {text[-400:]!r}"
        status = int(said[1])
        expected = 0 if status == 0 and self._can_turn_off else 2 * min(status, 127) + 1
        assert code == expected, f"QEMU ended with {code} for status {status}"
        return Ending(status, lines)


def boot(command_line: str | None, *arguments: object, **options: object) -> Ending:
    with Machine(command_line, *arguments, **options) as machine:
        return machine.finish()
