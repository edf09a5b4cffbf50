#include "analysis/placement/mixtures.h"

#include <algorithm>

namespace tidemark {
namespace {

std::int64_t leadingSizeOf(const Graph& graph, TensorId id) {
    const std::vector<Size>& shape = graph.tensors[id].shape;
    return shape.empty() ? 1 : shape.front().exported;
}

/// The source of the gather that makes the rows; or else the rows.
TensorId tokensOf(const Graph& graph, TensorId rows) {
    for (TensorId id = rows; graph.tensors[id].producer;) {
        const Op& op = graph.ops[graph.tensors[id].producer];
        if (op.inputs.empty() || graph.tensors[op.inputs[0]].shape.size() != 2) break;
        id = op.inputs[0];
        if (op.type == "index" || op.type == "index_select" || op.type == "gather") return id;
    }
    return rows;
}

void findCombining(const Graph& graph, const AxisFollower& axes, Mixture& mixture) {
    TensorId id = mixture.result = graph.ops[mixture.products.back()].outputs[0];
    std::vector<OpId> chain;
    while (axes.readersOf(id).size() == 1) {
        const Op& op = graph.ops[chain.emplace_back(axes.readersOf(id).front())];
        id = op.outputs[0];
        if (op.type != "sum" && !op.type.starts_with("index_add") && !op.type.starts_with("scatter_add")) continue;
        if (std::ranges::equal(graph.tensors[id].shape, graph.tensors[mixture.tokens].shape, {}, &Size::exported,
                               &Size::exported)) {
            mixture.result = id;
            mixture.combining = std::move(chain);
        }
        return;
    }
}

void findWeights(const Graph& graph, Mixture& mixture) {
    std::vector<TensorId>& weights = mixture.weights;
    const auto add = [&](TensorId id) {
        const bool stacked = graph.tensors[id].shape.size() == 3 && leadingSizeOf(graph, id) == mixture.experts;
        if (stacked && std::ranges::count(weights, id) == 0) weights.push_back(id);
    };
    for (const OpId product : mixture.products) add(graph.ops[product].inputs[1]);
    for (std::size_t next = 0; next < weights.size();) {  // The list grows.
        const OpId maker = graph.tensors[weights[next++]].producer;
        if (maker) std::ranges::for_each(graph.ops[maker].inputs, add);
    }
}

}  // namespace

std::vector<Mixture> findMixtures(const Graph& graph, const AxisFollower& axes) {
    std::vector<Mixture> mixtures;
    TensorId offsets;  // The products of one layer share them.
    for (const OpId id : graph.ops.ids()) {
        const Op& op = graph.ops[id];
        if (!isGroupedProduct(op) || axes.dataOfLinear(id) != 0 || graph.tensors[op.inputs[0]].shape.size() != 2 ||
            graph.tensors[op.inputs[1]].shape.size() != 3)
            continue;
        if (offsets != op.inputs[2])
            mixtures.push_back(
                {.tokens = tokensOf(graph, op.inputs[0]), .experts = leadingSizeOf(graph, op.inputs[1])});
        offsets = op.inputs[2];
        mixtures.back().products.push_back(id);
    }
    for (Mixture& mixture : mixtures) {
        findCombining(graph, axes, mixture);
        findWeights(graph, mixture);
    }
    return mixtures;
}

}  // namespace tidemark
