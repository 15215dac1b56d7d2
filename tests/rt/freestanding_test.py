"""The runtime as the engine links it, with no libc, under the conditions of real deployments."""

import os
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import lib

PROBE = lib.TOOLS / "runtime_probe"
SUM_PER_LOOP = sum(range(16))


def facts(*command, **options):
    return dict(line.split("=", 1) for line in lib.run(*command, **options).stdout.splitlines())


def start(*command, **options):
    process = subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, **options
    )
    assert process.stdout.readline() == "ready\n"
    return process


def need_namespaces(*flags):
    command = [lib.need_tool("unshare"), "--map-root-user", *flags]
    if lib.run(*command, "true", check=False).returncode != 0:
        lib.skip_unavailable("this user may not create namespaces")
    return command


@lib.test
def runtime_agrees_with_the_kernel_about_the_machine():
    seen = facts(PROBE, env={"PROBES": "no", "PROB": "no", "PROBE": "a=b"})
    assert seen["variable"] == "a=b"
    assert int(seen["page"]) == resource.getpagesize()
    assert 1 <= int(seen["threads"]) <= len(os.sched_getaffinity(0))
    assert 0 < int(seen["memory"]) <= os.sysconf("SC_PHYS_PAGES") * resource.getpagesize()
    assert 0 < int(seen["peak"]) < 8 << 20, "the parent's memory must not count"
    assert abs(int(seen["wall"]) - time.time()) < 3600

    cpuinfo = Path("/proc/cpuinfo").read_text()
    flags = set(cpuinfo.split())
    wide = {"avx512f", "avx512bw", "avx512dq", "avx512vl"}
    features = {"avx2": {"avx2", "bmi2"}, "avx512bw": wide, "avx512": wide | {"avx512_vnni"}}
    for name, needed in (features | {"sha": {"sha_ni"}}).items():
        assert int(seen[name]) == (needed <= flags), name
    # An older kernel does not list the first, and a sandbox may forbid the second.
    assert int(seen["avxvnni"]) or "avx_vnni" not in flags
    assert not int(seen["amx"]) or {"amx_tile", "amx_int8"} <= flags
    assert seen["brand"] in cpuinfo


@lib.test
def runtime_threads_follow_affinity():
    one_cpu = {min(os.sched_getaffinity(0))}
    assert facts(PROBE, preexec_fn=lambda: os.sched_setaffinity(0, one_cpu))["threads"] == "1"


@lib.test
def runtime_checks_each_cpu_feature_and_its_saved_state():
    qemu = lib.need_tool("qemu-x86_64")
    for cpu, avx2 in [("qemu64", 0), ("Haswell", 1), ("Haswell,-bmi2", 0), ("Haswell,-xsave", 0)]:
        seen = facts(qemu, "-cpu", cpu, PROBE)
        assert (int(seen["avx2"]), seen["avx512"], seen["sha"]) == (avx2, "0", "0"), cpu
        assert (seen["avxvnni"], seen["amx"]) == ("0", "0"), cpu
    assert int(facts(qemu, "-cpu", "qemu64", PROBE, "loops", 3, 100)["sum"]) == 100 * SUM_PER_LOOP


@lib.test
def runtime_pool_works_on_real_threads():
    for threads in [1, 2, 7, 64]:
        assert int(facts(PROBE, "loops", threads, 20_000)["sum"]) == 20_000 * SUM_PER_LOOP


@lib.test
def runtime_pool_reports_threads_that_it_cannot_have():
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (32 << 20, 32 << 20))

    assert lib.run(PROBE, "loops", 64, 1, preexec_fn=limit, check=False).returncode == 1


@lib.test
def runtime_thread_stacks_are_deep_and_guarded():
    def no_core_dump():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    lib.run(PROBE, "stack", 2000)
    result = lib.run(PROBE, "stack", 3000, preexec_fn=no_core_dump, check=False)
    assert result.returncode == -signal.SIGSEGV


@lib.test
def runtime_idle_workers_sleep():
    with start(PROBE, "wait") as process:
        threads = list(Path(f"/proc/{process.pid}/task").glob("*/stat"))
        assert len(threads) == 3
        for _ in range(6000):
            if all(stat.read_text().split()[2] == "S" for stat in threads):
                return
            time.sleep(0.01)
        raise AssertionError("a thread never slept")


def check_stop_signals(*launcher):
    for number in [signal.SIGINT, signal.SIGTERM]:
        for mode, status, output in [
            ("wait", 128 + number, ""),
            ("catch", 0, "stop=1\n"),
            ("drain", 0, "writable=1\n"),
        ]:
            with start(*launcher, PROBE, mode) as process:
                pid = process.pid
                if launcher:
                    pid = int(lib.run("pgrep", "--parent", pid).stdout)
                os.kill(pid, number)
                assert (process.wait(timeout=60), process.stdout.read()) == (status, output)


@lib.test
def runtime_stops_on_a_signal():
    check_stop_signals()


@lib.test
def runtime_stops_on_a_signal_as_pid_1():
    lib.need_tool("pgrep")
    check_stop_signals(*need_namespaces("--pid", "--fork"))


@lib.test
def runtime_outlives_a_closed_log_pipe():
    with start(PROBE, "wait", stderr=subprocess.PIPE) as process:
        process.stderr.close()
        process.stdin.write("x")
        process.stdin.close()
        assert (process.wait(timeout=60), process.stdout.read()) == (0, "stop=0\n")


@lib.test
def runtime_runs_in_an_empty_root():
    launcher = need_namespaces()
    shutil.copy(PROBE, lib.TEMP / "probe")
    seen = facts(*launcher, f"--root={lib.TEMP}", "/probe", env={})
    assert int(seen["threads"]) == len(os.sched_getaffinity(0))
    assert int(seen["memory"]) > 0 and int(seen["peak"]) > 0


@lib.test
def runtime_falls_back_when_optional_calls_are_refused():
    strace = [lib.need_tool("strace"), "--output", lib.TEMP / "trace"]
    if lib.run(*strace, "true", check=False).returncode != 0:
        lib.skip_unavailable("this user may not trace processes")
    for error in ["ENOSYS", "EPERM"]:
        refusing = [*strace, f"--inject=getrandom,sched_getaffinity,sysinfo,madvise:error={error}"]
        first, second = facts(*refusing, PROBE), facts(*refusing, PROBE)
        assert "INJECTED" in (lib.TEMP / "trace").read_text()
        assert first["entropy"] != second["entropy"]
        assert int(first["threads"]) >= int(facts(PROBE)["threads"])
        assert int(first["memory"]) > 0
