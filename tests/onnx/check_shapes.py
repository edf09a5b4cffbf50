"""Holds Tidemark's ONNX shape rules to ONNX's own test cases and to onnxruntime.

    python tests/onnx/check_shapes.py build/bin/tidemark [--only REGEX] [--cases FOLDER...]
    python tests/onnx/check_shapes.py build/bin/tidemark --runtime MODEL.onnx... [--size N]

The test cases are the `onnx` package's, or those in other folders, such as /usr/share/libonnx-testdata/data/node. Each
runs twice, without its declared shapes: as a training step, to compare the outputs' shapes and types, and with every
input constant, to compare whatever values are folded. With --runtime, the shape of every tensor of a model is compared
with what onnxruntime computes.
"""

import argparse
import collections
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

# The training operators, strings and classical models are outside what a profiler of networks needs.
# Scan had another form before opset 9.
OUT_OF_SCOPE = re.compile(
    "scan_sum|_string|strnorm|regex|tfidf|image_decoder|ai_onnx_ml|adagrad|adam|momentum|gradient", re.IGNORECASE
)
FLOAT_SETTINGS = {"Resize", "Upsample", "Range", "OneHot"}
PROBED = 24


def analyze(tidemark, model, *options):
    """The command's answer, or its message."""
    # Some cases only move data about, and a step must do some work.
    model.graph.input.append(helper.make_tensor_value_info("busy", TensorProto.FLOAT, [2]))
    model.graph.node.append(helper.make_node("Sigmoid", ["busy"], ["busier"]))
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
        Path(file.name).write_bytes(model.SerializeToString())
        command = [tidemark, "analyze", file.name, "--tensors", "--json", *options]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    return json.loads(done.stdout) if done.returncode == 0 else f"exit {done.returncode}: {done.stderr.strip()}"


def load_values(folder, kind, infos):
    values = []
    for index, info in enumerate(infos):
        field = info.type.WhichOneof("value")
        message = {"sequence_type": onnx.SequenceProto, "optional_type": onnx.OptionalProto}.get(field, TensorProto)
        values.append(message.FromString((folder / f"{kind}_{index}.pb").read_bytes()))
        if info.type.tensor_type.elem_type == TensorProto.BFLOAT16:  # ONNX 1.12 stores such data as uint16.
            values[-1].data_type = TensorProto.BFLOAT16
    return values


def feed(name, value, graph, constant):
    """Nodes that make `name` from an input or an initializer. Floats meet a weight, so that backward runs."""
    if isinstance(value, onnx.OptionalProto):
        held = [getattr(value, field) for field in ("tensor_value", "sequence_value") if value.HasField(field)]
        return feed(name, held[0], graph, constant) if held else [helper.make_node("Optional", [], [name])]
    if isinstance(value, onnx.SequenceProto):
        parts = {f"{name}.{index}": item for index, item in enumerate(value.tensor_values)}
        nodes = [node for part, item in parts.items() for node in feed(part, item, graph, constant)]
        return [*nodes, helper.make_node("SequenceConstruct", list(parts), [name])]
    setting = value.data_type in (TensorProto.INT64, TensorProto.INT32, TensorProto.BOOL) or not value.dims
    if constant or (len(value.dims) <= 1 and (setting or any(node.op_type in FLOAT_SETTINGS for node in graph.node))):
        return [helper.make_node("Constant", [], [name], value=value)]
    trains = value.data_type == TensorProto.FLOAT and len(value.dims) > 0
    graph.input.append(helper.make_tensor_value_info(f"{name}.weight" if trains else name, value.data_type, value.dims))
    return [helper.make_node("Identity", [f"{name}.weight"], [name])] if trains else []


def prepared(case, constant):
    """The model with nothing declared but its inputs, and the tensors that it should give, by name."""
    model = onnx.load(case / "model.onnx")
    graph, data = model.graph, case / "test_data_set_0"
    model.producer_name = "pytorch"  # Whose Constant nodes are never weights.
    stored = {tensor.name for tensor in graph.initializer}
    inputs = [info for info in graph.input if info.name not in stored]
    given = dict(zip((info.name for info in inputs), load_values(data, "input", inputs), strict=True))
    wanted = dict(zip((info.name for info in graph.output), load_values(data, "output", graph.output), strict=True))
    del graph.input[:], graph.value_info[:]
    for info in graph.output:
        info.ClearField("type")
    graph.node.extend([node for name, value in given.items() for node in feed(name, value, graph, constant)])
    for name, value in list(wanted.items()):
        for index, item in enumerate(value.tensor_values if isinstance(value, onnx.SequenceProto) else []):
            graph.node.append(helper.make_node("Constant", [], [f"{name}?{index}"], value_int=index))
            graph.node.append(helper.make_node("SequenceAt", [name, f"{name}?{index}"], [f"{name}[{index}]"]))
            wanted[f"{name}[{index}]"] = item
    return model, {name: value for name, value in wanted.items() if isinstance(value, TensorProto)}


def check_shapes(tidemark, case):
    model, wanted = prepared(case, constant=False)
    answer = analyze(tidemark, model)
    if isinstance(answer, str):
        return ("asks for a size" if "--dim" in answer else "refused"), answer
    bounded = any("upper bound" in sentence for sentence in answer["assumptions"])
    for name, tensor in wanted.items():
        got = answer["tensors"][name]
        dtype = re.sub(r"(float[48])_.*", r"\1", helper.tensor_dtype_to_np_dtype(tensor.data_type).name)
        within = bounded and len(got["shape"]) == len(tensor.dims) and np.all(np.array(got["shape"]) >= tensor.dims)
        if (got["shape"] != list(tensor.dims) and not within) or got["dtype"] != dtype:
            return "wrong", f"{name} is {got}, not {dtype} {list(tensor.dims)}"
    if answer["unmodelled_ops"]:
        return "right, with an unmodelled operator", answer["unmodelled_ops"]
    return ("bounded" if bounded else "right"), None


def check_values(tidemark, case):
    """Makes sizes of the first output's elements, which is the only way that folded values show."""
    model, wanted = prepared(case, constant=True)
    name, tensor = next(iter(wanted.items()), (None, None))
    if tensor is None or tensor.data_type not in (
        TensorProto.FLOAT,
        TensorProto.INT64,
        TensorProto.INT32,
        TensorProto.BOOL,
    ):
        return "not folded", None
    expected = numpy_helper.to_array(tensor).astype(np.float64).ravel()[:PROBED] * 16 + 2**20
    places = [index for index, value in enumerate(expected) if 0 <= value < 2**30]
    node = helper.make_node
    model.graph.node.extend([
        node("Constant", [], ["p.all"], value_ints=[-1]), node("Constant", [], ["p.scale"], value_float=16.0),
        node("Constant", [], ["p.shift"], value_float=2.0**20), node("Reshape", [name, "p.all"], ["p.flat"]),
        node("Cast", ["p.flat"], ["p.real"], to=TensorProto.DOUBLE), node("Mul", ["p.real", "p.scale"], ["p.scaled"]),
        node("Add", ["p.scaled", "p.shift"], ["p.sizes"]),
    ])  # fmt: skip
    for index in places:
        model.graph.node.append(node("Constant", [], [f"p.at{index}"], value_ints=[index]))
        model.graph.node.append(node("Gather", ["p.sizes", f"p.at{index}"], [f"p.size{index}"]))
        model.graph.node.append(node("ConstantOfShape", [f"p.size{index}"], [f"p.{index}"]))
    answer = analyze(tidemark, model)
    if isinstance(answer, str) or not places:
        return ("not folded", None) if not places or "--dim" in answer else ("refused", answer)
    for index in places:
        if abs((got := answer["tensors"][f"p.{index}"]["shape"][0]) - expected[index]) > 1.5:
            return ("wrong", f"element {index} is {(got - 2**20) / 16}, not {(expected[index] - 2**20) / 16}")
    return "right", None


def check_runtime(tidemark, path, size):
    model = onnx.load(path)
    names = [name for node in model.graph.node for name in node.output if name]
    probe = onnx.ModelProto.FromString(model.SerializeToString())
    del probe.graph.output[:], model.graph.value_info[:]
    probe.graph.output.extend(helper.make_empty_tensor_value_info(name) for name in names)
    session = onnxruntime.InferenceSession(probe.SerializeToString())
    types = {info.name: helper.tensor_dtype_to_np_dtype(info.type.tensor_type.elem_type) for info in model.graph.input}
    inputs = {info.name: [dim if isinstance(dim, int) else size for dim in info.shape] for info in session.get_inputs()}
    results = session.run(names, {name: np.ones(shape, types[name]) for name, shape in inputs.items()})
    options = [f"--input={name}={'x'.join(map(str, shape))}" for name, shape in inputs.items() if shape]
    answer = analyze(tidemark, model, *options)
    if isinstance(answer, str):
        return "refused", answer
    for name, value in zip(names, results, strict=True):
        if isinstance(value, np.ndarray) and answer["tensors"][name]["shape"] != list(value.shape):
            return "wrong", f"{name} is {answer['tensors'][name]}, not {value.shape}"
    return (
        ("right, with an unmodelled operator", answer["unmodelled_ops"])
        if answer["unmodelled_ops"]
        else ("right", None)
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tidemark")
    parser.add_argument("--only", default="")
    parser.add_argument(
        "--cases", nargs="+", type=Path, default=[Path(onnx.__file__).parent / "backend/test/data/node"]
    )
    parser.add_argument("--runtime", nargs="+", type=Path)
    parser.add_argument("--size", type=int, default=3, help="for each symbolic size, with --runtime")
    options = parser.parse_args()
    if options.runtime:
        runs = [
            ("onnxruntime", path, lambda tool, path: check_runtime(tool, path, options.size))
            for path in options.runtime
        ]
    else:
        cases = sorted(case for folder in options.cases for case in folder.glob("test_*"))
        cases = [case for case in cases if re.search(options.only, case.name) and not OUT_OF_SCOPE.search(case.name)]
        runs = [
            (what, case, check)
            for what, check in (("shapes", check_shapes), ("values", check_values))
            for case in cases
        ]
    counts = collections.Counter()
    for what, case, check in runs:
        verdict, detail = check(options.tidemark, case)
        counts[what, verdict] += 1
        if detail:
            print(f"{case.name}: {what} {verdict}: {detail}")
    for (what, verdict), count in sorted(counts.items()):
        print(f"{count:5} {what} {verdict}")
    return int(any(verdict in ("wrong", "refused") for _, verdict in counts))


if __name__ == "__main__":
    sys.exit(main())
