"""Thousands of requests, good and bad, change no answer and leave nothing behind."""

import shutil

import lib
from net.serving import HANG_SECONDS, generated_model, serve, until
from net.soak import Soak

# Too small a cache for all the clients at once, so that answers are preempted too.
CRAMPED = ["-c", 512, "--cache-size", 512, "--poison-freed-pages"]


@lib.test
def soak_of_10000_requests_leaks_nothing():
    with serve(lib.ENGINE, *CRAMPED) as server:
        soak = Soak(server.port, server.process.pid)
        soak.run(1000, seed=1)
        warm = soak.at_rest(HANG_SECONDS)
        soak.run(9000, seed=2)
        after = soak.at_rest(HANG_SECONDS)
        assert after == warm, f"{warm} became {after}"
        assert after.resident - warm.resident < 1 << 20, f"{warm} became {after}"
        assert soak.total("engine_preemptions_total") and soak.total("engine_cached_tokens_total")
        statuses = {name[-5:-2] for name in server.metrics() if "_requests_total" in name}
        assert statuses == {"200", "400", "403", "404", "405", "413", "431", "499"}


@lib.test
def soak_of_two_models_that_take_turns_in_memory_sanitized():
    folder = lib.TEMP / "models"
    folder.mkdir()
    shutil.copy(generated_model(), folder / "one.gguf")
    lib.run(lib.TOOLS / "make_model", "qwen3", folder / "other.gguf")
    with serve(lib.HOSTED_ENGINE, *CRAMPED, models=folder) as server:
        for name in ("one", "other"):
            assert server.post("/v1/completions", model=name, prompt="a", max_tokens=1).json()
        both = sum(size for name, size in server.metrics().items() if "model_memory_bytes" in name)
    with serve(lib.HOSTED_ENGINE, *CRAMPED, "--memory", int(both) - 1, models=folder) as server:
        soak = Soak(server.port, server.process.pid)
        before = soak.at_rest(HANG_SECONDS).descriptors
        soak.run(400, seed=3, idlers=20)
        soak.at_rest(HANG_SECONDS)
        until(lambda: soak.usage().descriptors <= before)
        assert soak.total("engine_model_unloads_total") > 10
