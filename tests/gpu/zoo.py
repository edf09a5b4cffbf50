"""The models that are measured, at sizes that keep an H100 busy."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from unittest.mock import patch

import torch
import transformers
from torch import Tensor, nn
from torchvision import models


@dataclass(frozen=True)
class Model:
    make: Callable[[], nn.Module]
    shape: tuple[int, ...]  # Two axes of tokens for a language model, otherwise of floats.
    block_pattern: str
    language: bool = False
    dtype: torch.dtype = torch.float32
    masked: bool = True  # False: a Llama whose attention is causal without a mask tensor.
    every_update: bool = False  # Also measured with the fused and the for-loop AdamW.

    def build(self, device: str) -> nn.Module:
        torch.manual_seed(0)
        with torch.device(device):
            return self.make().to(self.dtype).train()

    def inputs(self, device: str) -> tuple[Tensor, ...]:
        if not self.language:
            return (torch.randn(self.shape, dtype=self.dtype, device=device),)
        tokens = torch.randint(1000, self.shape, device=device)
        return (tokens, torch.ones_like(tokens)) if self.masked else (tokens,)

    def plans(self, module: nn.Module) -> dict[str, list[str]]:
        names = (name for name, _ in module.named_modules())
        blocks = [name for name in names if re.fullmatch(self.block_pattern, name)]
        return {"every_block": blocks, "every_other_block": blocks[::2]}

    def shrunk(self) -> "Model":
        return replace(self, shape=(2, 16) if self.language else (2, *self.shape[1:]))

    @contextmanager
    def same_path_as_export(self) -> Iterator[None]:
        """Left alone, transformers builds an attention mask when exported and none when run."""
        if self.masked:
            target, result = "transformers.masking_utils.is_tracing", True
        else:
            target, result = "transformers.models.llama.modeling_llama.create_causal_mask", None
        with patch(target, lambda *_, **__: result):
            yield


class TokenLoss(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, tokens: Tensor, mask: Tensor | None = None) -> Tensor:
        return self.model(tokens, attention_mask=mask, labels=tokens).loss


def llama(**sizes: int) -> nn.Module:
    config = transformers.LlamaConfig(use_cache=False, attn_implementation="sdpa", **sizes)
    return TokenLoss(transformers.LlamaForCausalLM(config))


def gpt2() -> nn.Module:
    config = transformers.GPT2Config(use_cache=False, attn_implementation="sdpa")
    return TokenLoss(transformers.GPT2LMHeadModel(config))


def bert() -> nn.Module:
    config = transformers.BertConfig(use_cache=False, attn_implementation="sdpa")
    return TokenLoss(transformers.BertForMaskedLM(config))


def mlp32() -> nn.Module:
    def block() -> nn.Module:
        return nn.Sequential(*(m for _ in range(4) for m in (nn.Linear(1024, 1024), nn.ReLU())))

    return nn.Sequential(*(block() for _ in range(8)))


def vgg16() -> nn.Module:
    """Each run of layers up to a pooling becomes a module, so that a plan can name it."""
    model = models.vgg16()
    stages = [nn.Sequential()]
    for layer in model.features:
        stages[-1].append(layer)
        if isinstance(layer, nn.MaxPool2d):
            stages.append(nn.Sequential())
    model.features = nn.Sequential(*stages[:-1])
    return model


class UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        widths = [32, 64, 128, 256]
        self.down = nn.ModuleList(map(self.stage, [3, *widths], [*widths, 512]))
        self.grow = nn.ModuleList(nn.ConvTranspose2d(2 * w, w, 2, 2) for w in widths[::-1])
        self.up = nn.ModuleList(self.stage(2 * w, w) for w in widths[::-1])
        self.head = nn.Conv2d(32, 8, 1)

    @staticmethod
    def stage(before: int, after: int) -> nn.Module:
        def unit(channels: int) -> list[nn.Module]:
            convolution = nn.Conv2d(channels, after, 3, padding=1, bias=False)
            return [convolution, nn.BatchNorm2d(after), nn.ReLU(inplace=True)]

        return nn.Sequential(*unit(before), *unit(after))

    def forward(self, x: Tensor) -> Tensor:
        levels: list[Tensor] = []
        for stage in self.down:
            levels.append(stage(nn.functional.max_pool2d(levels[-1], 2) if levels else x))
        x = levels.pop()
        for grow, stage in zip(self.grow, self.up, strict=True):
            x = stage(torch.cat([levels.pop(), grow(x)], 1))
        return self.head(x)


def images(batch: int) -> tuple[int, ...]:
    return (batch, 3, 224, 224)


LLAMA_SMALL = partial(
    llama,
    num_hidden_layers=8,
    hidden_size=512,
    intermediate_size=1408,
    num_attention_heads=8,
    num_key_value_heads=2,
    vocab_size=8192,
)
LLAMA_1B = partial(
    llama,
    num_hidden_layers=16,
    hidden_size=2048,
    intermediate_size=8192,
    num_attention_heads=32,
    num_key_value_heads=8,
    vocab_size=128256,
    tie_word_embeddings=True,
)
LAYERS = r"model\.(model\.layers|transformer\.h|bert\.encoder\.layer)\.\d+"

MODELS = {
    "mlp32": Model(mlp32, (16384, 1024), r"\d+", every_update=True),
    "vgg16": Model(vgg16, images(64), r"features\.\d+"),
    "resnet50": Model(models.resnet50, images(128), r"layer\d\.\d+", every_update=True),
    "densenet121": Model(models.densenet121, images(128), r".*\.denselayer\d+"),
    "mobilenet_v3_large": Model(models.mobilenet_v3_large, images(256), r"features\.\d+"),
    "unet": Model(UNet, (32, 3, 256, 256), r"(down|up)\.\d"),
    "vit_b_16": Model(models.vit_b_16, images(64), r".*\.encoder_layer_\d+"),
    "bert_base": Model(bert, (16, 512), LAYERS, language=True),
    "gpt2_small": Model(gpt2, (8, 1024), LAYERS, language=True, every_update=True),
    "llama_small": Model(LLAMA_SMALL, (16, 1024), LAYERS, language=True),
    "llama_1b": Model(LLAMA_1B, (2, 2048), LAYERS, language=True, dtype=torch.bfloat16),
}
MODELS |= {
    "llama_small_causal": replace(MODELS["llama_small"], masked=False),
    "llama_1b_causal": replace(MODELS["llama_1b"], masked=False, every_update=True),
    # So few tokens that the optimizer's update sets the peak.
    "llama_1b_short": replace(MODELS["llama_1b"], shape=(1, 256), masked=False, every_update=True),
    "gpt2_small_bf16": replace(MODELS["gpt2_small"], dtype=torch.bfloat16, every_update=False),
    "resnet50_bf16": replace(MODELS["resnet50"], dtype=torch.bfloat16, every_update=False),
}
