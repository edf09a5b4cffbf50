"""One small member of each torchvision family, and a spread of timm."""

from functools import partial

import torch
from case import Built, Case

CLASSIFIERS = """alexnet convnext_tiny densenet121 efficientnet_b0 efficientnet_v2_s googlenet inception_v3 maxvit_t
    mnasnet0_5 mobilenet_v2 mobilenet_v3_small regnet_x_400mf regnet_y_400mf resnet18 resnext50_32x4d
    shufflenet_v2_x0_5 squeezenet1_1 swin_t swin_v2_t vgg11_bn vit_b_32 wide_resnet50_2"""
SEGMENTERS = "deeplabv3_mobilenet_v3_large fcn_resnet50 lraspp_mobilenet_v3_large"
TIMM = """beit_base_patch16_224 cait_xxs24_224 coatnet_nano_rw_224 convnextv2_atto deit_tiny_distilled_patch16_224
    dla34 edgenext_xx_small efficientformer_l1 eva02_tiny_patch14_224 focalnet_tiny_srf ghostnet_050 gmlp_ti16_224
    levit_128s mixer_s32_224 mobilevit_xxs nf_regnet_b0 pit_ti_224 poolformer_s12 pvt_v2_b0 repvgg_a0 res2net50_48w_2s
    resnest14d resnetv2_50d_gn tf_efficientnet_lite0 xcit_nano_12_p16_224"""
# Their weights would hide the activations of two images.
BATCHES = {
    "alexnet": 32,
    "vgg11_bn": 4,
    "vit_b_32": 8,
    "mixer_s32_224": 8,
    "resnet18": 4,
    "levit_128s": 4,
}


def images(name: str, side: int) -> tuple[torch.Tensor]:
    return (torch.randn(BATCHES.get(name, 2), 3, side, side),)


def from_torchvision(name: str) -> Built:
    from torchvision import models

    options = {"weights_backbone": None} if name in SEGMENTERS.split() else {}
    options |= {"init_weights": False} if name in ("googlenet", "inception_v3") else {}
    return models.get_model(name, **options), images(name, 299 if name == "inception_v3" else 224)


def from_timm(name: str) -> Built:
    import timm

    model = timm.create_model(name, **({"depth": 3} if name.startswith(("beit", "cait")) else {}))
    return model, images(name, model.default_cfg["input_size"][-1])


CASES = [
    *(Case("torchvision classification", name, partial(from_torchvision, name)) for name in CLASSIFIERS.split()),
    *(Case("torchvision segmentation", name, partial(from_torchvision, name)) for name in SEGMENTERS.split()),
    *(Case("timm", name, partial(from_timm, name)) for name in TIMM.split()),
]
