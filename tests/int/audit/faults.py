"""Engines with a planted fault: one source is edited, and linked to the other objects."""

import functools
import os
import shlex
from pathlib import Path

import lib

FAULTS = {
    # The gate's product rounds in blocks, so where it is cut matters.
    "split": (
        "int/model/linear.c",
        "pass->kernels->multiply(results[row].row, factors[row].row, span.count);",
        "for (size_t at = 0, part = pass->count == 1 ? 32 : 4; at < span.count; at += part)"
        " pass->kernels->multiply(results[row].row + at, factors[row].row + at,"
        " MIN(part, span.count - at));",
    ),
    "rounding": (
        "int/model/linear.c",
        "value_as_logit(values[i])",
        "(int32_t)saturate(values[i] >> (VALUE_FRACTION_BITS - LOGIT_FRACTION_BITS), INT32_MAX)",
    ),
    # A shared page is copied before it is written to. This copy keeps half of what it last held.
    "stale page": (
        "int/cache/kv_cache.c",
        "sequence->pages[first], cache->shape.page_bytes);",
        "sequence->pages[first], cache->shape.page_bytes / 2);",
    ),
    # Each wave of experts starts the sum again.
    "lost wave": ("int/model/experts.c", "job->first_expert == 0 && ", ""),
    # The guesses that were right never reach the recurrent state.
    "lost guesses": ("int/model/delta.c", "at < pass->rows[first].position;", "false;"),
    "stale snapshot": (
        "int/cache/snapshots.c",
        "annex->bytes, cache->shape.state_bytes);",
        "annex->bytes, cache->shape.state_bytes / 2);",
    ),
    # An encoder's keys are stored a part at a time, so a query must wait for all of them.
    "early query": (
        "int/model/bidirectional.c",
        "        each_part(pass, texts, &model->layers[i], store_keys);",
        "if (i + 1 < model->spec.layer_count)"
        " { for (size_t k = 0; k < part_count(pass, texts); k++)"
        " { Part part = part_at(pass, texts, k); store_keys(&part, &model->layers[i]);"
        " finish_layer(&part, &model->layers[i]); } continue; }"
        " each_part(pass, texts, &model->layers[i], store_keys);",
    ),
    "one value": (
        "int/model/forward.c",
        "    done(pass, OPERATION_HIDDEN, layer);\n    pass->device->input(",
        "    for (size_t r = 0; r < pass->count; r++) if (pass->rows[r].position == 9 &&"
        " layer == &pass->model->layers[0]) row_values(pass->inner, r)[3] = VALUE_LIMIT;"
        " done(pass, OPERATION_HIDDEN, layer); pass->device->input(",
    ),
}


@functools.cache
def engine_with(fault: str) -> Path:
    source, old, new = FAULTS[fault]
    text = Path(source).read_text()
    assert text.count(old) == 1, f"{source} no longer has the place for this fault"
    folder = lib.TEMP / fault.replace(" ", "-")
    folder.mkdir()
    (folder / "fault.c").write_text(text.replace(old, new))
    build, compiler = Path(os.environ["BUILD"]), shlex.split(os.environ["CC"])
    flags = ["-std=c11", "-O1", "-w", "-I.", "-ffreestanding", "-fno-pie", "-fno-stack-protector"]
    lib.run(*compiler, *flags, "-c", folder / "fault.c", "-o", folder / "fault.o")
    sources = (build / "sources").read_text().split()
    others = [name for name in sources if name != source and not name.startswith("tests/")]
    objects = [build / "obj" / Path(name).with_suffix(".o") for name in others]
    link = ["-nostdlib", "-static", "-T", "linker.ld", "-Wl,--gc-sections,--build-id=none"]
    lib.run(*compiler, *link, folder / "fault.o", *objects, "-o", folder / "engine")
    return folder / "engine"
