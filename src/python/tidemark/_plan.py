"""Reads the plan file, which docs/plan-file.md specifies."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ._errors import PlanError

PlanSource = str | os.PathLike[str] | Mapping[str, Any]

COMPILE_MODES = ("none", "layers", "model")

_MAX_FILE_BYTES = 64 << 20
_KINDS = {dict: "an object", list: "a list", str: "text", int: "a whole number from 0"}


@dataclass(frozen=True)
class CallRef:
    module: str
    call: int | None = None

    def covers(self, call: int) -> bool:
        return self.call is None or self.call == call

    def __str__(self) -> str:
        name = f"`{self.module}`" if self.module else "the model"
        return f"call {self.call} of {name}" if self.call else name


@dataclass(frozen=True)
class KernelRef:
    within: CallRef
    op: str
    index: int

    def __str__(self) -> str:
        return f"{self.op} {self.index} in {self.within}"


@dataclass(frozen=True, eq=False)
class Region:
    members: tuple[CallRef, ...]
    keep: tuple[KernelRef, ...]

    def __str__(self) -> str:
        first, last = self.members[0], self.members[-1]
        return str(first) if len(self.members) == 1 else f"the span from {first} to {last}"


@dataclass(eq=False)
class Plan:
    name: str
    regions: tuple[Region, ...]
    drop: tuple[KernelRef, ...]
    offload: dict[KernelRef, CallRef]  # With the call beside which it is copied.
    loss_chunks: int
    model: Mapping[str, Any]
    setup: dict[str, str]
    predicted: Mapping[str, Any]
    compile: str = "none"
    layers: tuple[str, ...] = ()  # The modules that are compiled one by one.


def read_plan(source: PlanSource) -> Plan:
    name = "the plan" if isinstance(source, Mapping) else os.fspath(source)
    try:
        return _parse(name, dict(source) if isinstance(source, Mapping) else _load(Path(source)))
    except json.JSONDecodeError as error:
        raise PlanError(f"{name}: not valid JSON: {error}") from None
    except OSError as error:
        raise PlanError(f"{name}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise PlanError(f"{name}: {error}") from None


def _load(file: Path) -> Any:
    if file.stat().st_size > _MAX_FILE_BYTES:
        raise ValueError(f"a plan file may have {_MAX_FILE_BYTES >> 20} MiB at most")
    return json.loads(file.read_bytes())


def _parse(name: str, root: Any) -> Plan:
    if not isinstance(root, dict) or root.get("format") != "tidemark-plan":
        raise ValueError('not a Tidemark plan: it lacks "format": "tidemark-plan"')
    if root.get("version") not in (1, 2, 3):
        raise ValueError(f"plan version {root.get('version')} is not supported; this package reads up to version 3")
    if "offload" in root and root["version"] < 2:
        raise ValueError('`offload` needs "version": 2')
    _expect_fields(root, "format version model recompute drop offload loss_chunks layers description setup predicted")
    setup = _get(root, "setup", list, [])
    if not all(isinstance(pair, list) and len(pair) == 2 for pair in setup):
        raise ValueError("`setup` must be a list of [option, value] pairs")
    options = {str(option): str(value) for option, value in setup}
    mode = options.get("compile", "none")
    if mode not in COMPILE_MODES:
        raise ValueError(f"`compile` is one of {', '.join(COMPILE_MODES)}, not `{mode:.60}`")
    if (mode != "none") != (root["version"] == 3):
        raise ValueError('"version": 3 goes with ["compile", "model"] or ["compile", "layers"] in `setup`')
    if root.get("offload") and mode != "none":
        raise ValueError("a plan for torch.compile cannot have `offload`")
    layers = _get(root, "layers", list, [])
    if layers and (mode != "layers" or not all(isinstance(path, str) for path in layers)):
        raise ValueError('`layers` is a list of module paths, and goes with ["compile", "layers"] in `setup`')
    if root.get("loss_chunks") == 0:
        raise ValueError("`loss_chunks` must be at least 1")
    return Plan(
        name=name,
        regions=tuple(map(_region, _get(root, "recompute", list, []))),
        drop=tuple(map(_kernel, _get(root, "drop", list, []))),
        offload=dict(map(_offloaded, _get(root, "offload", list, []))),
        loss_chunks=_get(root, "loss_chunks", int, 0),
        model=_get(root, "model", dict, {}),
        setup=options,
        predicted=_get(root, "predicted", dict, {}),
        compile=mode,
        layers=tuple(layers),
    )


def _expect_fields(item: Any, fields: str) -> None:
    if not isinstance(item, dict):
        raise ValueError(f"expected an object, found {item!r:.60}")
    known = fields.split()
    for key in item:
        if key not in known:
            raise ValueError(f"unknown field `{key}`; here a plan may have {', '.join(known)}")


def _get(item: dict[str, Any], key: str, kind: type, default: Any = ...) -> Any:
    value = item.get(key)
    if value is None:
        if default is ...:
            raise ValueError(f"`{key}` is missing in {item!r:.80}")
        return default
    if type(value) is not kind or (isinstance(value, int) and value < 0):
        raise ValueError(f"`{key}` must be {_KINDS[kind]}, not {value!r:.60}")
    return value


def _call(item: dict[str, Any], default: int | None = None) -> CallRef:
    return CallRef(_get(item, "module", str), _get(item, "call", int, default))


def _kernel(item: Any) -> KernelRef:
    _expect_fields(item, "module call op index")
    return KernelRef(_call(item), _get(item, "op", str).strip().lower(), _get(item, "index", int, 0))


def _offloaded(item: Any) -> tuple[KernelRef, CallRef]:
    _expect_fields(item, "module call op index during")
    during = _get(item, "during", dict)
    _expect_fields(during, "module call")
    return _kernel({key: value for key, value in item.items() if key != "during"}), _call(during)


def _region(item: Any) -> Region:
    is_span = isinstance(item, dict) and "span" in item
    _expect_fields(item, "span keep" if is_span else "module call keep")
    keep = tuple(map(_kernel, _get(item, "keep", list, [])))
    if not is_span:
        return Region((_call(item),), keep)
    span = _get(item, "span", list)
    for member in span:
        _expect_fields(member, "module call")
    members = tuple(_call(member, 0) for member in span)
    if not members or len(set(members)) < len(members):
        raise ValueError("a span must name one or more different calls")
    return Region(members, keep)
