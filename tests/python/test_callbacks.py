"""One line in a real framework records the step, plans, applies the plan and checks it."""

import json
import os
import tempfile
import warnings
from unittest.mock import patch

import pytest
import tidemark
import torch
import transformers
from torch.nn import functional as F

import models
from oracle import assert_same

peft = pytest.importorskip("peft")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:torch", "ignore::FutureWarning")


@pytest.fixture(autouse=True)
def with_the_command(program, monkeypatch):
    monkeypatch.setenv("TIDEMARK", program)


def assert_planned(planner, command):
    outcome = planner.outcome
    plain = command("analyze", outcome.project, "--plan=none", optimizer=None)["peak_bytes"]
    assert outcome.measured_bytes < 0.8 * plain
    assert command("analyze", outcome.project, optimizer=None)["peak_bytes"] == outcome.predicted_bytes


def full():
    return models.llama()[0].lm


def lora(model=None):
    config = peft.LoraConfig(r=4, target_modules="all-linear", lora_dropout=0.1, task_type="CAUSAL_LM")
    return peft.get_peft_model(model or full(), config)


def qlora():
    pytest.importorskip("bitsandbytes")
    with tempfile.TemporaryDirectory() as folder:
        full().save_pretrained(folder)
        packing = transformers.BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type="nf4")
        model = transformers.LlamaForCausalLM.from_pretrained(folder, quantization_config=packing, device_map="cpu")
    return lora(peft.prepare_model_for_kbit_training(model, gradient_checkpointing_kwargs={"use_reentrant": False}))


class Preferring(transformers.Trainer):
    """Direct preference optimisation: the reference is the model without its adapter, and metrics are gathered."""

    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.margins = []

    def compute_loss(self, model, inputs, **_):
        def margin():
            ids = inputs["input_ids"]
            scores = model(input_ids=ids).logits[:, :-1].log_softmax(-1).gather(2, ids[:, 1:, None]).sum((1, 2))
            chosen, rejected = scores.chunk(2)
            return chosen - rejected

        with torch.no_grad(), model.disable_adapter():
            reference = margin()
        gain = margin() - reference
        self.margins.append(gain.mean().item())
        return -F.logsigmoid(0.1 * gain).mean()


@pytest.mark.parametrize(
    ("build", "kind", "options"),
    [
        (full, transformers.Trainer, {"bf16": True, "gradient_accumulation_steps": 2}),
        (lora, transformers.Trainer, {"gradient_checkpointing": True}),
        (qlora, transformers.Trainer, {}),
        (lora, Preferring, {}),
    ],
    ids=["mixed precision", "lora", "qlora", "dpo"],
)
def test_trainer(build, kind, options, command, tmp_path):
    def trained(*callbacks):
        settings = {"max_steps": 2, "per_device_train_batch_size": 4, "use_cpu": True, "save_strategy": "no"}
        arguments = transformers.TrainingArguments(tmp_path, report_to=[], disable_tqdm=True, **settings, **options)
        data = [{"input_ids": x, "labels": x} for x in models.tokens(16, 128)[0]]
        trainer = kind(build(), arguments, train_dataset=data, callbacks=list(callbacks))
        trainer.train()
        learnt = {name: weight for name, weight in trainer.model.named_parameters() if weight.requires_grad}
        return learnt | {"margins": torch.tensor(getattr(trainer, "margins", []))}

    callback = tidemark.TrainerCallback("70%", folder=tmp_path)
    assert_same(trained(callback), trained())
    assert_planned(callback, command)


@pytest.mark.parametrize("manual", [False, True])
def test_lightning(manual, command, tmp_path):
    lightning = pytest.importorskip("lightning")

    class Task(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            net, (self.x,) = models.mlp()
            self.encoder, self.decoder, self.automatic_optimization = net[:2], net[2:], not manual

        def training_step(self, batch, batch_idx):
            loss = self.decoder(self.encoder(batch)).square().mean()
            self.log("loss", loss, on_epoch=True)
            if manual:
                self.optimizers().zero_grad()
                self.manual_backward(loss)
                self.optimizers().step()
            return loss

        def configure_optimizers(self):
            return torch.optim.AdamW(self.parameters())

    def fitted(*callbacks):
        task = Task()
        quiet = dict.fromkeys(("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"), False)
        trainer = lightning.Trainer(accelerator="cpu", max_steps=2, callbacks=list(callbacks), **quiet)
        trainer.fit(task, iter([task.x, task.x]))
        return task.state_dict() | trainer.callback_metrics

    callback = tidemark.LightningCallback("70%", folder=tmp_path)
    assert_same(fitted(callback), fitted())
    assert_planned(callback, command)


def test_a_plain_loop_under_accelerate_with_growing_batches(command, tmp_path, capsys):
    accelerate = pytest.importorskip("accelerate")

    def trained(wrap):
        accelerate.state.AcceleratorState._reset_state(True)
        accelerator, model = accelerate.Accelerator(mixed_precision="bf16", cpu=True), full()
        model, optimizer = accelerator.prepare(model, torch.optim.AdamW(model.parameters()))

        def step(model, ids):
            accelerator.backward(model(input_ids=ids, labels=ids).loss)
            optimizer.step()
            optimizer.zero_grad()

        step = wrap(step)
        for length in (96, 64, 128):
            step(model, models.tokens(4, length)[0])
        accelerate.state.AcceleratorState._reset_state(True)
        return model.state_dict(), step

    got, step = trained(lambda step: tidemark.PlannedStep(step, "6MiB", folder=tmp_path))
    assert_same(got, trained(lambda step: step)[0])
    said = capsys.readouterr().err
    assert (said.count("predicted peak"), said.count("the first step peaked")) == (2, 1)
    assert step.outcome.predicted_bytes <= 6 * 2**20


def planned_for(planner):
    return dict(json.loads((planner.outcome.project.parent / "plan.json").read_text())["setup"])["compile"]


@pytest.mark.parametrize("mode", ["model", "layers"])
def test_a_compiled_trainer(mode, tmp_path):
    def trained(*callbacks):
        torch.compiler.reset()
        model, backend = full(), "aot_eager"
        del model.model.layers[2:]
        settings = {"max_steps": 2, "per_device_train_batch_size": 4, "use_cpu": True, "save_strategy": "no"}
        settings |= {"torch_compile_backend": backend} if mode == "model" else {}
        for layer in model.model.layers if mode == "layers" else ():
            layer.compile(backend=backend)
        arguments = transformers.TrainingArguments(tmp_path, report_to=[], optim="sgd", learning_rate=1, **settings)
        data = [{"input_ids": x, "labels": x} for x in models.tokens(16, 128)[0]]
        transformers.Trainer(model, arguments, train_dataset=data, callbacks=list(callbacks)).train()
        return dict(model.named_parameters())

    callback = tidemark.TrainerCallback("85%", folder=tmp_path)
    with patch.dict(os.environ), warnings.catch_warnings():  # The Trainer passes the back end on in a variable.
        warnings.simplefilter("ignore", tidemark.PlanWarning)  # The prediction is for inductor.
        torch.testing.assert_close(trained(callback), trained())
    assert planned_for(callback) == mode


def test_a_compiled_lightning_module(tmp_path):
    lightning = pytest.importorskip("lightning")

    class Task(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.net, (self.x,) = models.mlp()

        def training_step(self, batch, batch_idx):
            return self.net(batch).square().mean()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.1)

    def fitted(*callbacks):
        torch.compiler.reset()
        task = Task()
        quiet = dict.fromkeys(("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"), False)
        trainer = lightning.Trainer(accelerator="cpu", max_steps=2, callbacks=list(callbacks), **quiet)
        trainer.fit(torch.compile(task, backend="aot_eager"), iter([task.x, task.x]))
        return task.state_dict()

    callback = tidemark.LightningCallback("85%", folder=tmp_path)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", tidemark.PlanWarning)  # The prediction is for inductor.
        torch.testing.assert_close(fitted(callback), fitted())
    assert planned_for(callback) == "model"


def test_nothing_fits(tmp_path):
    model, args = models.mlp()
    step = tidemark.PlannedStep(lambda model, x: model(x).sum().backward(), "1KiB", folder=tmp_path)
    with pytest.raises(tidemark.PlanError, match="lowest peak"):
        step(model, *args)
