#include "analysis/passes/precision.h"

#include "analysis/passes/weights.h"
#include "analysis/step/framework.h"

namespace tidemark {
namespace {

std::optional<DType> halfTypeOfWeights(const Graph& graph) {
    for (const Tensor& tensor : graph.tensors) {
        if (tensor.role == TensorRole::Parameter && isHalf(tensor.dtype)) return tensor.dtype;
    }
    return std::nullopt;
}

/// As `prepare_model_for_kbit_training`. Sharded weights must all have one type, so that is left out for them.
bool widensOtherWeights(const Setup& setup) {
    return setup.frozenWeights != FrozenWeights::AsTrained && setup.otherWeights == OtherWeights::Float32 &&
           setup.mode == Mode::Train && setup.sharding != Sharding::Zero3;
}

Numerics numericsOf(Draft& draft) {
    const Setup& setup = draft.setup;
    const std::optional<DType> autocast = autocastTypeOf(setup);
    if (setup.precision == Precision::Bf16 || setup.precision == Precision::Bf16Master)
        return {.converted = DType::BFloat16};
    if (setup.sharder == Sharder::DeepSpeed) return {.converted = autocast};
    if (mastersOf(setup) == Masters::Shards) return {.converted = autocast, .autocast = autocast};
    const std::optional<DType> half = widensOtherWeights(setup) ? halfTypeOfWeights(*draft.step.graph) : std::nullopt;
    if (!half) return {.autocast = autocast};
    draft.tracer.assume(
        "The weights that are not quantised are float32 under autocast, as after prepare_model_for_kbit_training. "
        "If you do not call that, set the other weights to as-trained.");
    return {.converted = DType::Float32, .autocast = autocast ? autocast : half};
}

}  // namespace

void applyPrecision(Draft& draft) {
    const Numerics numerics = draft.tracer.numerics = numericsOf(draft);
    draft.updateRule.masters = mastersOf(draft.setup);
    for (Value resident : draft.program.values) {
        if (resident == nullptr || numerics.stored(resident->dtype) == resident->dtype) continue;
        changeLayout(draft.step, resident, {resident->shape, resident->strides, numerics.stored(resident->dtype)});
    }
    const Graph& graph = *draft.step.graph;
    for (const OpId id : graph.ops.ids()) {
        const Op& op = graph.ops[id];
        std::optional<DType>& autocast = draft.program.instructions[id].autocast;
        if (!op.autocast) {
            autocast = numerics.autocast;
        } else if (*op.autocast) {
            autocast = op.autocastType;
        }
    }
}

}  // namespace tidemark
