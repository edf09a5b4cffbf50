"""A callback for transformers' Trainer, and so for TRL's."""

import sys
from functools import partial
from types import FrameType
from typing import Any

import transformers
from torch import nn

from ._autoplan import Autoplan
from ._errors import PlanError
from ._state import State


class TrainerCallback(Autoplan, transformers.TrainerCallback):
    """Records the Trainer's step at its first batch, plans for the card or a budget, and applies the plan."""

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        trainer = self._trainer = _trainer_with(state)
        if trainer.is_deepspeed_enabled:
            raise PlanError("DeepSpeed runs the step itself; capture the model, and plan with --shard")
        original = trainer.training_step  # Ours, if an earlier run ended in an error.
        trainer.training_step = _Wrapper(
            self._training_step, original.args[0] if type(original) is _Wrapper else original
        )

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self.after_step()

    def on_train_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self.stop_measuring()
        self._trainer.training_step = self._trainer.training_step.args[0]

    def _training_step(self, original: Any, model: nn.Module, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        trainer = self._trainer
        inputs = trainer._prepare_input(inputs)
        if self.has_planned_for(inputs):
            return original(model, inputs, *args, **kwargs)
        items = (*args, kwargs.get("num_items_in_batch"))[0]
        # Subclasses count tokens and gather metrics as they compute the loss.
        fields = dict(vars(trainer))
        before = State(
            [value for name, value in fields.items() if isinstance(value, dict | list) and "dataset" not in name]
        )
        try:
            step = partial(_step, trainer, getattr(trainer.optimizer, "optimizer", trainer.optimizer), items)
            self.before_step(trainer.model, step, (inputs,), {}, trainer.args.gradient_accumulation_steps, model)
        finally:
            before.restore()
            vars(trainer).clear()
            vars(trainer).update(fields)
        try:
            return original(model, inputs, *args, **kwargs)
        except BaseException:
            self.stop_measuring()
            raise


class _Wrapper(partial):  # type: ignore[type-arg]
    pass


def _step(trainer: Any, optimizer: Any, items: Any, model: nn.Module, inputs: Any) -> None:
    with trainer.compute_loss_context_manager():
        loss = trainer.compute_loss(model, dict(inputs), num_items_in_batch=items)
    loss.backward()
    optimizer.step()
    model.zero_grad()


def _trainer_with(state: Any) -> Any:
    """A callback is told the Trainer's state, but not the Trainer."""
    frame: FrameType | None = sys._getframe()
    while frame:
        found = frame.f_locals.get("self")
        if isinstance(found, transformers.Trainer) and found.state is state:
            return found
        frame = frame.f_back
    raise PlanError("TrainerCallback must be called by a transformers.Trainer")
