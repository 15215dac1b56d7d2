"""LoRA adapters against Transformers and PEFT in float32, and against llama.cpp's converter."""

import json
import shutil
import sys
import warnings

import lib

torch = lib.need_module("torch")
transformers = lib.need_module("transformers")
peft = lib.need_module("peft")
gguf = lib.need_module("gguf")
transformers.logging.disable_progress_bar()
warnings.filterwarnings("ignore", "Model has `tie_word_embeddings")

import float32  # noqa: E402
from random_models import random_model  # noqa: E402

TEXT = "tests/oracle/float32.py"
LLAMA_MATRICES = ["q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj"]


def mean_kl(file, model, *flags, text=TEXT, context=128):
    saved = lib.TEMP / "logits"
    task = ("-f", text, "-c", context, "--chunks", 1, "--save-logits", saved)
    lib.engine("perplexity", "-m", file, *task, *flags)
    result = float32.compare(saved, model)["all"]
    print(f"    {file.stem} {'with' if flags else 'without'} adapters: {result}")
    return result.mean_kl


def add_random_adapter(model, name, size, **settings):
    """PEFT starts one matrix of each pair at zero, so both are drawn again."""
    config = peft.LoraConfig(**settings)
    if isinstance(model, peft.PeftModel):
        model.add_adapter(name, config)
    else:
        model = peft.get_peft_model(model, config, name)
    for key, parameter in model.named_parameters():
        if f".{name}" in key:
            table = "lora_embedding_A" in key
            parameter.data.normal_(0, size / (1 if table else parameter.shape[1] ** 0.5))
    model.save_pretrained(lib.TEMP, selected_adapters=[name], save_embedding_layers=False)
    return model.eval(), lib.TEMP / name


def converted(folder, base, *flags):
    file = folder.with_suffix(".gguf")
    lib.engine("convert", folder, file, "--base", base, *flags)
    return file


def converted_by_llama_cpp(folder, base):
    script = lib.need_llama_convert().with_name("convert_lora_to_gguf.py")
    file = folder.with_suffix(".theirs.gguf")
    lib.run(sys.executable, script, folder, "--base", base, "--outfile", file, "--outtype", "f32")
    return file


def contents(file):
    reader = gguf.GGUFReader(file)
    keys = ("general.architecture", "general.type", "adapter.type", "adapter.lora.alpha")
    tensors = {t.name: (t.shape.tolist(), t.data.tobytes()) for t in reader.tensors}
    return tensors | {key: reader.fields[key].contents() for key in keys}


@lib.test
def oracle_lora_on_smollm2_from_both_converters():
    name = "SmolLM2-135M-Instruct"
    base, file = lib.need_model(name), lib.need_model(f"{name}-Q4_K_M.gguf")
    task = {"text": lib.need_data("text/wiki.test.raw"), "context": 256}
    model = float32.load_folder(base)
    float32.take_llama_weights(model, file)
    torch.manual_seed(0)
    targets = [*LLAMA_MATRICES, "embed_tokens"]
    model, folder = add_random_adapter(
        model, "smol", 0.15, r=8, lora_alpha=16, target_modules=targets
    )
    theirs = converted_by_llama_cpp(folder, base)
    assert (
        contents(converted(folder, base)) == contents(converted(folder, file)) == contents(theirs)
    )
    assert mean_kl(file, model, "--lora", theirs, **task) <= float32.MAX_KL
    assert mean_kl(file, model, **task) > 1e-2


def random_base(model_type, **settings):
    shape = {"hidden_size": 128, "num_attention_heads": 4, "num_hidden_layers": 2}
    config = transformers.AutoConfig.for_model(
        model_type, **shape | settings, vocab_size=402, pad_token_id=0, eos_token_id=2
    )
    file, model = random_model(model_type, config)
    return file, model, lib.TEMP / model_type


@lib.test
def oracle_lora_two_scaled_adapters_on_fused_tensors_and_the_output():
    file, model, base = random_base("phi3", intermediate_size=160, num_key_value_heads=2)
    fused = ["qkv_proj", "gate_up_proj", "down_proj", "lm_head", "embed_tokens"]
    ranks = {"r": 40, "rank_pattern": {"down_proj": 3}}
    model, first = add_random_adapter(
        model, "first", 0.5, **ranks, lora_alpha=24, target_modules=fused
    )
    stabilized = {"r": 6, "lora_alpha": 3, "use_rslora": True}
    model, second = add_random_adapter(
        model, "second", 0.5, **stabilized, target_modules=["qkv_proj", "o_proj"]
    )
    assert contents(converted(first, file)) == contents(converted_by_llama_cpp(first, base))
    model.base_model.set_adapter(["first", "second"])
    for module in model.modules():
        if isinstance(module, peft.tuners.lora.LoraLayer):
            module.set_scale("second", -0.7)
    flags = ("--lora", converted(first, file), "--lora-scaled")
    assert mean_kl(file, model, *flags, f"{converted(second, file)}:-0.7") <= float32.MAX_KL
    assert mean_kl(file, model, *flags, f"{converted(second, file)}:-0.6") > 1e-4


@lib.test
def oracle_lora_inside_granites_scales_and_on_a_tied_output():
    scales = {"embedding_multiplier": 12.0, "residual_multiplier": 0.6, "logits_scaling": 1.5}
    file, model, base = random_base(
        "granite",
        intermediate_size=160,
        attention_multiplier=0.125,
        tie_word_embeddings=True,
        **scales,
    )
    targets = [*LLAMA_MATRICES, "embed_tokens", "lm_head"]
    model, folder = add_random_adapter(model, "scaled", 0.3, r=4, target_modules=targets)
    assert mean_kl(file, model, "--lora", converted(folder, base)) <= float32.MAX_KL
    assert (
        mean_kl(file, model, "--lora", converted(folder, base, "--type", "F16")) <= float32.MAX_KL
    )
    assert mean_kl(file, model) > 1e-2


@lib.test
def oracle_lora_on_gpt2s_transposed_matrices():
    base, file = lib.TEMP / "gpt2", lib.TEMP / "gpt2.gguf"
    torch.manual_seed(0)
    config = transformers.GPT2Config(n_embd=64, n_head=2, n_layer=2, initializer_range=0.15)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(base)
    shutil.copy(lib.need_model("gpt2") / "tokenizer.json", base)
    lib.engine("convert", base, file, "--type", "F32")
    settings = {"r": 4, "fan_in_fan_out": True, "target_modules": ["c_attn", "c_proj", "c_fc"]}
    model, folder = add_random_adapter(float32.load_folder(base), "conv", 0.5, **settings)
    assert mean_kl(file, model, "--lora", converted(folder, base)) <= float32.MAX_KL
    assert mean_kl(file, model) > 1e-2


@lib.test
def oracle_lora_variants_are_refused_by_convert():
    base, out = lib.TEMP / "plain-base", lib.TEMP / "out.gguf"
    config = transformers.LlamaConfig(
        hidden_size=32,
        intermediate_size=32,
        num_attention_heads=2,
        num_hidden_layers=1,
        vocab_size=8,
    )
    config.save_pretrained(base)
    model = transformers.AutoModelForCausalLM.from_config(config)
    _, good = add_random_adapter(model, "plain", 1, target_modules=["q_proj"])
    folder, settings = lib.TEMP / "variant", json.loads((good / "adapter_config.json").read_text())
    shutil.copytree(good, folder)

    def refused(part, *flags, **changes):
        (folder / "adapter_config.json").write_text(json.dumps(settings | changes))
        lib.expect_refusal(part, lib.HOSTED_ENGINE, "convert", folder, out, *flags)
        assert not out.exists()

    for key, value in [
        ("use_dora", True),
        ("peft_type", "IA3"),
        ("bias", "all"),
        ("init_lora_weights", "pissa"),
        ("alpha_pattern", {"q_proj": 3}),
        ("modules_to_save", ["lm_head"]),
        ("alora_invocation_tokens", [1]),
        ("lora_alpha", None),
    ]:
        refused(key, "--base", base, **{key: value})
    refused("org/name, with --base", base_model_name_or_path="org/name")
    refused("not Q4_K_M", "--base", base, "--type", "Q4_K_M")
    weights, safetensors = (
        folder / "adapter_model.safetensors",
        lib.need_module("safetensors.torch"),
    )
    tensors = safetensors.load_file(good / weights.name)
    first, second = sorted(tensors)
    for part, changed in [
        ("one blk.0.attn_q.weight.lora_b", {first: tensors[first]}),
        ("not whole heads", tensors | {second: torch.ones(20, 8)}),
        ("not a matrix", tensors | {second: torch.ones(20)}),
        ("model.norm.weight is not supported", tensors | {"model.norm.weight": torch.ones(32)}),
    ]:
        safetensors.save_file(changed, weights)
        refused(part, base_model_name_or_path=str(base))
