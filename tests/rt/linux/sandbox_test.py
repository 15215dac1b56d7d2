"""The kernel refuses what the sandbox forbids, and grants it to the same probe without one."""

import contextlib
import errno
import functools
import re
import socket
import tempfile
from pathlib import Path

import lib

PROBE = (lib.TOOLS / "sandbox_probe").resolve()
FILES = "kept emptied renamed removed outside own device inherited granted/old granted/stays"
ALWAYS_ALLOWED = {"read", "write_own", "sync_own", "close_device"}
IN_FOLDER = {"folder_create", "folder_truncate", "folder_rename", "folder_unlink"}
ON_DEVICE = {"device_ioctl", "device_map"}
# A kernel may be built or set up without these.
OPTIONAL = {"x32", "i386", "io_uring", "openat2", "fast_open", "fast_open_message"}


def contents(folder):
    return {
        str(path.relative_to(folder)): (path.is_file() and path.read_bytes(), path.lstat().st_mode)
        for path in folder.rglob("*")
    }


def arrivals(listener, datagrams):
    count = 0
    for take in (lambda: listener.accept()[0].close(), lambda: datagrams.recv(1)):
        with contextlib.suppress(BlockingIOError):
            while True:
                take()
                count += 1
    return count


@contextlib.contextmanager
def own_port():
    """A TCP and a UDP socket of this test, on one loopback port."""
    while True:
        with (
            socket.create_server(("127.0.0.1", 0)) as listener,
            socket.socket(type=socket.SOCK_DGRAM) as datagrams,
        ):
            try:
                datagrams.bind(listener.getsockname())
            except OSError:
                continue
            listener.setblocking(False)
            datagrams.setblocking(False)
            yield listener, datagrams
            return


@functools.cache
def probe(mode, *launcher):
    """Each attempt's errno, the files that changed, and how many clients reached the port."""
    folder = Path(tempfile.mkdtemp(dir=lib.TEMP))
    (folder / "granted").mkdir()
    (folder / "granted/outward").symlink_to("../kept")
    for name in FILES.split():
        (folder / name).write_text(name)
    before = contents(folder)
    with own_port() as (listener, datagrams):
        port = listener.getsockname()[1]
        output = lib.run(*launcher, PROBE, mode, port, cwd=folder, check=False).stdout
        arrived = arrivals(listener, datagrams)
    after = contents(folder)
    results = dict(line.split("=", 1) for line in output.splitlines())
    results = {name: int(text) if text.isdigit() else text for name, text in results.items()}
    changed = {name for name in before | after if before.get(name) != after.get(name)}
    return results, changed, arrived


def confined(mode, *launcher):
    results, changed, arrived = probe(mode, *launcher)
    if "lacks" in results.get("failed", "") or "filters on this" in results.get("unavailable", ""):
        lib.skip_unavailable(str(results))
    assert arrived == 0
    unconfined = probe("open")[0]
    assert results.keys() | {"early_thread", "i386"} == unconfined.keys() | {"i386"}, results
    # Most processors have no AMX to grant, but the request must reach the kernel.
    assert results.get("tiles") == unconfined.get("tiles")
    return {name: code for name, code in results.items() if name != "tiles"}, changed


def allowed(results):
    return {name for name, code in results.items() if code == 0}


def refusing(*faults):
    strace = (lib.need_tool("strace"), "--output", lib.TEMP.resolve() / "trace")
    if lib.run(*strace, "true", check=False).returncode != 0:
        lib.skip_unavailable("this user may not trace processes")
    return (*strace, *(f"--inject={fault}" for fault in faults))


@lib.test
def sandbox_probe_succeeds_without_the_filter():
    results, changed, arrived = probe("open")
    assert results.keys() - allowed(results) <= OPTIONAL | {"tiles"}, results
    assert {"execve", "execveat", "connect", "early_thread"} <= allowed(results)
    assert {"created", "emptied", "renamed", "removed", "inherited"} <= changed
    assert arrived == len(
        allowed(results) & {"connect", "fast_open", "fast_open_message", "datagram"}
    )


@lib.test
def sandbox_refuses_each_forbidden_call():
    results, changed = confined("closed")
    assert allowed(results) == ALWAYS_ALLOWED
    assert set(results.values()) == {0, errno.EPERM}
    assert changed == {"own"}


def check_folder(mode, *launcher):
    results, changed = confined(mode, *launcher)
    assert allowed(results) == ALWAYS_ALLOWED | IN_FOLDER
    assert changed == {"own", "granted/log.1", "granted/old"}, changed
    return results


@lib.test
def sandbox_grants_one_folder_and_no_way_out_of_it():
    assert check_folder("folder")["late_thread"] == errno.EACCES


@lib.test
def sandbox_confines_running_threads_to_the_folder_or_fails():
    if "cannot confine threads" not in probe("late")[0].get("failed", ""):
        assert check_folder("late")["early_thread"] == errno.EACCES


@lib.test
def sandbox_holds_with_the_first_landlock():
    first = refusing("landlock_create_ruleset:retval=1:when=1")
    check_folder("folder", *first)
    assert "cannot confine threads" in probe("late", *first)[0]["failed"]


@lib.test
def sandbox_refuses_a_folder_without_landlock():
    results = probe("folder", *refusing("landlock_create_ruleset:error=ENOSYS"))[0]
    assert "needs Landlock" in results["failed"]


@lib.test
def sandbox_grants_one_device():
    results, changed = confined("device")
    assert allowed(results) == ALWAYS_ALLOWED - {"close_device"} | ON_DEVICE
    assert changed == {"own"}


@lib.test
def sandbox_falls_back_on_older_kernels():
    results, _ = confined("closed", *refusing("seccomp:error=EINVAL:when=1"))
    assert allowed(results) == ALWAYS_ALLOWED
    without_call = refusing("seccomp:error=ENOSYS")
    check_folder("folder", *without_call)
    # prctl would miss the thread that runs already.
    assert "cannot install" in probe("closed", *without_call)[0]["unavailable"]


@lib.test
def sandbox_knows_when_it_is_not_there():
    assert "seccomp filters" in probe("closed", *refusing("prctl:error=EINVAL"))[0]["unavailable"]
    assert "not enforce" in probe("closed", *refusing("seccomp:retval=0"))[0]["unavailable"]


@lib.test
def sandbox_has_a_verdict_on_every_call_that_the_platform_makes():
    """A new call must be allowed in sandbox.c, or be listed here as not needed while serving."""
    before_serving = ["SOCKET", "BIND", "LISTEN", "EVENTFD", "FCHMOD", "SECCOMP"]
    before_serving += ["SOCKETPAIR", "FLOCK", "SENDMSG"]  # to start the log's helper, and in it
    before_serving += ["WAIT4", "KILL"]  # for the stages of gpu-check
    before_serving += ["LANDLOCK_" + n for n in ("CREATE_RULESET", "ADD_RULE", "RESTRICT_SELF")]

    def calls(*paths):
        texts = (path.read_text() for path in paths)
        return {name for text in texts for name in re.findall(r"\bSYS_(\w+)", text)}

    made = calls(*Path("rt/linux").rglob("*.c"))
    assert made - calls(Path("rt/linux/sandbox.c")) == set(before_serving)


@lib.test
def sandbox_call_numbers_are_those_of_the_kernel_headers():
    renamed = {"PREAD": "pread64", "EVENTFD": "eventfd2", "GETDENTS": "getdents64"}
    renamed |= {"FSTATAT": "newfstatat", "PRLIMIT": "prlimit64", "PWRITE": "pwrite64"}
    for folder, compiler in [("x86", "x86_64-linux-gnu-gcc"), ("aarch64", "aarch64-linux-gnu-gcc")]:
        ours = re.findall(r"SYS_(\w+) = (\d+)", Path(f"rt/linux/{folder}/abi.h").read_text())
        source = "#include <asm/unistd.h>\n" + "".join(
            f'_Static_assert(__NR_{renamed.get(name, name.lower())} == {number}, "{name}");\n'
            for name, number in ours
        )
        assert len(ours) > 40
        lib.run(lib.need_tool(compiler), "-fsyntax-only", "-xc", "-", input=source)
