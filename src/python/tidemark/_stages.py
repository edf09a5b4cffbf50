"""One stage's part of a plan for a pipeline."""

from dataclasses import replace

from torch import nn

from ._errors import PlanError
from ._plan import Plan


def for_stage(plan: Plan, model: nn.Module, stage: int) -> Plan:
    stages = plan.model.get("stages")
    if not isinstance(stages, list) or not all(map(_is_list_of_paths, stages)):
        raise PlanError(f"{plan.name} names no stages: make it with `tidemark plan --pipeline-parallel N`")
    if not 0 <= stage < len(stages):
        raise PlanError(f"{plan.name} is for {len(stages)} stages, counted from 0, so there is no stage {stage}")

    def is_own(path: str) -> bool:
        return any(f"{path}.".startswith(f"{module}.") for module in stages[stage])

    present = {name for name, _ in model.named_modules(remove_duplicate=False)}
    if missing := [module for module in stages[stage] if module not in present]:
        raise PlanError(
            f"{plan.name}: stage {stage} has `{missing[0]}`, and this {type(model).__name__} does not. Split the model "
            "as the plan does, and keep each layer's name, as an nn.ModuleDict can"
        )
    return replace(
        plan,
        regions=tuple(region for region in plan.regions if is_own(region.members[0].module)),
        drop=tuple(kernel for kernel in plan.drop if is_own(kernel.within.module)),
        layers=tuple(filter(is_own, plan.layers)),
        loss_chunks=plan.loss_chunks if stage + 1 == len(stages) else 0,
        model={"type": plan.model.get("type")},
    )


def _is_list_of_paths(item: object) -> bool:
    return isinstance(item, list) and all(isinstance(path, str) for path in item)
