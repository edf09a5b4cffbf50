"""The models and clusters for which layouts are searched."""

from dataclasses import dataclass


@dataclass
class Cluster:
    config: dict[str, object]
    ranks: int
    global_batch: int
    sequence: int


def llama(layers: int, width: int, inner: int) -> dict[str, object]:
    sizes = {"num_hidden_layers": layers, "hidden_size": width, "intermediate_size": inner, "vocab_size": 128256}
    heads = {"num_attention_heads": width // 128, "num_key_value_heads": 8}
    return {"model_type": "llama", "architectures": ["LlamaForCausalLM"], "dtype": "bfloat16", **sizes, **heads}


# The defaults of its class in transformers are the sizes of the published model.
DEEPSEEK_V3: dict[str, object] = {
    "model_type": "deepseek_v3",
    "architectures": ["DeepseekV3ForCausalLM"],
    "dtype": "bfloat16",
}
CLUSTERS = {
    "Llama 3 70B on 512": Cluster(llama(80, 8192, 28672), 512, 1024, 8192),
    "Llama 3 405B on 2,048": Cluster(llama(126, 16384, 53248), 2048, 2048, 8192),
    "DeepSeek-V3 on 2,048": Cluster(DEEPSEEK_V3, 2048, 15360, 4096),
}
