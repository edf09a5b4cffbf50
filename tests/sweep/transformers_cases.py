"""Small configurations of the main transformers families, with fused and with eager attention."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from case import Built, Case

VOCABULARY = 512
SIZES = {
    ("num_hidden_layers", "num_decoder_layers", "decoder_layers", "encoder_layers"): 2,
    ("hidden_size",): 128,
    ("intermediate_size", "d_ff", "ffn_dim", "encoder_ffn_dim", "decoder_ffn_dim"): 384,
    ("num_attention_heads", "decoder_attention_heads", "encoder_attention_heads"): 4,
    ("num_key_value_heads", "num_experts_per_tok"): 2,
    ("head_dim", "d_kv"): 32,
    ("num_local_experts", "num_experts"): 4,
    ("moe_intermediate_size",): 96,
    ("vocab_size",): VOCABULARY,
    ("pad_token_id", "bos_token_id", "eos_token_id", "decoder_start_token_id"): 1,
}


def tokens() -> dict[str, Any]:
    ids = torch.randint(2, VOCABULARY, (4, 128))
    return {"input_ids": ids, "labels": ids.clone()}


def padded() -> dict[str, Any]:
    mask = torch.ones(4, 128, dtype=torch.long)
    mask[0, 100:] = 0
    return tokens() | {"attention_mask": mask}


def pixels() -> dict[str, Any]:
    return {
        "pixel_values": torch.randn(2, 3, 224, 224),
        "labels": torch.zeros(2, dtype=torch.long),
    }


def waves() -> dict[str, Any]:
    return {"input_values": torch.randn(2, 16000)}


def spectra() -> dict[str, Any]:
    return {
        "input_features": torch.randn(2, 80, 400),
        "labels": torch.randint(2, VOCABULARY, (2, 64)),
    }


def build(kind: str, head: str, inputs: Callable[[], dict[str, Any]], attention: str) -> Built:
    import transformers

    default = transformers.AutoConfig.for_model(kind)
    sizes = {name: size for names, size in SIZES.items() for name in names if hasattr(default, name)}
    sizes = {name: size for name, size in sizes.items() if not isinstance(getattr(type(default), name, 0), property)}
    config = transformers.AutoConfig.for_model(kind, **(sizes | OVERRIDES.get(kind, {})))
    return getattr(transformers, f"AutoModel{head}").from_config(config, attn_implementation=attention), inputs()


# Layer drop and spectrum masks are drawn in Python, so no one graph describes those steps.
SPEECH = {"layerdrop": 0.0, "mask_time_prob": 0.0, "conv_dim": (64,) * 7}
OVERRIDES: dict[str, dict[str, Any]] = {
    "wav2vec2": SPEECH,
    "hubert": SPEECH,
    "whisper": {"max_source_positions": 200},
    "t5": {"decoder_start_token_id": 1},
    "opt": {"word_embed_proj_dim": 128},
    "distilbert": {"hidden_dim": 384},
}
FAMILIES = [
    (
        "decoder",
        "ForCausalLM",
        tokens,
        "llama gpt2 gemma2 qwen3 gpt_neox opt phi3 falcon",
    ),
    ("decoder", "ForCausalLM", padded, "mistral"),
    ("encoder", "ForMaskedLM", padded, "bert roberta distilbert modernbert"),
    ("encoder-decoder", "ForSeq2SeqLM", padded, "t5 bart"),
    ("mixture of experts", "ForCausalLM", tokens, "mixtral qwen3_moe"),
    ("audio", "", waves, "wav2vec2 hubert"),
    ("audio", "ForSpeechSeq2Seq", spectra, "whisper"),
    ("vision", "ForImageClassification", pixels, "vit dinov2"),
]
EAGER_ONLY = [
    ("decoder", "ForCausalLM", tokens, "bloom"),
    ("encoder", "ForMaskedLM", padded, "deberta-v2"),
]
CASES = [
    Case(
        f"transformers {family}",
        f"{kind}_{attention}",
        partial(build, kind, head, inputs, attention),
    )
    for families, attentions in (
        (FAMILIES, ("sdpa", "eager")),
        (EAGER_ONLY, ("eager",)),
    )
    for family, head, inputs, kinds in families
    for kind in kinds.split()
    for attention in attentions
]
