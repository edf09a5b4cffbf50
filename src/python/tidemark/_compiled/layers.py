"""The modules that `--compile layers` compiles one by one."""

from collections import Counter
from collections.abc import Iterator, Sequence

from torch import nn

from .._errors import PlanError


def uncompiled(module: nn.Module) -> nn.Module:
    """The module inside torch.compile's wrapper."""
    inner = module._modules.get("_orig_mod")
    return module if inner is None else uncompiled(inner)


def modules_by_path(module: nn.Module, path: str = "") -> Iterator[tuple[str, nn.Module]]:
    """As plans name them, so without torch.compile's wrappers. A shared one comes under each of its paths."""
    module = uncompiled(module)
    yield path, module
    for name, child in module._modules.items():
        if child is not None:
            yield from modules_by_path(child, f"{path}.{name}" if path else name)


def layers_of(model: nn.Module, paths: Sequence[str] = ()) -> list[nn.Module]:
    """Those that a plan lists. Otherwise the outermost modules with parts and with a sibling of their class."""
    if not paths:
        return list(dict.fromkeys(_repeated(model)))
    modules = dict(modules_by_path(model))
    if missing := [path for path in paths if path not in modules]:
        raise PlanError(f"{type(model).__name__} has no module `{missing[0]}`")
    return list(dict.fromkeys(modules[path] for path in paths))


def _repeated(module: nn.Module) -> Iterator[nn.Module]:
    composites = [child for child in map(uncompiled, module.children()) if child._modules]
    kinds = Counter(map(_kind, composites))
    for child in composites:
        within = list(_repeated(child))
        is_row = type(child).forward is nn.Module.forward or (isinstance(child, nn.Sequential) and within)
        yield from [child] if kinds[_kind(child)] > 1 and not is_row else within


def _kind(module: nn.Module) -> str:
    """A plan derives a class of the same name from the module's, and FSDP one with a prefix."""
    return type(module).__name__.removeprefix("FSDP")
