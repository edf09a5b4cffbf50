#include "analysis/passes/loss_chain.h"

#include <array>

#include "analysis/passes/head.h"
#include "analysis/support/error.h"

namespace tidemark {
namespace {

bool passesLogitsOn(const Op& op) {
    static constexpr std::array<std::string_view, 9> types{"view",       "reshape", "flatten", "to",  "_to_copy",
                                                           "contiguous", "mul",     "div",     "tanh"};
    return op.inputs.size() == 1 && op.outputs.size() == 1 && std::ranges::count(types, op.type) > 0;
}

void requireNoOtherReader(const Graph& graph, const LossChain& chain, std::string_view refusal) {
    for (OpId id = chain.head; id.value < graph.ops.count(); ++id.value) {
        const Op& op = graph.ops[id];
        if (id == chain.loss || chain.makesLogits(id) || op.outputs.empty()) continue;
        if (std::ranges::any_of(op.inputs,
                                [&](TensorId input) { return chain.makesLogits(graph.tensors[input].producer); }))
            refuse("{}: the model also needs its full logits for {} ({})", refusal, op.name, op.type);
    }
}

}  // namespace

void LossChain::absorbInto(Program& program) const {
    program.instructions[head].absorbed = true;
    for (const OpId id : between) program.instructions[id].absorbed = true;
}

bool isPlainCrossEntropy(const Graph& graph, const Op& op) {
    return op.type == "cross_entropy_loss" && op.inputs.size() == 2 && op.outputs.size() == 1 &&
           !isFloating(graph.tensors[op.inputs[1]].dtype) && graph.tensors[op.outputs[0]].shape.empty();
}

LossChain findLossChain(const Step& step, std::string_view refusal) {
    const Graph& graph = *step.graph;
    const Table<OpId, char> heads = languageModelHeads(step);
    LossChain chain;
    for (const OpId id : graph.ops.ids()) {
        const Op& op = graph.ops[id];
        if (!isPlainCrossEntropy(graph, op)) continue;
        std::vector<OpId> between;
        OpId source = graph.tensors[op.inputs[0]].producer;
        for (; source && passesLogitsOn(graph.ops[source]);
             source = graph.tensors[graph.ops[source].inputs[0]].producer)
            between.insert(between.begin(), source);
        if (!source || graph.ops[source].type != "linear" || heads[source] == 0) continue;
        if (chain.loss) refuse("{}: the graph has more than one language-model loss", refusal);
        chain = {source, std::move(between), id};
    }
    if (!chain.loss) {
        refuse(
            "{}: the graph has no language-model head whose logits go straight into a cross-entropy; capture a causal "
            "language model with its labels",
            refusal);
    }
    requireNoOtherReader(graph, chain, refusal);
    return chain;
}

}  // namespace tidemark
