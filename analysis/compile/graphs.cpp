#include "analysis/compile/graphs.h"

#include <algorithm>
#include <unordered_set>

#include "analysis/graph/arguments.h"
#include "analysis/graph/blocks.h"
#include "analysis/graph/step_calls.h"
#include "analysis/support/error.h"

namespace tidemark {
namespace {

bool isMarked(const Op& op, std::string_view mark) {
    return argumentAs<Size>(op, mark) != nullptr;
}

/// The size of its result depends on data, or it is a recurrent layer.
bool isUntraceable(const Graph& graph, const Op& op) {
    static const std::unordered_set<std::string_view> types{
        "nonzero", "nonzero_numpy", "masked_select", "bincount", "_unique2", "unique_dim", "unique_consecutive",
        "lstm",    "gru",           "rnn_tanh",      "rnn_relu"};
    const auto isMask = [&](TensorId id) { return graph.tensors[id].dtype == DType::Bool; };
    if (op.type == "index" && !op.inputs.empty()) return std::any_of(op.inputs.begin() + 1, op.inputs.end(), isMask);
    return types.contains(op.type) || (op.type == "where" && op.inputs.size() == 1 && op.arguments.size() == 1);
}

/// As `GraphLowering.decide_layout_opt` does in training.
bool prefersChannelsLast(const Step& step, const Tracer& tracer) {
    constexpr int mostOpsForEach = 300, smallChannels = 64;
    if (!tracer.onCuda()) return true;
    int convolutions = 0;
    bool allSmall = true;
    for (const Op& op : step.graph->ops) {
        if (!op.type.starts_with("conv") || op.inputs.size() < 2) continue;
        const Shape& weight = step.shapes[op.inputs[1]];
        if (weight.size() < 3) continue;
        const auto* groups = argumentAs<Size>(op, "groups");
        if (groups != nullptr && groups->exported > 1 && weight[1] > 1) return false;
        if (2 * weight[0] <= weight[1] && weight[2] > 1) return false;
        allSmall &= weight[0] <= smallChannels && weight[1] <= smallChannels;
        ++convolutions;
    }
    return !allSmall && step.graph->ops.count() < mostOpsForEach * convolutions;
}

}  // namespace

void cutGraphs(Step& step, Tracer& tracer) {
    const Graph& graph = *step.graph;
    const Setup& setup = step.setup;
    const std::vector<CallId> layers = RepeatedLayers(graph).outermost();
    const bool onlyLayers = setup.compile == Compile::Layers;
    if (onlyLayers && layers.empty()) refuse("the model has no repeated layers to compile; compile the whole model");
    const auto breaks = [&](const Op& op) { return isMarked(op, "breaks_graph") || isUntraceable(graph, op); };

    Table<OpId, int> layerOf(graph.ops.size(), -1);
    // The hooks that gather weights are not traced. Nor is a loop with a break in it: its layers are, one by one.
    bool byLayer = onlyLayers || setup.sharding == Sharding::Zero3 || setup.pipelineParallel > 1;
    bool sharesLayers = false;
    for (const CallId layer : layers) {
        sharesLayers |= graph.calls[layer].ordinal > 0;
        for (OpId op{graph.calls[layer].ops.begin}; op.value < graph.calls[layer].ops.end; ++op.value) {
            layerOf[op] = layer.value;
            byLayer |= breaks(graph.ops[op]);
        }
    }

    int graphs = 0, previous = -1, previousLayer = -1, breakCount = 0;
    for (const OpId id : graph.ops.ids()) {
        const Op& op = graph.ops[id];
        const bool wanted = !isStepCall(op) && !isMarked(op, outsideModel) && (!onlyLayers || layerOf[id] >= 0);
        const bool cut = previous < 0 || breaks(op) || (byLayer && layerOf[id] != previousLayer);
        breakCount += static_cast<int>(wanted && previous >= 0 && breaks(op));
        previous = !wanted || isUntraceable(graph, op) ? -1 : cut ? graphs++ : previous;
        previousLayer = layerOf[id];
        tracer.graphOf.add(previous);
    }
    if (breakCount > 0)
        tracer.assume(
            fmt::format("The compiled graph is taken to break in {} place{}.", breakCount, breakCount == 1 ? "" : "s"));
    tracer.channelsLast = prefersChannelsLast(step, tracer);
    step.regionOverhead = 0;  // Random numbers are drawn again from their seed.
    if (onlyLayers) step.target = step.target & Target{false, false, !sharesLayers, "when each layer is compiled"};
}

}  // namespace tidemark
