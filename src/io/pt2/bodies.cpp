// Higher-order operators: regions with a mode of their own, branches and loops.
#include <algorithm>
#include <utility>

#include "analysis/forward/loop.h"
#include "src/io/pt2/nodes.h"

namespace tidemark {
namespace {

JsonView operandAt(JsonView node, std::size_t index) {
    return node.at("inputs").item(index).at("arg");
}

JsonView bodyAt(JsonView node, std::size_t index) {
    return operandAt(node, index).at("as_graph").at("graph");
}

std::vector<std::string> tensorNames(JsonView arguments) {
    std::vector<std::string> names;
    for (const JsonView each : arguments.items()) {
        if (each.contains("as_tensor")) names.push_back(each.at("as_tensor").at("name").string());
    }
    return names;
}

Op inModesOf(const Op& op) {
    return {.gradEnabled = op.gradEnabled, .autocast = op.autocast, .autocastType = op.autocastType};
}

Op withTensors(Op op, std::string type, std::vector<TensorId> inputs, std::vector<TensorId> outputs,
               const Graph& graph) {
    op.name = graph.tensors[outputs.at(0)].name;
    op.type = std::move(type);
    op.inputs = std::move(inputs);
    op.outputs = std::move(outputs);
    return op;
}

void requireOperands(const Op& op, std::size_t given, std::size_t needed) {
    if (given < needed) refuse("{} has fewer operands than its body has inputs", op.type);
}

}  // namespace

std::vector<TensorId> ExportNodes::operandsFrom(ExportScope& scope, JsonView node, std::size_t first, std::size_t end) {
    std::vector<TensorId> operands;
    const std::vector<JsonView> inputs = node.at("inputs").items();
    for (std::size_t index = first; index < std::min(end, inputs.size()); ++index) {
        std::ranges::copy_if(values_.tensorsIn(scope, inputs[index].at("arg")), std::back_inserter(operands),
                             [](TensorId id) { return bool(id); });
    }
    return operands;
}

void ExportNodes::addBody(ExportScope& inner, JsonView graph, const Op& outer) {
    for (const auto& item : graph.at("tensor_values").members()) values_.describeTensor(inner, item.key, item.value);
    values_.describeSizes(inner, graph.at("sym_int_values"));
    for (const JsonView each : graph.at("nodes").items()) add(inner, each, inModesOf(outer));
}

bool ExportNodes::addRegion(ExportScope& scope, JsonView node, const Op& op) {
    Op modes = inModesOf(op);
    std::size_t bodyIndex = 0;
    if (op.type == "higher_order::wrap_with_set_grad_enabled") {
        modes.gradEnabled = operandAt(node, 0).at("as_bool").flag();
        bodyIndex = 1;
    } else if (op.type == "higher_order::wrap_with_autocast") {
        modes.autocast = operandAt(node, 2).at("as_bool").flag();
        if (operandAt(node, 1).contains("as_scalar_type"))
            modes.autocastType = ExportValues::dtype(operandAt(node, 1).at("as_scalar_type"));
        bodyIndex = 4;
    } else if (op.type != "higher_order::wrap" && op.type != "higher_order::tag_activation_checkpoint") {
        return false;
    }
    const JsonView graph = bodyAt(node, bodyIndex);
    const auto operands = operandsFrom(scope, node, bodyIndex + 1, SIZE_MAX);
    const auto inputs = tensorNames(graph.at("inputs"));
    requireOperands(op, operands.size(), inputs.size());
    ExportScope inner;
    for (std::size_t i = 0; i < inputs.size(); ++i) inner.tensors[inputs[i]] = operands[i];
    // The body makes the node's outputs itself, unless it passes a tensor through or returns one twice.
    std::vector<Op> aliases;
    const auto outputs = tensorNames(graph.at("outputs"));
    for (std::size_t i = 0; i < std::min(outputs.size(), op.outputs.size()); ++i) {
        const auto [entry, fresh] = inner.tensors.try_emplace(outputs[i], op.outputs[i]);
        if (!fresh) aliases.push_back(withTensors(modes, "alias", {entry->second}, {op.outputs[i]}, graph_));
    }
    addBody(inner, graph, modes);
    for (Op& alias : aliases) append(std::move(alias), node.at("metadata"));
    return true;
}

/// The body stands once in the graph, followed by an operator that says how it turns.
bool ExportNodes::addControlFlow(ExportScope& scope, JsonView node, const Op& op) {
    const auto list = [&](std::size_t index) { return operandsFrom(scope, node, index, index + 1); };
    std::vector<TensorId> carried, sequences, shared;
    std::size_t bodyIndex = 0;
    Size turns{1};
    std::string kind, obstacle;
    if (op.type == "higher_order::cond") {
        kind = "cond";
        bodyIndex = bodyAt(node, 1).at("nodes").size() >= bodyAt(node, 2).at("nodes").size() ? 1 : 2;
        shared = list(3);
        const std::string note = "Where the model branches on data, the branch with more operators is taken.";
        if (std::ranges::count(graph_.assumptions, note) == 0) graph_.assumptions.push_back(note);
    } else if (op.type == "higher_order::while_loop") {
        kind = "while_loop";
        obstacle = "its `while_loop` keeps every turn even under a checkpoint";
        bodyIndex = 1;
        carried = list(2);
        shared = list(3);
        turns = values_.unknownSize(++whileLoops_ == 1 ? "turns" : fmt::format("turns{}", whileLoops_));
    } else if (op.type == "higher_order::scan") {
        kind = "scan";
        obstacle = "PyTorch cannot run `scan` under a checkpoint";
        carried = list(1);
        sequences = list(2);
        shared = list(3);
    } else if (op.type == "higher_order::map_impl") {
        kind = "map";
        sequences = list(1);
        shared = list(2);
    } else {
        return false;
    }
    if (op.outputs.empty()) return true;

    const JsonView graph = bodyAt(node, bodyIndex);
    const JsonView metadata = node.at("metadata");
    const std::optional<JsonView> outerFlow = std::exchange(controlFlow_, controlFlow_.value_or(metadata));
    const auto inputs = tensorNames(graph.at("inputs"));
    const std::size_t changing = carried.size() + sequences.size();
    requireOperands(op, changing + shared.size(), inputs.size());
    if (inputs.size() < changing) refuse("{} has more operands than its body has inputs", op.type);
    ExportScope inner;
    std::vector<TensorId> carriedIn, rows;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
        if (i >= changing) {
            inner.tensors[inputs[i]] = shared[i - changing];
            continue;
        }
        const bool isRow = i >= carried.size();
        const TensorId input = (isRow ? rows : carriedIn).emplace_back(values_.tensor(inner, inputs[i]));
        const TensorId operand = isRow ? sequences[i - carried.size()] : carried[i];
        append(withTensors(inModesOf(op), isRow ? "select" : "alias", {operand}, {input}, graph_), metadata);
    }
    const int firstOp = graph_.ops.count();
    addBody(inner, graph, op);

    std::vector<TensorId> results;
    for (const std::string& name : tensorNames(graph.at("outputs"))) results.push_back(values_.tensor(inner, name));
    Op end = withTensors(inModesOf(op), std::string(loopEnd), results, op.outputs, graph_);
    end.arguments = {{"kind", kind},           {"body_ops", Size{graph_.ops.count() - firstOp}},
                     {"turns", turns},         {"carried", carriedIn},
                     {"sequences", sequences}, {"rows", rows},
                     {"shared", shared}};
    append(std::move(end), metadata);
    for (CallId call = graph_.ops.back().call; !obstacle.empty() && call != Graph::root;
         call = graph_.calls[call].parent)
        graph_.calls[call].cannotRecompute = obstacle;
    controlFlow_ = outerFlow;
    return true;
}

}  // namespace tidemark
