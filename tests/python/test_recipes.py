"""Each recipe's predicted peak against the framework itself."""

import json
from functools import partial

import pytest
import tidemark
import torch
import transformers
from torch.distributed import fsdp
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp.wrap import ModuleWrapPolicy
from torch.utils.checkpoint import checkpoint

import models
from oracle import plan
from storages import StorageWatch, on_ranks, steady_peak

accelerate = pytest.importorskip("accelerate")
peft = pytest.importorskip("peft")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")


def llama(dtype=torch.float32, **sizes):
    torch.manual_seed(0)
    config = models.llama_config(**{"hidden_size": 128, "intermediate_size": 384, "use_cache": False, **sizes})
    return transformers.LlamaForCausalLM(config).to(dtype)


def with_adapters(model):
    return peft.get_peft_model(model, peft.LoraConfig(r=4, target_modules=["q_proj", "v_proj"]))


def batch(length):
    ids = models.tokens(2, length)[0]
    return {"input_ids": ids, "labels": ids}


def captured(model, folder):
    return tidemark.capture(model, (), folder / "model.pt2", batch(16))


def layers_of(model):
    return [name for name, part in model.named_modules() if type(part).__name__ == "LlamaDecoderLayer"]


def step_of(model, length, optimizer, backward=torch.Tensor.backward):
    inputs = batch(length)

    def step():
        backward(model(**inputs).loss)
        optimizer.step()
        optimizer.zero_grad()

    return step


@pytest.mark.parametrize(("length", "bf16"), [(4, False), (128, False), (128, True)])
def test_trainer(command, tmp_path, length, bf16):
    model = llama(vocab_size=2048)
    options = ["--recipe=trainer", f"--dim=sequence={length}", *["--precision=autocast-bf16"] * bf16]
    predicted = command("analyze", captured(model, tmp_path), *options, optimizer=None)["peak_bytes"]
    settings = {"max_steps": 3, "per_device_train_batch_size": 2, "use_cpu": True, "save_strategy": "no", "bf16": bf16}
    arguments = transformers.TrainingArguments(tmp_path, report_to=[], disable_tqdm=True, **settings)
    rows = [{"input_ids": ids, "labels": ids} for ids in batch(length)["labels"]]
    with StorageWatch() as watch:
        transformers.Trainer(model, arguments, train_dataset=rows).train()
    assert predicted == pytest.approx(watch.peak, rel=0.01)


def test_accelerate_returns_float32_logits_which_the_loop_holds(command, tmp_path):
    model = llama(vocab_size=4096)
    options = [captured(model, tmp_path), "--dim=sequence=128", "--precision=autocast-bf16"]
    accelerate.state.AcceleratorState._reset_state(reset_partial_state=True)
    accelerator = accelerate.Accelerator(cpu=True, mixed_precision="bf16")
    model, optimizer = accelerator.prepare(model, torch.optim.SGD(model.parameters(), foreach=True))

    def step():
        outputs = model(**batch(128))
        accelerator.backward(outputs.loss)
        optimizer.step()
        optimizer.zero_grad()

    measured = steady_peak(step, 3)
    accelerate.state.AcceleratorState._reset_state(reset_partial_state=True)
    assert command("analyze", *options, "--recipe=accelerate")["peak_bytes"] == pytest.approx(measured, rel=0.01)
    assert command("analyze", *options)["peak_bytes"] < 0.95 * measured


@pytest.mark.parametrize("checkpoints", [False, True])
@pytest.mark.parametrize("bits", ["8bit", "4bit"])
def test_bitsandbytes_as_peft_prepares_it(command, tmp_path, bits, checkpoints):
    pytest.importorskip("bitsandbytes")
    llama(torch.bfloat16).save_pretrained(tmp_path)
    exported = with_adapters(llama(torch.bfloat16))
    the_plan = plan(*layers_of(exported) * checkpoints)
    (tmp_path / "plan.json").write_text(json.dumps(the_plan))
    options = [f"--frozen-weights={bits}", "--dim=sequence=128", "--outputs=dropped", "--plan", tmp_path / "plan.json"]
    predicted = command("analyze", captured(exported, tmp_path), *options, optimizer="adamw")["peak_bytes"]

    four = {"bnb_4bit_compute_dtype": torch.bfloat16, "bnb_4bit_quant_type": "nf4"}
    config = transformers.BitsAndBytesConfig(**{f"load_in_{bits}": True}, **four)
    model = transformers.LlamaForCausalLM.from_pretrained(tmp_path, quantization_config=config, device_map="cpu")
    model = with_adapters(peft.prepare_model_for_kbit_training(model, use_gradient_checkpointing=False)).train()
    tidemark.apply(model, the_plan)
    forward = torch.autocast("cpu", torch.bfloat16)(model)
    measured = steady_peak(step_of(forward, 128, torch.optim.AdamW(model.parameters(), foreach=True)), 3)
    assert predicted == pytest.approx(measured, rel=0.04)


def as_torchtitan(model):
    mesh, policy = init_device_mesh("cpu", (2,)), fsdp.MixedPrecisionPolicy(torch.bfloat16, torch.float32)
    for layer in model.model.layers:
        fsdp.fully_shard(layer, mesh=mesh, mp_policy=policy, reshard_after_forward=layer is not model.model.layers[-1])
    return fsdp.fully_shard(model, mesh=mesh, mp_policy=policy)


def under_fsdp1(model):
    policy = ModuleWrapPolicy([type(model.get_submodule(layers_of(model)[0]))])
    return fsdp.FullyShardedDataParallel(model, auto_wrap_policy=policy, device_id=torch.device("cpu"))


def checkpointed_around_fsdp1(model):
    """As transformers 4.48 does it: the checkpoint is reentrant, and outside the layer's FSDP unit."""
    model.enable_input_require_grads()
    policy = peft.utils.other.fsdp_auto_wrap_policy(model)
    layers = model.base_model.model.model.layers
    model = fsdp.FullyShardedDataParallel(model, auto_wrap_policy=policy, device_id=torch.device("cpu"))
    for layer in layers:
        layer.forward = lambda x, run=layer.forward, **rest: checkpoint(partial(run, **rest), x, use_reentrant=True)
    return model


def deep_with_adapters():
    return with_adapters(llama(num_hidden_layers=12))


SHARDED = [
    (llama, as_torchtitan, 128, ["--recipe=torchtitan"]),
    (llama, under_fsdp1, 8, ["--recipe=trainer"]),
    (llama, under_fsdp1, 128, ["--recipe=trainer"]),
    (deep_with_adapters, checkpointed_around_fsdp1, 256, ["--recipe=trainer"]),
]


def sharded_peak(build, shard, length, _):
    model = shard(build().train())
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    return steady_peak(step_of(model, length, torch.optim.SGD(trained, momentum=0.9, foreach=True)), 6)


def test_sharding_as_frameworks_do_it(command, tmp_path):
    predicted = []
    for build, _, length, options in SHARDED:
        model = build()
        (tmp_path / "plan.json").write_text(json.dumps(plan(*layers_of(model) * (build is deep_with_adapters))))
        options = [*options, "--shard=zero3", "--ranks=2", f"--dim=sequence={length}", "--plan", tmp_path / "plan.json"]
        predicted.append(
            command("analyze", captured(model, tmp_path), *options, optimizer="sgd-momentum")["peak_bytes"]
        )
    for measured in on_ranks(2, tmp_path, sharded_peak, SHARDED):
        assert predicted == pytest.approx(measured, rel=0.03)
