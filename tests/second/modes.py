"""The modes of docs/arithmetic.md, as a receipt's `model` names them."""

import struct
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

WORDS = {"kv_type": ("i8", "i4"), "rope_scaling": ("none", "linear", "yarn", "llama3", "longrope")}
LIMITS = {
    "rolling_window": (64, 2**20),
    "sink_tokens": (64, 2**20),
    "rope_orig_ctx": (1, 2**32 - 1),
    "rope_freq_base": (1, 2**40),
    "rope_attn_factor": (0.5, 2),
    **dict.fromkeys(("rope_scale", "yarn_beta_fast", "yarn_beta_slow"), (1, 2**20)),
    **dict.fromkeys(("rope_low_freq_factor", "rope_high_freq_factor"), (1 / 16, 2**20)),
}
PARAMETERS = {
    "linear": {"rope_scale"},
    "yarn": {"rope_scale", "rope_orig_ctx", "rope_attn_factor", "yarn_beta_fast", "yarn_beta_slow"},
    "llama3": {"rope_scale", "rope_orig_ctx", "rope_low_freq_factor", "rope_high_freq_factor"},
    "longrope": {"rope_attn_factor"},
}


@dataclass(frozen=True)
class Modes:
    kv_type: str = ""
    rolling_window: int = 0
    sink_tokens: int = 0
    rope_scaling: str = ""
    rope_orig_ctx: int = 0
    rope_freq_base: float = 0.0
    rope_scale: float = 0.0
    rope_attn_factor: float = 0.0
    yarn_beta_fast: float = 32.0
    yarn_beta_slow: float = 1.0
    rope_low_freq_factor: float = 1.0
    rope_high_freq_factor: float = 4.0


NO_MODES = Modes()
NAMES = {field.name for field in fields(Modes)}


def f32(x: float) -> float:
    return float(struct.unpack("f", struct.pack("f", x))[0])


def parse(name: str, text: str) -> Any:
    """Each value has one spelling."""
    if name in WORDS:
        allowed, value = text in WORDS[name], text
    elif isinstance(getattr(NO_MODES, name), int):
        allowed = text == str(value := int(text)) and (name == "rope_orig_ctx" or value % 64 == 0)
    else:
        value = f32(float(text))
        shorter = (float(f"{value:.{digits}e}") for digits in range(9))
        allowed = text == repr(next((x for x in shorter if f32(x) == value), None))
    if not allowed or (name in LIMITS and not LIMITS[name][0] <= value <= LIMITS[name][1]):
        raise ValueError(f"{name}: the format does not allow {text!r}")
    return value


def read(model: Mapping[str, Any]) -> Modes:
    chosen = {name: parse(name, model[name]) for name in NAMES & model.keys()}
    modes = Modes(**chosen)
    used = PARAMETERS.get(modes.rope_scaling, set())
    if (
        chosen.keys() & set().union(*PARAMETERS.values()) - used
        or ("rope_scale" in used and not modes.rope_scale)
        or modes.yarn_beta_slow > modes.yarn_beta_fast
        or modes.rope_low_freq_factor >= modes.rope_high_freq_factor
        or modes.sink_tokens > max(modes.rolling_window - 64, 0)
    ):
        raise ValueError(f"these modes do not go together: {chosen}")
    return modes


def of_flags(flags: list[str]) -> Modes:
    """Each as --name=value. A window's sinks have no default here."""
    pairs = (flag.removeprefix("--").split("=") for flag in flags)
    return read({name.replace("-", "_"): text for name, text in pairs if text != "0"})
