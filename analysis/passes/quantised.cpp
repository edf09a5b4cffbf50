#include "analysis/passes/quantised.h"

#include <algorithm>

#include "analysis/forward/operator_runner.h"
#include "analysis/ops/bitsandbytes.h"
#include "analysis/passes/head.h"
#include "analysis/passes/op_matcher.h"
#include "analysis/passes/weights.h"
#include "analysis/support/error.h"

namespace tidemark {
namespace {

class Quantiser {
public:
    explicit Quantiser(Draft& draft)
        : draft_(draft),
          step_(draft.step),
          graph_(*step_.graph),
          values_(draft.program.values),
          match_(graph_),
          uses_(step_.storages.size(), Use::None) {}

    void run() {
        findUses();
        pack();
        if (std::ranges::count(uses_, Use::Packed) == 0) {
            refuse("there is nothing to hold in {}: no linear layer is frozen; freeze some first",
                   choiceOf(step_.setup.frozenWeights).label);
        }
        for (const OpId id : graph_.ops.ids()) {
            if (!isPacked(weightOf(id)) || draft_.program.instructions[id].fused) continue;
            if (!isGrouped(id) || !fuseExperts(id)) rewriteProduct(id);
        }
    }

private:
    enum class Use : std::uint8_t { None, AsWeight, Other, Packed };

    bool isGrouped(OpId op) const { return match_.is(op, {"_grouped_mm", "transformers::grouped_mm_fallback"}); }
    OpId transposeFor(OpId product) const {
        return isGrouped(product) ? match_.maker(match_.input(product, 1), {"transpose"}) : OpId();
    }
    bool isPacked(TensorId id) const {
        return id && values_[id] != nullptr && uses_[values_[id]->storage] == Use::Packed;
    }

    /// None for an operator that is no linear layer and no experts' product.
    TensorId weightOf(OpId id) const {
        if (const OpId transpose = transposeFor(id)) return match_.input(transpose);
        const int position = isGrouped(id) ? 1 : weightPosition(graph_.ops[id]);
        return position < 0 ? TensorId() : match_.input(id, position);
    }

    void findUses() {
        const Table<OpId, char> heads = languageModelHeads(step_);
        for (const OpId id : graph_.ops.ids()) {
            const Op& op = graph_.ops[id];
            const OpId next = match_.reader(id, {"_grouped_mm", "transformers::grouped_mm_fallback"});
            const OpId product = transposeFor(next) == id ? next : id;
            for (const TensorId input : op.inputs) {
                if (graph_.tensors[input].role != TensorRole::Parameter || op.outputs.empty()) continue;
                Use& use = uses_[values_[input]->storage];
                const bool packable = input == weightOf(product) && std::ranges::count(op.inputs, input) == 1 &&
                                      heads[id] == 0 && values_[input]->rank() == (isGrouped(product) ? 3 : 2);
                use = packable && use != Use::Other ? Use::AsWeight : Use::Other;
            }
        }
    }

    void pack() {
        for (Value weight : values_) {
            if (weight == nullptr || uses_[weight->storage] != Use::AsWeight) continue;
            if (!isFloating(weight->dtype) || (weight->requiresGrad && step_.setup.mode == Mode::Train)) continue;
            if (weight->rank() == 3) {
                draft_.tracer.assume(
                    "The experts are taken to be linear layers. bitsandbytes does not quantise those that are stacked "
                    "in one parameter, as in transformers 5.");
            }
            changeLayout(step_, weight,
                         contiguousLayout({quantisedBytes(*weight, step_.setup.frozenWeights)}, DType::UInt8));
            weight->requiresGrad = false;
            uses_[weight->storage] = Use::Packed;
        }
    }

    PackedWeight packedFor(OpId id) const {
        const TensorId weight = weightOf(id);
        const Shape& stored = step_.shapes[weight];
        Shape shape(stored.end() - 2, stored.end());
        if (graph_.ops[id].type != "linear" && !transposeFor(id)) std::ranges::reverse(shape);
        const DType own = draft_.tracer.numerics.stored(graph_.tensors[weight].dtype);
        return {values_[weight], shape, step_.setup.frozenWeights,
                draft_.program.instructions[id].autocast.value_or(own), stored.size() == 3 ? stored[0] : 1};
    }

    /// The kernels inside belong to the quantising library, so a plan cannot name them.
    static Values opaquely(Tracer& t, const std::function<Value()>& lower) {
        const int first = t.now();
        Value result = lower();
        t.makeOpaque(first);
        return {result};
    }

    void rewriteProduct(OpId id) {
        if (const OpId transpose = transposeFor(id)) draft_.program.instructions[transpose].absorbed = true;
        draft_.program.instructions[id].fused = [weight = packedFor(id)](OperatorRunner&, Invocation& call) {
            const bool biasFirst = call.op.type == "addmm";
            Value x = call.input(biasFirst ? 1 : 0);
            Value bias = biasFirst ? call.input(0) : call.tensor("bias");
            return opaquely(call.t, [&] { return quantisedLinear(call.t, x, weight, bias); });
        };
    }

    /// A product, halved into gate and up; their gated product; and a second product.
    bool fuseExperts(OpId first) {
        const OpId mask = match_.reader(first, {"masked_fill"});
        const OpId halves = match_.reader(mask ? mask : first, {"chunk"});
        if (!halves || graph_.ops[halves].outputs.size() != 2) return false;
        const OpId activation{halves.value + 1};
        if (activation.value >= graph_.ops.count() || !match_.is(activation, {"silu", "gelu"})) return false;
        const OpId gating = match_.reader(activation, {"mul"});
        const OpId cast = match_.reader(gating, {"to"});
        const OpId second = match_.reader(cast ? cast : gating, {graph_.ops[first].type});
        if (!second || !isPacked(weightOf(second))) return false;
        const auto fused = [rows = match_.input(first), up = packedFor(first), down = packedFor(second)](
                               OperatorRunner& runner, Invocation&) {
            return opaquely(runner.t, [&] { return quantisedExperts(runner.t, runner.fetch(rows), up, down); });
        };
        return match_.fuse(draft_.program,
                           {transposeFor(first), first, mask, halves, activation, gating, cast, transposeFor(second)},
                           second, fused);
    }

    Draft& draft_;
    Step& step_;
    const Graph& graph_;
    const Table<TensorId, Value>& values_;
    const OpMatcher match_;
    Table<StorageId, Use> uses_;
};

}  // namespace

void quantiseFrozen(Draft& draft) {
    Quantiser(draft).run();
}

}  // namespace tidemark
