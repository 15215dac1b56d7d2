"""The forward pass against Transformers in float32, at every position."""

import sys

import lib

torch = lib.need_module("torch")
transformers = lib.need_module("transformers")
lib.need_module("gguf")
transformers.logging.disable_progress_bar()

import float32  # noqa: E402

import folders  # noqa: E402


def agreement(file, model, text, context=512, chunks=1):
    saved = lib.TEMP / "logits"
    task = ("-f", text, "-c", context, "--chunks", chunks, "--save-logits", saved)
    lib.engine("perplexity", "-m", file, *task)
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


def random_model(name, config, plant=lambda name, values: None):
    """Transformers builds it and llama.cpp's converter writes it, so neither side is ours."""
    converter = lib.need_llama_convert()
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(config)
    for key, parameter in model.named_parameters():
        values = parameter.data
        if values.dim() == 2:
            values.normal_(0, 1.5 / values.shape[1] ** 0.5)
        else:
            values.normal_(1 if "norm" in key else 0, 0.3)
        plant(key, values)
    folder, file = lib.TEMP / name, lib.TEMP / f"{name}.gguf"
    model.to(torch.bfloat16).save_pretrained(folder)  # as these families are published
    folders.save_sentencepiece(folder)
    lib.run(sys.executable, converter, folder, "--outfile", file, "--outtype", "f32")
    return file, float32.load_folder(folder)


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
