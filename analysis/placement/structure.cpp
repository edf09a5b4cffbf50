#include "analysis/placement/structure.h"

#include <algorithm>

namespace tidemark {
namespace {

/// Two products with nothing between them are one matrix of low rank, as in LoRA.
bool isLowRank(const Graph& graph, const AxisFollower& axes, const Reach& reach) {
    return std::ranges::all_of(reach.axes, [&](const Axis& axis) {
        const OpId maker = graph.tensors[axis.tensor].producer;
        return axes.isWeight(axis.tensor) || !maker || axes.dataOfLinear(maker) >= 0 || axes.onlyReshapes(maker) ||
               graph.ops[maker].type == "to";
    });
}

/// Attention may have a norm over all its heads, whose sums are too small to count.
bool isBlock(const Graph& graph, const AxisFollower& axes, const Reach& reach) {
    if (reach.columns.empty() || reach.rows.empty() || reach.external) return false;
    return !reach.attentions.empty() || (!reach.mixed && !isLowRank(graph, axes, reach));
}

std::vector<Reach> findBlocks(const Graph& graph, AxisFollower& axes) {
    std::vector<Reach> found;
    Table<TensorId, char> tried(graph.tensors.size(), 0);
    for (const OpId id : graph.ops.ids()) {
        const int data = axes.dataOfLinear(id);
        if (data < 0) continue;
        const TensorId input = graph.ops[id].inputs[data];
        if (tried[input] != 0) continue;
        Reach reach = axes.follow({input, static_cast<int>(graph.tensors[input].shape.size()) - 1});
        for (const Axis& axis : reach.axes) {
            if (axis.outer == 1 && axis.dim + 1 == std::ssize(graph.tensors[axis.tensor].shape)) tried[axis.tensor] = 1;
        }
        if (isBlock(graph, axes, reach)) found.push_back(std::move(reach));
    }
    // Where a layer could end one block and begin another, attention has it, and then the wider one.
    std::ranges::stable_sort(found, std::greater(), [&](const Reach& reach) {
        return std::pair(!reach.attentions.empty(), axes.extentOf(reach.axes.front()));
    });
    std::vector<Reach> blocks;
    Table<TensorId, char> taken(graph.tensors.size(), 0);
    for (Reach& reach : found) {
        if (std::ranges::any_of(reach.axes, [&](const Axis& axis) { return taken[axis.tensor] != 0; })) continue;
        for (const Axis& axis : reach.axes) taken[axis.tensor] = 1;
        blocks.push_back(std::move(reach));
    }
    return blocks;
}

}  // namespace

Structure::Structure(const Graph& graph)
    : axes(graph), blocks(findBlocks(graph, axes)), mixtures(findMixtures(graph, axes)) {
    const auto addQueries = [&](TensorId result) {
        queries.push_back({result, static_cast<int>(graph.tensors[result].shape.size()) - 2});
    };
    for (const OpId id : graph.ops.ids()) {
        const Op& op = graph.ops[id];
        const auto hasHeads = [&](TensorId tensor) { return graph.tensors[tensor].shape.size() >= 3; };
        if (op.type != "scaled_dot_product_attention" || op.inputs.size() < 3 || op.outputs.size() != 1) continue;
        if (!std::all_of(op.inputs.begin(), op.inputs.begin() + 3, hasHeads) || !hasHeads(op.outputs[0])) continue;
        fusedAttentions.push_back(id);
        addQueries(op.outputs[0]);
    }
    for (const Reach& block : blocks) {
        if (!block.attentions.empty() && !std::ranges::binary_search(fusedAttentions, block.attentions.front()))
            addQueries(graph.ops[block.attentions.front()].outputs[0]);
    }
}

std::string labelOfAxis(const Graph& graph, const Axis& axis) {
    const auto& formula = graph.tensors[axis.tensor].shape[axis.dim].formula;
    return formula && formula->kind == SizeExpression::Kind::Symbol ? graph.symbols[formula->symbol].label : "";
}

}  // namespace tidemark
