"""RoPE scaling and the rolling window against Transformers."""

import math
import sys
from unittest import mock

import lib
from boot.commands import generated_model

torch = lib.need_module("torch")
transformers = lib.need_module("transformers")
lib.need_module("gguf")
transformers.logging.disable_progress_bar()
transformers.logging.set_verbosity_error()
sys.path.append("tests/second")

import float32  # noqa: E402
from random_models import random_model  # noqa: E402
from transformers.modeling_rope_utils import ROPE_INIT_FUNCTIONS  # noqa: E402
from transformers.models.qwen2.modeling_qwen2 import rotate_half  # noqa: E402
from variants import Variant  # noqa: E402

FLAGS = {
    "rope_type": "--rope-scaling",
    "rope_theta": "--rope-freq-base",
    "factor": "--rope-scale",
    "original_max_position_embeddings": "--rope-orig-ctx",
    "attention_factor": "--rope-attn-factor",
    "beta_fast": "--yarn-beta-fast",
    "beta_slow": "--yarn-beta-slow",
    "low_freq_factor": "--rope-low-freq-factor",
    "high_freq_factor": "--rope-high-freq-factor",
}
ORIGINAL = "original_max_position_embeddings"
LINEAR = {"rope_type": "linear", "rope_theta": 10000.0, "factor": 2.5}
YARN = {"rope_type": "yarn", "rope_theta": 1e6, "factor": 32.0, ORIGINAL: 32768}
BETAS = {"beta_fast": 12.5, "beta_slow": 2.0, "attention_factor": 1.125}
LLAMA3 = {"rope_type": "llama3", "rope_theta": 500000.0, "factor": 8.0, ORIGINAL: 8192}
BLEND = {"low_freq_factor": 0.5, "high_freq_factor": 24.0}
USUAL_BLEND = {"low_freq_factor": 1.0, "high_freq_factor": 4.0}
LONG = [1 + i * i / 16 for i in range(32)]
LONG_ROPE = {"rope_type": "longrope", "rope_theta": 10000.0, ORIGINAL: 4096, "factor": 256.0}
LONG_ROPE |= {"long_factor": LONG, "short_factor": [1.0] * 32, "attention_factor": 1.25}


def flags_of(rope):
    return [f"{FLAGS[name]}={value}" for name, value in rope.items()]


def in_float64(rope):
    """Transformers' own formulas. Near 1,000,000, float32 angles are 1/16 apart."""
    config = transformers.LlamaConfig(head_dim=64, max_position_embeddings=2**20)
    config.rope_parameters = USUAL_BLEND | rope
    with (
        mock.patch.multiple(torch, float=torch.float64, float32=torch.float64),
        mock.patch.object(torch.Tensor, "float", torch.Tensor.double),
    ):
        frequencies, gain = ROPE_INIT_FUNCTIONS[rope["rope_type"]](config, "cpu", seq_len=2**20)
    assert frequencies.dtype == torch.float64
    return frequencies, gain


def largest_error(rope, model, *flags):
    frequencies, gain = in_float64(rope)
    errors = []
    for position in (1, 131071, 1000000):
        lines = lib.run(lib.TOOLS / "rope_turns", model, position, *flags).stdout.splitlines()
        ours = torch.tensor([[int(n) for n in line.split()] for line in lines]).double() / 2**30
        key = torch.stack([(position * frequencies).cos(), (position * frequencies).sin()], 1)
        query = key * gain**2 * math.log2(math.e) / 8
        errors.append((ours - torch.cat([key, query], 1)).abs().max().item())
    return max(errors)


def turns_agree(rope, model, *flags):
    error = largest_error(rope, model, *flags)
    print(f"    largest error {error:.1e}")
    assert error < (2e-7 if rope["rope_type"] == "llama3" else 5e-9)


def llama_with(name, settings, **vectors):
    path = lib.TEMP / f"{name}.gguf"
    path.write_bytes(generated_model().read_bytes())
    tensors = {f"{stem}.weight": values for stem, values in vectors.items()}
    Variant("llama", settings, vectors=tensors, without="rope_freqs").rewrite(path)
    return path


# The generated llama has factors of its own, which each rule must set aside.
for name, its_rope in {
    "linear": LINEAR,
    "yarn": YARN,
    "yarn_with_betas": YARN | BETAS,
    "llama3": LLAMA3,
    "llama3_with_factors": LLAMA3 | BLEND,
}.items():
    lib.run_test(
        f"oracle_{name}_by_flag_at_one_million",
        turns_agree,
        its_rope,
        generated_model(),
        *flags_of(its_rope),
    )


@lib.test
def oracle_scaling_from_the_file_at_one_million():
    for rope in (LINEAR, YARN):
        keys = {"rope.scaling.type": rope["rope_type"], "rope.scaling.factor": rope["factor"]}
        keys |= {"rope.freq_base": rope["rope_theta"], "context_length": rope.get(ORIGINAL, 64)}
        turns_agree(rope, llama_with("scaled", keys))
    turns_agree(YARN | {"factor": 1.0}, lib.TEMP / "scaled.gguf", "--rope-scaling=none")
    assert largest_error(YARN | {"factor": 32.00001}, lib.TEMP / "scaled.gguf") > 1e-6


@lib.test
def oracle_long_rope_at_one_million():
    keys = {"rope.scaling.original_context_length": 4096, "rope.scaling.attn_factor": 1.25}
    keys["rope.freq_base"] = 10000.0
    model = llama_with("long", keys, rope_factors_long=LONG, rope_factors_short=[1.0] * 32)
    turns_agree(LONG_ROPE, model, "--rope-scaling=longrope")
    other_gain = LONG_ROPE | {"attention_factor": 0.75}
    turns_agree(other_gain, model, "--rope-scaling=longrope", "--rope-attn-factor=0.75")
    turns_agree(LINEAR, model, *flags_of(LINEAR))


def plant_key_bias(name, values):
    if name.endswith("0.self_attn.k_proj.bias"):
        values.view(-1, 64)[:, [20, 25, 31, 52, 57, 63]] = torch.tensor(
            [300.0, -420, 350, -280, 390, 440]
        )


CONFIG = {"vocab_size": 402, "num_hidden_layers": 2, "hidden_size": 256, "intermediate_size": 256}
CONFIG |= {"num_attention_heads": 4, "num_key_value_heads": 2, "max_position_embeddings": 4096}
CONFIG["rope_parameters"] = {"rope_type": "default", "rope_theta": 1e6}
FILE, MODEL = random_model("qwen2", transformers.Qwen2Config(**CONFIG), plant_key_bias)


def mean_kl(model, *flags):
    saved = lib.TEMP / "logits"
    task = ("-f", "tests/oracle/float32.py", "-c", 600, "--chunks", 1, "--save-logits", saved)
    lib.engine("perplexity", "-m", FILE, *task, *flags)
    kl = float32.compare(saved, model)["all"].mean_kl
    print(f"    {flags}: {kl:.1e}")
    return kl


@lib.test
def oracle_scaling_by_flag_reaches_the_logits():
    for rope in (YARN | {ORIGINAL: 256, "factor": 4.0}, LLAMA3 | BLEND | {ORIGINAL: 256}):
        config = transformers.Qwen2Config(**CONFIG | {"rope_parameters": dict(rope)})
        model = transformers.Qwen2ForCausalLM(config).eval()
        model.load_state_dict(MODEL.state_dict())
        assert mean_kl(model, *flags_of(rope)) <= float32.MAX_KL
    assert mean_kl(model) > 1e-2


def streaming(window, sinks):
    """As in StreamingLLM (Xiao et al.), keys turn by their places in the cache, not in the text."""

    def turned(x, positions):
        angles = (positions[:, None] * MODEL.model.rotary_emb.inv_freq.double()).repeat(1, 2)
        return x * angles.cos() + rotate_half(x) * angles.sin()

    def attend(module, query, key, value, mask, scaling, **_):
        count, results = query.shape[2], []
        query, key = (turned(x, -torch.arange(count)) for x in (query, key))
        for start in range(0, count, 64):
            end = min(start + 64, count)
            latest = range(max(start + 64 - window + sinks, sinks), end)
            cached = torch.tensor([*range(min(sinks, end)), *latest])
            places = torch.arange(len(cached))
            own = places[start - end :]
            results.append(
                torch.nn.functional.scaled_dot_product_attention(
                    turned(query[:, :, start:end], own),
                    turned(key[:, :, cached], places),
                    value[:, :, cached].double(),
                    attn_mask=places <= own[:, None],
                    scale=scaling,
                    enable_gqa=True,
                )
            )
        return torch.cat(results, 2).float().transpose(1, 2), None

    transformers.AttentionInterface.register("streaming", attend)
    MODEL.set_attn_implementation("streaming")
    return MODEL


@lib.test
def oracle_rolling_window_is_a_cache_that_forgets():
    for window, sinks in ((256, 64), (320, 128), (128, 0)):
        flags = ("--rolling-window", window, "--sink-tokens", sinks)
        assert mean_kl(streaming(window, sinks), *flags) <= float32.MAX_KL
    assert mean_kl(streaming(256, 0), "--rolling-window", 256) > 1e-2
