"""Makes large models for bench_formats out of small ones.

    python repeat_graph.py model.pt2 large.pt2 --operators 100000     renamed copies of the graph, side by side
    python repeat_graph.py model.onnx large.onnx --operators 100000
    python repeat_graph.py model.onnx full.onnx --weights             zeros inside, for weights that are external

`tidemark export` turns the results into JSON and DOT.
"""

import argparse
import json
import math
import re
import zipfile
from pathlib import Path

import onnx


def repeat_pt2(source, target, operators):
    with zipfile.ZipFile(source) as archive:
        entry = next(name for name in archive.namelist() if name.endswith("models/model.json"))
        program = json.loads(archive.read(entry))
    module = program["graph_module"]
    graph = module["graph"]
    names = set(graph["tensor_values"])
    lists = [(graph, "nodes"), (graph, "inputs"), (graph, "outputs")]
    lists += [(module["signature"], "input_specs"), (module["signature"], "output_specs")]

    def marked(value):
        """With a mark before each tensor's name and each module's path."""
        if isinstance(value, list):
            return [marked(item) for item in value]
        if not isinstance(value, dict):
            return value
        if value.keys() == {"name"} and value["name"] in names:
            return {"name": "<copy>" + value["name"]}
        result = {key: marked(item) for key, item in value.items()}
        for key in {"parameter_name", "buffer_name", "tensor_constant_name"} & result.keys():
            result[key] = "<copy>" + result[key]
        if "nn_module_stack" in result:
            result["nn_module_stack"] = re.sub(r";([^,;]*),", r";<copy>\1,<copy>", result["nn_module_stack"])
        if "tensor_values" in result:
            described = result["tensor_values"].items()
            result["tensor_values"] = {"<copy>" * (name in names) + name: meta for name, meta in described}
        return result

    copies = math.ceil(operators / sum(bool(node["outputs"]) for node in graph["nodes"]))
    parts = {}
    for owner, key in [*lists, (graph, "tensor_values")]:
        text = json.dumps(marked({key: owner[key]})[key])
        inner = ", ".join(text[1:-1].replace("<copy>", f"c{copy}_") for copy in range(copies))
        parts[key], owner[key] = text[0] + inner + text[-1], f"<{key}>"
    text = re.sub(r'"<(\w+)>"', lambda match: parts[match[1]], json.dumps(program))
    with zipfile.ZipFile(target, "w") as archive:
        archive.writestr(entry, text)


def repeat_onnx(model, operators):
    original = type(model.graph)()
    original.CopyFrom(model.graph)
    lists = ("node", "initializer", "input", "output", "value_info")
    for field in lists:
        model.graph.ClearField(field)
    for copy in range(math.ceil(operators / sum(node.op_type != "Constant" for node in original.node))):
        for field in lists:
            for item in getattr(original, field):
                added = getattr(model.graph, field).add()
                added.CopyFrom(item)
                added.name = f"c{copy}_{item.name}"
                for names in (added.input, added.output) if field == "node" else ():
                    names[:] = [name and f"c{copy}_{name}" for name in names]


def fill_weights(model):
    for tensor in model.graph.initializer:
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            tensor.ClearField("external_data")
            tensor.ClearField("data_location")
            width = onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
            tensor.raw_data = bytes(math.prod(tensor.dims) * width)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source", type=Path)
    parser.add_argument("target", type=Path)
    parser.add_argument("--operators", type=int, default=1)
    parser.add_argument("--weights", action="store_true")
    options = parser.parse_args()
    if options.source.suffix == ".pt2":
        repeat_pt2(options.source, options.target, options.operators)
        return
    model = onnx.load(options.source, load_external_data=False)
    if options.operators > 1:
        repeat_onnx(model, options.operators)
    if options.weights:
        fill_weights(model)
    options.target.write_bytes(model.SerializeToString())


if __name__ == "__main__":
    main()
