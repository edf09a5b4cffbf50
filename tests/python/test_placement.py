"""One rank's part of transformers' models, against the same model built at that rank's sizes."""

import pytest
import tidemark
import torch
import transformers

SIZES = {"num_attention_heads": 8, "num_key_value_heads": 4, "intermediate_size": 384, "vocab_size": 1024}
LATENT = {"q_lora_rank": 48, "kv_lora_rank": 32, "qk_nope_head_dim": 16, "qk_rope_head_dim": 8, "v_head_dim": 16}
ROUTED = {"n_routed_experts": 8, "num_experts_per_tok": 2, "first_k_dense_replace": 1, "n_group": 1, "topk_group": 1}
# For each: what stays the same on a rank, and what is split besides SIZES.
FAMILIES = {
    "llama": ({"head_dim": 16, "tie_word_embeddings": True}, {}),
    "qwen3": ({"head_dim": 16, "attention_bias": True}, {}),
    "phi3": ({"head_dim": 16, "pad_token_id": 0}, {}),
    "gemma2": ({"head_dim": 16, "attn_implementation": "eager"}, {}),
    "mixtral": ({"head_dim": 16}, {}),
    "deepseek_v3": (LATENT | ROUTED, {"moe_intermediate_size": 64, "num_key_value_heads": 8}),
}


def captured(path, kind, adapt=lambda model: model, **settings):
    config = transformers.AutoConfig.for_model(kind, **{"num_hidden_layers": 2, "hidden_size": 128, **settings})
    with torch.device("meta"):
        model = adapt(transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16))
        ids = torch.zeros(2, 64, dtype=torch.long)
    return tidemark.capture(model.train(), (), path, kwargs={"input_ids": ids, "labels": ids})


@pytest.mark.parametrize("kind", FAMILIES)
def test_a_tensor_parallel_rank_is_a_narrower_model(kind, command, tmp_path):
    same, split = FAMILIES[kind][0], SIZES | FAMILIES[kind][1]
    whole = captured(tmp_path / "whole.pt2", kind, **same, **split)
    narrow = captured(tmp_path / "narrow.pt2", kind, **same, **{name: size // 2 for name, size in split.items()})
    expected = command("analyze", narrow)
    got = command("analyze", whole, "--tensor-parallel=2", "--tensor-split=loss")
    assert got["parameter_bytes"] == expected["parameter_bytes"]
    assert got["matrix_flops"] == expected["matrix_flops"]
    # Megatron-LM's loss and embedding are the same on a part as on the whole, which DTensor's are not.
    megatron = ["--recipe=megatron", "--dim=batch=8"]
    peak = command("analyze", whole, *megatron, "--tensor-parallel=2", "--tensor-split=loss")["peak_bytes"]
    assert peak == pytest.approx(command("analyze", narrow, *megatron)["peak_bytes"], rel=0.02)
    assert command("analyze", whole, *megatron, "--tensor-parallel=2")["peak_bytes"] < peak


@pytest.mark.parametrize("kind", ["gpt2", "gpt_neox", "opt"])
def test_fused_projections_and_learned_positions(kind, command, tmp_path):
    graph = captured(tmp_path / "model.pt2", kind, **SIZES, word_embed_proj_dim=128, bos_token_id=0, eos_token_id=0)
    whole = command("analyze", graph)["matrix_flops"]["backward"]
    assert command("analyze", graph, "--tensor-parallel=4")["matrix_flops"]["backward"] == whole / 4


def test_adapters_follow_their_layers(command, tmp_path):
    peft = pytest.importorskip("peft")

    def adapt(model):
        return peft.get_peft_model(model, peft.LoraConfig(r=3, target_modules="all-linear"))

    whole = captured(tmp_path / "whole.pt2", "llama", adapt, head_dim=16, **SIZES)
    narrow = captured(tmp_path / "narrow.pt2", "llama", adapt, head_dim=16, **{k: n // 4 for k, n in SIZES.items()})
    for options in ([], ["--frozen-weights=4bit"], ["--mode=inference"]):
        expected = command("analyze", narrow, *options)["parameter_bytes"]
        assert command("analyze", whole, "--tensor-parallel=4", *options)["parameter_bytes"] == expected


def test_experts_and_context(command, tmp_path):
    whole = captured(tmp_path / "whole.pt2", "mixtral", **SIZES, num_local_experts=8)
    plain = command("analyze", whole)
    spread = [whole, "--ranks=4", "--expert-parallel=4"]
    even, uneven = command("analyze", *spread), command("analyze", *spread, "--expert-imbalance=1.5")
    expert = 3 * 128 * 384
    assert plain["parameter_bytes"] - even["parameter_bytes"] == 2 * 6 * expert * 2  # Layers, experts, bytes.
    assert even["matrix_flops"] == plain["matrix_flops"]
    rows = 2 * 64 * 2
    assert uneven["matrix_flops"]["forward"] - even["matrix_flops"]["forward"] == 2 * 2 * (rows // 2) * expert
    assert uneven["peak_bytes"] > even["peak_bytes"]
    for exchange in ("ring", "all-to-all"):
        part = command("analyze", whole, "--context-parallel=4", f"--context-exchange={exchange}")
        assert part["matrix_flops"] == {name: flops / 4 for name, flops in plain["matrix_flops"].items()}
