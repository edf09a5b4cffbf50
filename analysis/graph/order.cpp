#include "analysis/graph/order.h"

#include <algorithm>
#include <utility>

#include "analysis/graph/validate.h"
#include "analysis/support/error.h"

namespace tidemark {

void orderOperators(Graph& graph) {
    Table<TensorId, OpId> maker(graph.tensors.size());
    for (const OpId id : graph.ops.ids()) {
        for (const TensorId output : graph.ops[id].outputs) maker[output] = id;
    }
    const auto isInPlace = [&](OpId id) {
        const Op& op = graph.ops[id];
        return std::ranges::all_of(op.inputs, [&](TensorId input) { return maker[input] < id; }) &&
               std::ranges::all_of(op.after, [&](OpId before) { return before < id; });
    };
    OpId checked{0};
    while (checked.value < graph.ops.count() && isInPlace(checked)) ++checked.value;
    if (checked.value == graph.ops.count()) return linkProducers(graph);
    Table<OpId, Op> given = std::exchange(graph.ops, {});
    graph.ops.reserve(given.size());
    Table<OpId, OpId> placed(given.size());
    Table<OpId, char> entered(given.size(), 0);
    // Depth first, with a stack of its own: a chain listed backwards is as deep as it is long.
    std::vector<std::pair<OpId, std::size_t>> stack;
    const auto enter = [&](OpId id) {
        if (!id || placed[id]) return;
        if (std::exchange(entered[id], 1) != 0)
            refuse("the graph has a cycle: '{}' depends on itself through '{}'", given[id].name,
                   given[stack.back().first].name);
        stack.emplace_back(id, 0);
    };
    for (const OpId root : given.ids()) {
        for (enter(root); !stack.empty();) {
            Op& op = given[stack.back().first];
            const std::size_t next = stack.back().second++;
            if (next < op.inputs.size() + op.after.size()) {
                enter(next < op.inputs.size() ? maker[op.inputs[next]] : op.after[next - op.inputs.size()]);
                continue;
            }
            for (OpId& before : op.after) before = placed[before];
            placed[stack.back().first] = graph.ops.add(std::move(op));
            stack.pop_back();
        }
    }
    linkProducers(graph);
}

}  // namespace tidemark
