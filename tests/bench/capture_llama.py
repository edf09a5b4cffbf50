"""Captures a Llama of the 70B model's width and any depth, without weights, as input for the benchmarks."""

import argparse

import tidemark
import torch
import transformers


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output")
    parser.add_argument("--layers", type=int, default=80)
    parser.add_argument("--batch", type=int, default=4)
    options = parser.parse_args()
    config = transformers.LlamaConfig(
        num_hidden_layers=options.layers,
        hidden_size=8192,
        intermediate_size=28672,
        num_attention_heads=64,
        num_key_value_heads=8,
        vocab_size=128256,
        max_position_embeddings=8192,
    )
    with torch.device("meta"):
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).train()
        tokens = torch.ones(options.batch, 4096, dtype=torch.long)
    tidemark.capture(model, (tokens,), options.output, kwargs={"labels": tokens})


if __name__ == "__main__":
    main()
