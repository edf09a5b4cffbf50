#include "analysis/step/quantised.h"

#include <algorithm>
#include <utility>

#include "analysis/support/error.h"

namespace tidemark {
namespace {

/// Which input of a linear layer is the weight; -1 for other operators.
int weightPosition(const Op& op) {
    const int position = op.type == "addmm"                                              ? 2
                         : op.type == "linear" || op.type == "matmul" || op.type == "mm" ? 1
                                                                                         : -1;
    return position < std::ssize(op.inputs) ? position : -1;
}

/// With float32 scales: one a row for 8 bits, one for every 64 elements for 4.
Bytes packedBytes(const Layout& weight, FrozenWeights format) {
    constexpr std::int64_t block = 64;
    const std::int64_t count = weight.elements();
    if (format == FrozenWeights::Int8) return count + 4 * weight.size(0);
    return (count + 1) / 2 + 4 * ((count + block - 1) / block);
}

}  // namespace

void quantiseFrozen(Step& step, const Table<TensorId, Value>& values) {
    const Graph& graph = *step.graph;
    enum class Use : std::uint8_t { None, AsWeight, Other };
    Table<StorageId, Use> uses(step.storages.size(), Use::None);
    for (const Op& op : graph.ops) {
        for (int i = 0; i < std::ssize(op.inputs); ++i) {
            if (graph.tensors[op.inputs[i]].role != TensorRole::Parameter || op.outputs.empty()) continue;
            Use& use = uses[values[op.inputs[i]]->storage];
            const bool packable = i == weightPosition(op) && !graph.calls[op.call].path.ends_with("lm_head");
            use = packable && use != Use::Other ? Use::AsWeight : Use::Other;
        }
    }
    bool packedAny = false;
    for (Value weight : values) {
        if (weight == nullptr || uses[weight->storage] != Use::AsWeight || weight->rank() != 2) continue;
        if (!isFloating(weight->dtype) || (weight->requiresGrad && step.setup.mode == Mode::Train)) continue;
        const Bytes bytes = packedBytes(*weight, step.setup.frozenWeights);
        step.parameterBytes += bytes - weight->elements() * byteWidth(weight->dtype);
        static_cast<Layout&>(*weight) = contiguousLayout({bytes}, DType::UInt8);
        weight->requiresGrad = false;
        Storage& storage = step.storages[weight->storage];
        storage.bytes = step.setup.device.allocationBytes(bytes);
        storage.dtype = weight->dtype;
        storage.shape = weight->shape;
        packedAny = true;
    }
    if (!packedAny) {
        refuse("there is nothing to hold in {}: no linear layer is frozen; freeze some first",
               choiceOf(step.setup.frozenWeights).label);
    }
}

bool hasPackedWeight(const Invocation& call) {
    const Step& step = call.t.step();
    if (step.setup.frozenWeights == FrozenWeights::AsTrained) return false;
    const int position = weightPosition(call.op);
    return position >= 0 && call.input(position)->dtype == DType::UInt8 &&
           isFloating(step.graph->tensors[call.op.inputs[position]].dtype);
}

Values lowerPacked(Step& step, Invocation& call) {
    Tracer& t = call.t;
    const int position = weightPosition(call.op);
    Value x = call.input(position - 1);
    Value bias = call.op.type == "addmm" ? call.input(0) : call.tensor("bias");
    Shape shape = step.shapes[call.op.inputs[position]];
    if (call.op.type != "linear") std::ranges::reverse(shape);
    const auto unpack = [&t, packed = call.input(position), layout = contiguousLayout(shape, x->dtype)] {
        return t.launch({"dequantize"}, {packed}, layout);
    };

    const int firstKernel = t.now();
    const Node node = t.node({x, bias});
    node.save(call.input(position));
    const bool wasEnabled = std::exchange(t.gradEnabled, false);
    Value result = linear(t, x, unpack(), bias);
    t.gradEnabled = wasEnabled;
    // The kernels inside belong to the quantising library, so a plan cannot name them.
    t.makeOpaque(firstKernel);
    return {node.backward(result, [&t, x, unpack](Value grad) {
        return Values{needsGrad(x) ? matmul(t, grad, unpack()) : nullptr, grad};
    })};
}

}  // namespace tidemark
