"""Serves from the bare-metal engine, on a loopback port that QEMU's user-mode network forwards."""

import contextlib
import random
import socket
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

import lib
from metal.machine import Machine
from net.serving import Server, generated_model

GUEST_PORT = 11434
LOOPBACK = "loopback=10.0.2.2"


def card(port: int | None = None, device: str = "virtio-net-pci,romfile=") -> list[str]:
    """The guest can reach nothing, and only this machine can reach the guest."""
    forward = f",hostfwd=tcp:127.0.0.1:{port}-:{GUEST_PORT}" if port else ""
    return ["-netdev", f"user,id=net,restrict=on{forward}", "-device", f"{device},netdev=net"]


class Guest(Server):
    """The requests of a Server, with a machine in place of its process and its log."""

    def __init__(self, machine: Machine, port: int) -> None:
        self.machine = machine
        self.port = port
        self.greeting = machine.expect("ready, serving")

    def stop(self) -> None:
        self.machine.type("\x03")
        ending = self.machine.finish()
        assert (ending.status, ending.lines[-1]) == (0, "stopped"), ending


@contextlib.contextmanager
def serve_on_metal(
    words: str,
    model: Path | None = None,
    device: str = "virtio-net-pci,romfile=",
    extra: Sequence[object] = (),
    **options: object,
) -> Iterator[Guest]:
    """Unless the test has stopped it, the machine must still be up and then stop cleanly."""
    model = model or generated_model()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    line = f"serve -m {model.name} {words}"
    with Machine(line, [model], extra=[*card(port, device), *extra], **options) as machine:
        guest = Guest(machine, port)
        yield guest
        if machine.process.returncode is None:
            guest.stop()


class LossyWire:
    """Stands between the guest's card and QEMU's network, in one direction: rx is from the guest.
    Of the frames that carry a full load of data, it drops or holds back some."""

    def __init__(self, queue: str, percent: int, seed: int = 0) -> None:
        self.dropped = 0
        self.flags = []
        listeners = []
        for end in ("out", "in"):
            path = lib.TEMP / f"{queue}-{end}"
            path.unlink(missing_ok=True)
            listeners.append(socket.create_server(str(path), family=socket.AF_UNIX))
            self.flags += ["-chardev", f"socket,id={queue}-{end},path={path}"]
        ends = f"queue={queue},outdev={queue}-out,indev={queue}-in"
        self.flags += ["-object", f"filter-redirector,id={queue},netdev=net,{ends}"]
        arguments = (*listeners, percent, random.Random(seed))
        threading.Thread(target=self._carry, args=arguments, daemon=True).start()

    def _carry(
        self, out: socket.socket, back: socket.socket, percent: int, dice: random.Random
    ) -> None:
        source, sink = out.accept()[0].makefile("rb"), back.accept()[0]
        held = b""
        with contextlib.suppress(ConnectionError):
            while length := source.read(4):
                frame = length + source.read(int.from_bytes(length, "big"))
                roll = dice.randrange(100) if len(frame) > 1000 else 100
                if roll < percent:
                    self.dropped += 1
                elif roll < 2 * percent:
                    held += frame
                else:
                    sink.sendall(frame + held)
                    held = b""
