#include "analysis/passes/fused_kernels.h"

#include <fmt/format.h>

#include "analysis/forward/operator_runner.h"
#include "analysis/ops/liger.h"
#include "analysis/ops/transformer_engine.h"
#include "analysis/passes/loss_chain.h"
#include "analysis/passes/op_matcher.h"
#include "analysis/support/error.h"

namespace tidemark {
namespace {

struct LayerKernels {
    decltype(&liger::rmsNorm) rmsNorm;
    decltype(&liger::rope) rope;
    decltype(&liger::gatedProduct) gatedProduct;
};

class KernelFuser {
public:
    KernelFuser(Draft& draft, LayerKernels library)
        : step_(draft.step), graph_(*step_.graph), program_(draft.program), match_(graph_), library_(library) {}

    /// Whether it found a place.
    bool fuseAll(FusedKernel kernel) {
        if (kernel == FusedKernel::LinearCrossEntropy) return linearCrossEntropy();
        bool found = false;
        for (const OpId id : graph_.ops.ids()) {
            if (kernel == FusedKernel::RmsNorm && match_.is(id, {"rsqrt"})) found |= rmsNorm(id);
            if (kernel == FusedKernel::Rope && match_.is(id, {"neg"})) found |= rope(id);
            if (kernel == FusedKernel::SwiGlu && match_.is(id, {"silu", "gelu"})) found |= gatedProduct(id);
            if (kernel == FusedKernel::CrossEntropy && isPlainCrossEntropy(graph_, graph_.ops[id]))
                found |= fuse({}, id, {match_.input(id), match_.input(id, 1)}, [](Tracer& t, const Values& operands) {
                    return liger::crossEntropy(t, operands[0], operands[1]);
                });
        }
        return found;
    }

private:
    using Lowering = std::function<Value(Tracer&, const Values&)>;

    /// An operand may be none.
    static auto instructionOf(std::vector<TensorId> operands, Lowering lower) {
        return [operands = std::move(operands), lower = std::move(lower)](OperatorRunner& runner, Invocation&) {
            Values values;
            for (const TensorId id : operands) values.push_back(id ? runner.fetch(id) : nullptr);
            const int first = runner.t.now();
            Value result = lower(runner.t, values);
            runner.t.makeOpaque(first);
            return Values{result};
        };
    }

    bool fuse(std::vector<OpId> ops, OpId last, std::vector<TensorId> operands, Lowering lower) {
        return match_.fuse(program_, std::move(ops), last, instructionOf(std::move(operands), std::move(lower)));
    }

    OpId castMaking(TensorId tensor) const { return match_.maker(tensor, {"to", "_to_copy"}); }
    OpId castOf(OpId op) const { return match_.reader(op, {"to", "_to_copy", "type_as"}); }

    /// x * rsqrt(mean(x²) + ε), in float32, and then times a weight or one more than a weight.
    bool rmsNorm(OpId root) {
        const OpId sum = match_.maker(match_.input(root), {"add"});
        const OpId mean = match_.maker(match_.input(sum), {"mean"});
        const OpId square = match_.maker(match_.input(mean), {"pow", "square"});
        const OpId scaling = match_.reader(root, {"mul"});
        if (!square || match_.otherInput(scaling, root) != match_.input(square)) return false;
        OpId widening = castMaking(match_.input(square));
        if (widening && graph_.ops[widening].call != graph_.ops[root].call) widening = {};
        const TensorId x = match_.input(widening ? widening : square);
        std::vector<OpId> ops{widening, square, mean, sum, root, scaling};
        if (const OpId narrowing = castOf(scaling)) ops.push_back(narrowing);

        const OpId weighting = match_.reader(ops.back(), {"mul"});
        TensorId weight = match_.otherInput(weighting, ops.back());
        std::vector<OpId> ofWeight;
        while (const OpId maker = match_.maker(weight, {"add", "to", "_to_copy"}))
            weight = match_.input(ofWeight.emplace_back(maker));
        if (weight && graph_.tensors[weight].role == TensorRole::Parameter) {
            ops.insert(ops.end(), ofWeight.begin(), ofWeight.end());
            ops.push_back(weighting);
            const OpId narrowing = castOf(weighting);
            if (narrowing && graph_.ops[narrowing].call == graph_.ops[root].call) ops.push_back(narrowing);
        } else {
            weight = {};
        }
        const OpId last = ops.back();
        ops.pop_back();
        return fuse(std::move(ops), last, {x, weight}, [run = library_.rmsNorm](Tracer& t, const Values& operands) {
            return run(t, operands[0], operands[1]);
        });
    }

    /// x * cos + cat(-second half of x, first half of x) * sin
    bool rope(OpId negation) {
        const OpId second = match_.maker(match_.input(negation), {"slice"});
        const OpId joining = match_.reader(negation, {"cat"});
        const OpId first = match_.maker(match_.otherInput(joining, negation), {"slice"});
        const OpId bySine = match_.reader(joining, {"mul"});
        const OpId sum = match_.reader(bySine, {"add"});
        const OpId byCosine = match_.maker(match_.otherInput(sum, bySine), {"mul"});
        const TensorId x = match_.input(second);
        const TensorId cos = match_.input(byCosine, 1);
        const TensorId sin = match_.otherInput(bySine, joining);
        if (!x || !cos || !sin || match_.input(first) != x || match_.input(byCosine) != x) return false;
        return fuse({byCosine, first, second, negation, joining, bySine}, sum, {x, cos, sin},
                    [run = library_.rope](Tracer& t, const Values& operands) {
                        return run(t, operands[0], operands[1], operands[2]);
                    });
    }

    bool gatedProduct(OpId activation) {
        const OpId product = match_.reader(activation, {"mul"});
        const TensorId gate = match_.input(activation);
        const TensorId up = match_.otherInput(product, activation);
        if (!gate || !up || step_.shapes[gate] != step_.shapes[up] || graph_.tensors[up].producer == activation)
            return false;
        return fuse({activation}, product, {gate, up},
                    [run = library_.gatedProduct](Tracer& t, const Values& operands) {
                        return run(t, operands[0], operands[1]);
                    });
    }

    bool linearCrossEntropy() {
        if (step_.setup.lossChunks > 0)
            refuse("the linear cross-entropy kernel chunks the loss itself; turn loss chunks off");
        LossChain chain;
        try {
            chain = findLossChain(step_, "");
        } catch (const InputError&) {
            return false;
        }
        chain.absorbInto(program_);
        const auto lower = [autocast = program_.instructions[chain.head].autocast](Tracer& t, const Values& operands) {
            Value hidden = contiguous(t, operands[0]);
            return liger::linearCrossEntropy(t, hidden, operands[1], operands[2], operands[3],
                                             autocast.value_or(hidden->dtype));
        };
        program_.instructions[chain.loss].fused =
            instructionOf({match_.input(chain.head), match_.input(chain.head, 1), match_.input(chain.head, 2),
                           match_.input(chain.loss, 1)},
                          lower);
        return true;
    }

    const Step& step_;
    const Graph& graph_;
    Program& program_;
    const OpMatcher match_;
    const LayerKernels library_;
};

}  // namespace

void fuseKernels(Draft& draft) {
    KernelFuser fuser(draft, {liger::rmsNorm, liger::rope, liger::gatedProduct});
    std::vector<std::string_view> missing;
    bool lossIsFused = false;
    // Backwards, so that the linear cross-entropy is tried before the plain one.
    for (auto kernel = draft.setup.fusedKernels.rbegin(); kernel != draft.setup.fusedKernels.rend(); ++kernel) {
        if (*kernel == FusedKernel::CrossEntropy && lossIsFused) continue;
        const bool found = fuser.fuseAll(*kernel);
        lossIsFused = found && *kernel == FusedKernel::LinearCrossEntropy;
        if (!found) missing.insert(missing.begin(), choiceOf(*kernel).name);
    }
    if (missing.size() == draft.setup.fusedKernels.size())
        refuse("the model has no operators that {} would replace", fmt::join(missing, " or "));
    if (!missing.empty())
        draft.tracer.assume(
            fmt::format("The model has no operators that {} would replace.", fmt::join(missing, " or ")));
    if (fusesInLayers(draft.setup)) draft.step.target = draft.step.target & Target::fusedKernels();
}

void fuseAsTransformerEngine(Draft& draft) {
    using enum FusedKernel;
    KernelFuser fuser(draft, {engine::rmsNorm, engine::rope, engine::gatedProduct});
    // Its cross-entropy is Liger's, over one rank's part of the vocabulary.
    for (const FusedKernel kernel : {CrossEntropy, SwiGlu, Rope, RmsNorm}) fuser.fuseAll(kernel);
    draft.step.target = draft.step.target & Target::fusedKernels();
}

}  // namespace tidemark
