#include "src/layout/op_roles.h"

#include <algorithm>
#include <array>

namespace tidemark {

bool isConversion(const Op& op) {
    static constexpr std::array<std::string_view, 12> types{"to",       "_to_copy", "type_as", "contiguous",
                                                            "clone",    "reshape",  "flatten", "Cast",
                                                            "CastLike", "Reshape",  "Flatten", "Identity"};
    return std::ranges::count(types, op.type) > 0;
}

Table<OpId, OpRole> opRoles(const Step& step, const Costs& costs) {
    const Graph& graph = *step.graph;
    Table<OpId, bool> launches(graph.ops.size()), learned(graph.ops.size());
    for (int k = step.forward.begin; k < step.forward.end; ++k)
        if (step.isForward(k) && step.kernels[k].op) launches[step.kernels[k].op] = true;
    for (OpId op : graph.ops.ids())
        learned[op] = graph.ops[op].type == "layer" || std::ranges::any_of(graph.ops[op].inputs, [&](TensorId id) {
                          const Tensor& input = graph.tensors[id];
                          return input.role == TensorRole::Parameter || (input.producer && learned[input.producer]);
                      });
    // Without parameters there is no telling the model from what prepares its input.
    const bool learns = std::count(learned.begin(), learned.end(), true) > 0;

    Table<OpId, OpRole> roles(graph.ops.size(), OpRole::Hidden);
    for (OpId id : graph.ops.ids()) {
        const Op& op = graph.ops[id];
        const Bytes saved = costs.ops[id].savedBytes;
        // A head that a chunked loss has taken over launches nothing itself, but the model still has it.
        const auto isParameter = [&](TensorId input) { return graph.tensors[input].role == TensorRole::Parameter; };
        const bool absorbed = std::ranges::any_of(op.inputs, isParameter) && graph.tensors[op.inputs[0]].producer &&
                              !op.outputs.empty() && step.storageOf[op.outputs[0]] == step.storageOf[op.inputs[0]];
        if (!(launches[id] || absorbed) || (isConversion(op) && saved == 0 && costs.ops[id].parameterBytes == 0))
            continue;
        const bool prepares = learns && !learned[id];
        const bool indexes =
            std::ranges::all_of(op.outputs, [&](TensorId output) { return !isFloating(step.dtypes[output]); });
        if (prepares && indexes && saved <= costs.calls[Graph::root].savedBytes / 200) continue;
        roles[id] = prepares ? OpRole::Preparation : OpRole::Work;
    }
    return roles;
}

}  // namespace tidemark
