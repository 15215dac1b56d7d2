"""The progress bar, and Ctrl-C in a long prompt."""

import os
import pty
import re
import signal
import subprocess

from files import SessionFile

import lib
from boot.commands import generated_model, temp_file

WIPE = b"\r\x1b[K"


def prompt_of(length):
    return temp_file(f"prompt-{length}", bytes(48 + n * n % 10 for n in range(length)))


def command(*flags):
    words = lib.ENGINE, "run", "-m", generated_model(), "-t", 1, "-n", 3, "--ignore-eos", *flags
    return [str(word) for word in words]


def at_terminal(*flags, interrupt_at=None, term="xterm"):
    """The status, stdout, and what a terminal on stderr was sent."""
    ours, theirs = pty.openpty()
    options = {"stdout": subprocess.PIPE, "stderr": theirs, "env": os.environ | {"TERM": term}}
    with subprocess.Popen(command(*flags), **options) as process:
        os.close(theirs)
        shown = b""
        try:
            while piece := os.read(ours, 4096):
                shown += piece
                if interrupt_at and re.search(interrupt_at, shown):
                    process.send_signal(signal.SIGINT)
                    interrupt_at = None
        except OSError:  # how a terminal says that its last writer has gone
            pass
        os.close(ours)
        return process.wait(), process.stdout.read(), shown


@lib.test
def progress_bar_shows_only_at_a_terminal_and_is_wiped():
    flags = "-c", 8192, "-f", prompt_of(8000)
    status, answer, shown = at_terminal(*flags)
    assert status == 0 and b"prompt [" not in shown.rpartition(WIPE)[2]
    piped = lib.run(*command(*flags), text=False)
    assert piped.stdout == answer and b"\r" not in piped.stderr
    for more, term in [(["--no-progress"], "xterm"), ([], "dumb")]:
        assert WIPE not in at_terminal(*flags, *more, term=term)[2]


# Far too long to end before the signal comes.
ENDLESS = "-c", 1 << 20, "-f", prompt_of(1_000_000)


@lib.test
def ctrl_c_ends_a_long_prompt():
    bar = rb"prompt \[[#.]{16}\] \d+% \d+/10000\d\d tokens"
    assert at_terminal(*ENDLESS, interrupt_at=bar)[:2] == (130, b"")


@lib.test
def ctrl_c_keeps_what_was_computed_and_takes_the_message_back():
    file = lib.TEMP / "saved"
    lib.run(*command("--session", file, "-p", "Hi"))
    before, counts = SessionFile.read(file), []
    for _ in range(2):
        known = len(SessionFile.read(file).tokens())
        more = rf"% (?!{known}/|\d\d?/)\d+/".encode()
        status, _, shown = at_terminal("--session", file, *ENDLESS, interrupt_at=more)
        after = SessionFile.read(file)
        assert status == 130 and after.json(b"CHAT") == before.json(b"CHAT")
        counts += known, len(after.tokens())
    assert counts[0] < counts[1] < counts[3]
    assert f"session: {counts[1]} of".encode() in shown
