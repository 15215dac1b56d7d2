"""For test scripts, which tests/run.sh starts in the repository's root:

import lib

@lib.test
def version_names_the_program():
    assert "engine" in lib.engine("--version").stdout
"""

import importlib
import os
import shutil
import subprocess
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

if "TOOLS" not in os.environ:
    sys.exit("start this script with: sh tests/run.sh PATTERN")

ENGINE = Path(os.environ["ENGINE"])
HOSTED_ENGINE = Path(os.environ["HOSTED_ENGINE"])
OTHER_ENGINE = Path(os.environ["OTHER_ENGINE"])
SIMULATED_ENGINE = Path(os.environ["SIMULATED_ENGINE"])
TOOLS = Path(os.environ["TOOLS"])
MODELS = Path(os.environ["MODELS"])
DATA = Path(os.environ["DATA"])
TEMP = Path(os.environ["TEMP"])


class Skip(SystemExit):
    """Ends a test or, raised outside any, the script."""


_test_running = False


def _report(verdict: str, name: str, why: str = "") -> None:
    print(f"{verdict} {name}" + (": " + " ".join(why.split()) if why else ""), flush=True)


def skip(why: str) -> NoReturn:
    """For a missing tool or model, which STRICT=1 counts as a failure."""
    if _test_running:
        raise Skip(why)
    _report("SKIP", sys.argv[0], why)
    raise Skip(0)


def skip_unavailable(why: str) -> NoReturn:
    """For what nobody can install, a CPU feature or the outside data: always just a skip."""
    skip(f"unavailable: {why}")


def run_test(name: str, body: Callable[..., object], *arguments: object) -> None:
    """Calls body(*arguments) and prints the result; any exception is a failure."""
    global _test_running
    _test_running = True
    try:
        body(*arguments)
    except Skip as skipped:
        _report("SKIP", name, str(skipped.code))
    except Exception as error:
        traceback.print_exc()
        _report("FAIL", name, f"{type(error).__name__}: {error}"[:500])
    else:
        _report("PASS", name)
    finally:
        _test_running = False


def test(body: Callable[[], object]) -> None:
    """A decorator that runs the function at once, as a test of the same name."""
    run_test(body.__name__, body)


def need_tool(name: str) -> str:
    return shutil.which(name) or skip(f"{name} is not installed")


def need_module(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ImportError:
        skip(f"the Python module {name} is not installed")


def need_simulator() -> Path:
    """The engine with a simulated GPU, if it has GPU kernels to run."""
    if not SIMULATED_ENGINE.with_name("kernels").stat().st_size:
        skip("this build has no GPU code: it needs Clang and ptxas")
    return SIMULATED_ENGINE


def simulator_report(path: Path) -> dict[str, int]:
    """The counts that ENGINE_SIMULATOR=report=PATH asked for."""
    return {name: int(count) for name, count in map(str.split, path.read_text().splitlines())}


def need_model(name: str) -> Path:
    if not (MODELS / name).exists():
        skip(f"no {MODELS / name}; 'make models' fetches it")
    return MODELS / name


def need_data(name: str) -> Path:
    if not (DATA / name).exists():
        skip_unavailable(f"no {DATA / name}")
    return DATA / name


def need_llama_convert() -> Path:
    """llama.cpp's convert_hf_to_gguf.py."""
    path = Path(os.environ.get("LLAMA_CONVERT", ""))
    if not path.is_file():
        skip("LLAMA_CONVERT does not name llama.cpp's convert_hf_to_gguf.py")
    return path


def run(*command: object, check: bool = True, **options: Any) -> subprocess.CompletedProcess[Any]:
    """Captures a command's output, as text unless text=False. With check, it must exit with 0."""
    if options.setdefault("text", True):
        options.setdefault("encoding", "utf-8")
        options.setdefault("errors", "replace")
    words = [str(word) for word in command]
    result = subprocess.run(words, capture_output=True, check=False, **options)
    if check and result.returncode != 0:
        raise AssertionError(f"status {result.returncode} from {words}: {result.stderr[-300:]}")
    return result


def engine(*arguments: object, **options: Any) -> subprocess.CompletedProcess[Any]:
    return run(ENGINE, *arguments, **options)


def expect_refusal(part: str, *command: object) -> None:
    """The command exits with 1 or 2, and writes one line to stderr that contains the part."""
    result = run(*command, check=False)
    assert result.returncode in (1, 2), f"status {result.returncode}: {result.stderr}"
    assert result.stderr.count("\n") == 1, f"not one line: {result.stderr!r}"
    assert part in result.stderr, f"{result.stderr!r} lacks {part!r}"
