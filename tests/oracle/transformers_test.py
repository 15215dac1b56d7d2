"""The forward pass against Transformers in float32, at every position."""

from pathlib import Path

import lib

torch = lib.need_module("torch")
transformers = lib.need_module("transformers")
gguf = lib.need_module("gguf")
transformers.logging.disable_progress_bar()

import float32  # noqa: E402
import router_scores  # noqa: E402
import same_experts  # noqa: E402
from random_models import random_model  # noqa: E402


def agreement(file, model, text, context=512, chunks=1, flags=()):
    saved = lib.TEMP / "logits"
    task = ("-f", text, "-c", context, "--chunks", chunks, "--save-logits", saved)
    lib.engine("perplexity", "-m", file, *task, *flags)
    result = float32.compare(saved, model)["all"]
    print(f"    {file.stem}: {result}")
    return result


def real_model_agrees(name, file_type):
    folder, text = lib.need_model(name), lib.need_data("text/wiki.test.raw")
    file = lib.MODELS / f"{name}-{file_type}.gguf"
    if not file.exists():
        file = lib.TEMP / "converted.gguf"
        lib.engine("convert", folder, file, "--type", file_type)
    model = float32.load_folder(folder)
    if file_type != "F32":
        float32.take_llama_weights(model, file)
    agreement(file, model, text).check()


for name, file_type in [("SmolLM2-135M-Instruct", "Q4_K_M"), ("gpt2", "F32")]:
    lib.run_test(
        f"oracle_{name}_{file_type}_gives_float32s_answers", real_model_agrees, name, file_type
    )


def requantized(source, kind):
    """By llama-quantize, with that type for every matrix whose rows allow it."""
    file = lib.TEMP / f"{source.stem}-{kind}.gguf"
    mix = "Q8_0" if kind == "MXFP4" else kind  # MXFP4 has a mix only for experts
    everywhere = ("--token-embedding-type", kind, "--output-tensor-type", kind)
    everywhere += ("--tensor-type", f"blk.*={kind}")
    lib.run(lib.need_tool("llama-quantize"), *everywhere, source, file, mix, 2)
    return file


def random_kl(file, model):
    """Random weights leave many near ties, so the top token is no measure here."""
    return agreement(file, model, "tests/oracle/float32.py", context=1024).mean_kl


SHAPE = {
    "vocab_size": 402,
    "num_hidden_layers": 3,
    "hidden_size": 256,
    "intermediate_size": 384,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 4096,
}


@lib.test
def oracle_llama3_frequencies_and_biases():
    rope = {
        "rope_type": "llama3",
        "rope_theta": 500000.0,
        "factor": 8.0,
        "low_freq_factor": 1.0,
        "high_freq_factor": 4.0,
        "original_max_position_embeddings": 256,
    }
    config = transformers.LlamaConfig(
        **SHAPE, rope_parameters=rope, attention_bias=True, mlp_bias=True
    )
    file, model = random_model("llama3", config)
    assert random_kl(file, model) <= float32.MAX_KL
    # The comparison can fail: the same weights without the scaling are far off.
    model.model.rotary_emb.inv_freq = 500000.0 ** -(torch.arange(32) / 32)
    assert random_kl(file, model) > 1e-2


@lib.test
def oracle_low_bit_types_from_llama_quantize():
    config = transformers.LlamaConfig(**SHAPE | {"intermediate_size": 512})
    source, model = random_model("low-bit", config)
    for kind in ("Q2_K", "Q3_K", "IQ4_NL", "IQ4_XS", "MXFP4"):
        file = requantized(source, kind)
        assert {t.tensor_type.name for t in gguf.GGUFReader(file).tensors} == {kind, "F32"}
        float32.take_llama_weights(model, file)
        assert random_kl(file, model) <= float32.MAX_KL


@lib.test
def oracle_qwen2_with_huge_query_and_key_biases():
    def plant(key, values):
        # As in Qwen2.5's first layer: a norm near 900 in the keys, in pairs that turn slowly.
        heads = values.view(-1, 64)
        if key.endswith("0.self_attn.k_proj.bias"):
            heads[:, [29, 30, 31, 61, 62, 63]] = torch.tensor([300.0, -420, 350, -280, 390, 440])
        if key.endswith("0.self_attn.q_proj.bias"):
            heads[:, [29, 30, 31, 61, 62, 63]] = torch.tensor([30.0, 25, -40, 35, -20, 45])

    rope = {"rope_type": "default", "rope_theta": 1e6}
    file, model = random_model(
        "qwen2", transformers.Qwen2Config(**SHAPE, rope_parameters=rope), plant
    )
    assert random_kl(file, model) <= float32.MAX_KL


@lib.test
def oracle_qwen3_with_lopsided_head_norms_and_linear_scaling():
    def plant(key, values):
        if key.endswith("k_norm.weight"):
            values[[5, 53]] *= 200
        if key.endswith("q_norm.weight"):
            values[[5, 53]] /= 200

    rope = {"rope_type": "linear", "rope_theta": 1e6, "factor": 4.0}
    config = transformers.Qwen3Config(
        **SHAPE, head_dim=96, rope_parameters=rope, tie_word_embeddings=True
    )
    assert random_kl(*random_model("qwen3", config, plant)) <= float32.MAX_KL


def agrees_but_for_ties(file, model, experts):
    text = Path("tests/oracle/float32.py").read_text()[:1000].rpartition("\n")[0]
    request = ("--raw", "-p", text, "-n", 1, "--router-scores")
    trace = lib.engine("trace", "-m", file, *request).stdout
    with same_experts.following(trace, experts) as ties:
        result = agreement(file, model, "tests/oracle/float32.py", trace.count(" - token "))
    print(f"    {ties}")
    assert result.mean_kl <= float32.MAX_KL
    assert ties.routings > 1500 and ties.overruled < ties.routings / 100 and ties.widest_gap < 0.05


def family_agrees(model_type, settings, spoil):
    """`spoil` undoes in Transformers what the family adds, which the comparison must notice."""

    def plant(key, values):
        if values.dim() == 3:  # a stack of experts
            values.normal_(0, 1.5 / values.shape[2] ** 0.5)
        if model_type in ("gemma3_text", "qwen3_5_text") and "norm" in key:
            values -= 0 if "linear_attn" in key else 1  # which its norms add
        if key.endswith("A_log"):  # heads that remember from a few tokens to all of them
            values.copy_(torch.linspace(-9, 1, len(values)))
        if model_type == "gpt_oss" and "gate_up_proj" in key:
            values *= 3  # so that the clamps matter
        if model_type == "gpt_oss" and key.endswith("sinks"):
            values.normal_(3, 3)

    config = transformers.AutoConfig.for_model(
        model_type, **SHAPE | settings, pad_token_id=0, eos_token_id=2
    )
    file, model = random_model(model_type, config, plant)
    if model_type == "mistral":  # llama.cpp's converter leaves the window out
        lib.engine("convert", lib.TEMP / model_type, file, "--type", "F32")
    experts = settings.get("num_local_experts", settings.get("num_experts"))
    if experts == settings.get("num_experts_per_tok"):
        assert random_kl(file, model) <= float32.MAX_KL
    else:
        agrees_but_for_ties(file, model, experts)
    spoiled = transformers.AutoModelForCausalLM.from_pretrained(
        lib.TEMP / model_type, dtype=torch.float32, attn_implementation="eager", **spoil
    )
    assert agreement(file, spoiled, "tests/oracle/float32.py", context=1024).median_kl > 1e-3


EXPERTS = {"num_experts_per_tok": 3, "intermediate_size": 128}
QWEN_EXPERTS = EXPERTS | {"num_experts": 10, "moe_intermediate_size": 96}
GRANITE = {
    "embedding_multiplier": 12.0,
    "residual_multiplier": 0.6,
    "logits_scaling": 1.5,
    "attention_multiplier": 0.0625,
}
YARN = {
    "rope_type": "yarn",
    "rope_theta": 1e4,
    "factor": 16.0,
    "original_max_position_embeddings": 256,
}
GEMMA_ROPES = {
    "full_attention": {"rope_type": "linear", "rope_theta": 1e6, "factor": 8.0},
    "sliding_attention": {"rope_type": "default", "rope_theta": 1e4},
}
LONG_ROPE = {
    "rope_type": "longrope",
    "rope_theta": 1e4,
    "partial_rotary_factor": 0.75,
    "short_factor": [1 + pair / 10 for pair in range(24)],
    "long_factor": [1.0 + pair for pair in range(24)],
}
GPT_OSS = EXPERTS | {
    "num_local_experts": 6,
    "hidden_size": 288,
    "head_dim": 64,
    "sliding_window": 77,
    "rope_parameters": YARN | {"truncate": False},
}
FEWER = {"num_experts_per_tok": 2}

for family, its_settings, its_spoil in [
    ("mixtral", EXPERTS | {"num_local_experts": 8}, FEWER),
    (
        "qwen2_moe",
        QWEN_EXPERTS | {"shared_expert_intermediate_size": 320},
        {"norm_topk_prob": True},
    ),
    (
        "qwen3_moe",
        QWEN_EXPERTS | {"norm_topk_prob": True, "head_dim": 64},
        {"norm_topk_prob": False},
    ),
    ("granite", GRANITE, {"residual_multiplier": 0.7}),
    ("granitemoe", GRANITE | EXPERTS | {"num_local_experts": 12}, FEWER),
    ("mistral", {"sliding_window": 100}, {"sliding_window": 101}),
    ("llama", {"rope_parameters": YARN}, {"rope_parameters": YARN | {"beta_fast": 8.0}}),
    ("gpt_oss", GPT_OSS, {"rope_parameters": YARN | {"truncate": True}}),
    (
        "gemma3_text",
        {
            "num_hidden_layers": 7,
            "head_dim": 64,
            "query_pre_attn_scalar": 64,
            "sliding_window": 77,
            "rope_parameters": GEMMA_ROPES,
        },
        {"sliding_window": 70},
    ),
    (
        "phi3",
        {
            "original_max_position_embeddings": 1024,
            "sliding_window": 300,
            "rope_parameters": LONG_ROPE,
        },
        {"sliding_window": 290},
    ),
    (
        "qwen3_5_text",
        {
            "num_hidden_layers": 4,
            "layer_types": ["linear_attention", "full_attention"] + 2 * ["linear_attention"],
            "head_dim": 64,
            "mtp_num_hidden_layers": 1,
            "linear_num_key_heads": 2,
            "linear_num_value_heads": 6,
            "linear_key_head_dim": 128,
            "linear_value_head_dim": 64,
        },
        {"rms_norm_eps": 1e-3},
    ),
]:
    lib.run_test(f"oracle_family_{family}", family_agrees, family, its_settings, its_spoil)


@lib.test
def oracle_router_scores_of_quantized_experts():
    def plant(_, values):
        if values.dim() == 3:
            values.normal_(0, 1.5 / values.shape[2] ** 0.5)

    config = transformers.GraniteMoeConfig(**SHAPE | GRANITE | EXPERTS, num_local_experts=12)
    source, model = random_model("routers", config, plant)
    file = lib.TEMP / "routers-Q4_K_M.gguf"
    lib.engine("quantize", source, file, "Q4_K_M")
    request = ("--raw", "-p", "Once upon a time, " * 4, "-n", 8)
    trace = lib.engine("trace", "-m", file, *request, "--router-scores").stdout
    assert router_scores.compare(trace, model).median_score_error > 0.02, "the unquantized weights"
    float32.take_llama_weights(model, file)
    result = router_scores.compare(trace, model)
    print(f"    {result}")
    assert result.routings > 50 and result.same_experts > 0.97
    assert result.median_score_error < 2e-3 and result.median_weight_error < 5e-4


@lib.test
def oracle_long_rope_factors_by_flag_are_named_in_the_receipt():
    settings = {"original_max_position_embeddings": 256, "rope_parameters": dict(LONG_ROPE)}
    settings["rope_parameters"]["original_max_position_embeddings"] = 256
    config = transformers.Phi3Config(**SHAPE | settings, pad_token_id=0, eos_token_id=2)
    file, model = random_model("long-rope", config)
    flag = ("--rope-scaling", "longrope")
    result = agreement(file, model, "tests/oracle/float32.py", context=1024, flags=flag)
    assert result.mean_kl <= float32.MAX_KL
    run = (lib.ENGINE, "run", "-m", file, "-p", "Once", "-n", 8)
    lib.expect_refusal("of 256, which needs --rope-scaling longrope", *run, "-c", 257)
    receipts = [lib.TEMP / "short.json", lib.TEMP / "long.json"]
    lib.run(*run, "--receipt", receipts[0])
    lib.run(*run, "--receipt", receipts[1], *flag)
    assert ['"rope_scaling"' in path.read_text() for path in receipts] == [False, True]
    assert "verified: 2 answers" in lib.engine("verify", "-m", file, *receipts).stdout
    lib.run(*run, *flag, "-c", 257, "--draft", file)
    lib.run(lib.TOOLS / "make_model", "llama", file)
    lib.expect_refusal("no LongRoPE factors", *run, *flag)


lib.run_test(
    "oracle_family_gpt_oss_with_every_expert_chosen",
    family_agrees,
    "gpt_oss",
    GPT_OSS | {"num_local_experts": 3},
    {"swiglu_limit": 8.0},
)
