"""Makes a deeper model of an exported transformer by repeating its last layer."""

import json
import re
import zipfile
from pathlib import Path


def layer_of(node: dict) -> int | None:
    found = re.search(r"layers\.(\d+)", node["metadata"].get("nn_module_stack", ""))
    return int(found[1]) if found else None


def result_of(nodes: list[dict], layer: int) -> str:
    return next(node for node in reversed(nodes) if layer_of(node) == layer)["outputs"][0]["as_tensor"]["name"]


def renamed(value: object, names: dict[str, str]) -> str:
    """The items of a list or an object as JSON, with these strings replaced."""
    return re.sub(r'"(\w+)"', lambda found: f'"{names.get(found[1], found[1])}"', json.dumps(value))[1:-1]


def deepen(source: Path, target: Path, layers: int) -> None:
    with zipfile.ZipFile(source) as archive:
        entry = next(name for name in archive.namelist() if name.endswith("models/model.json"))
        program = json.loads(archive.read(entry))
        records = {
            name: json.loads(archive.read(name)) for name in archive.namelist() if name.endswith("tidemark.json")
        }
    graph, signature = program["graph_module"]["graph"], program["graph_module"]["signature"]
    nodes = graph["nodes"]
    last = max(layer_of(node) or 0 for node in nodes)
    end = max(index for index, node in enumerate(nodes) if layer_of(node) == last) + 1
    body = [node for node in nodes if layer_of(node) == last]
    specs = [spec for spec in signature["input_specs"] if f"layers.{last}." in json.dumps(spec)]
    weights = [spec["parameter"]["arg"]["name"] for spec in specs]
    own = weights + re.findall(r'"name": "(\w+)"', json.dumps([node["outputs"] for node in body]))
    result = result_of(nodes, last)
    names = {name: f"{name}_<layer>" for name in own} | {result_of(nodes, last - 1): "<before>"}

    def copies(value: object) -> str:
        text = re.sub(rf"layers\.{last}\b", "layers.<layer>", renamed(value, names))
        return ", ".join(
            text.replace("<layer>", str(layer)).replace(
                "<before>", f"{result}_{layer - 1}" if layer > last + 1 else result
            )
            for layer in range(last + 1, layers)
        )

    tail = renamed(nodes[end:], {result: f"{result}_{layers - 1}"})
    parts = {
        "nodes": f"[{renamed(nodes[:end], {})}, {copies(body)}, {tail}]",
        "inputs": f"[{renamed(graph['inputs'], {})}, {copies([{'as_tensor': {'name': name}} for name in weights])}]",
        "input_specs": f"[{renamed(signature['input_specs'], {})}, {copies(specs)}]",
        "tensor_values": "{"
        + f"{renamed(graph['tensor_values'], {})}, {copies({name: graph['tensor_values'][name] for name in own})}"
        + "}",
    }
    for key in parts:
        (signature if key == "input_specs" else graph)[key] = f"<{key}>"
    with zipfile.ZipFile(target, "w") as archive:
        archive.writestr(entry, re.sub(r'"<(\w+)>"', lambda found: parts[found[1]], json.dumps(program)))
        for name, record in records.items():
            calls = [call for call in record["calls"] if f"layers.{last}." in call["module"]]
            record["calls"] += json.loads(f"[{copies(calls)}]")
            archive.writestr(name, json.dumps(record))
