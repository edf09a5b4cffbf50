#include "analysis/passes/megatron.h"

#include <algorithm>

#include "analysis/forward/operator_runner.h"
#include "analysis/graph/step_calls.h"
#include "analysis/parallel/sharding.h"
#include "analysis/passes/head.h"
#include "analysis/passes/op_matcher.h"
#include "analysis/placement/exchange.h"
#include "analysis/placement/mixtures.h"
#include "analysis/step/collective.h"

namespace tidemark {
namespace {

/// The weight's side of Transformer Engine's linear layers. The operator's own rule does the rest.
class WeightGradients {
public:
    struct Layer {
        int data = 0;         ///< Among the operator's inputs; the weight follows it.
        int sibling = 0;      ///< How many earlier layers read that tensor. Megatron-LM has them all in one matrix.
        bool isHead = false;  ///< That one is Megatron-LM's own.
    };

    WeightGradients(Step& step, Tracer& tracer, std::shared_ptr<LastingGradients> lasting)
        : step_(step), t_(tracer), lasting_(std::move(lasting)) {}

    Values run(Invocation& call, const Layer& layer, const std::function<Values(Invocation&)>& rule) {
        Value x = call.input(layer.data);
        Value weight = call.input(layer.data + 1);
        Value leaf = weight->base != nullptr ? weight->base : weight;
        if (!t_.gradEnabled || !needsGrad(weight) || !leaf->isLeaf || leaf->elements() != weight->elements())
            return rule(call);
        call.inputs[layer.data + 1] = t_.view(weight, weight->shape, weight->strides);
        const int first = t_.now();
        Values results = rule(call);
        if (results.empty()) return results;
        double flops = 0;
        for (int kernel = first; kernel < t_.now(); ++kernel) flops += step_.kernels[kernel].matrixFlops;
        const Node node = t_.node({results[0], weight});
        Value saved = beforeGathering(x);
        node.save(saved);
        return {node.backward(t_.detach(results[0]), [=, this](Value grad) {
            Value sum = lasting_->of(leaf);
            t_.overwrite({"mm", flops}, sum,
                         {grad, saved == x ? x : gatheredAgain(saved, *x), placeholder(*leaf, layer)});
            t_.computesIn(weight->dtype);
            Value handed = t_.view(sum, weight->shape, weight->strides);
            handed->dtype = weight->dtype;
            return Values{grad, handed};
        })};
    }

private:
    Value beforeGathering(Value x) {
        const int creator = step_.storages[x->storage].creator;
        if (creator < 0 || !isCollective(step_.kernels[creator]) || step_.kernels[creator].name != "all_gather")
            return x;
        Value part = t_.untracked(x, {x->elements() / step_.setup.tensorParallel}, {1});
        part->storage = step_.kernels[creator].reads.front();
        return part;
    }

    Value gatheredAgain(Value part, const Layout& whole) {
        Value& again = gathered_[part->storage];
        if (again == nullptr) {
            again = Exchange(step_, t_).launch(Collective::AllGather, Group::Tensor, bytesOfLayout(whole), {part},
                                               {layoutLike(whole)})[0];
        }
        return again;
    }

    /// Autograd must be handed a tensor like the weight, though nothing reads it. The library keeps one of each shape.
    Value placeholder(const Var& weight, const Layer& layer) {
        const Layout matrix =
            contiguousLayout({weight.rank() > 1 ? weight.size(-2) : 1, weight.size(-1)}, weight.dtype);
        Value held = nullptr;
        if (layer.isHead) {
            held = t_.launch({.name = "empty", .passes = 0}, {}, matrix);
        } else {
            Value& kept = placeholders_[{matrix.shape, layer.sibling}];
            if (kept == nullptr) {
                kept = t_.resident(matrix, StorageRole::Temporary);
                step_.storages[kept->storage].note = "Transformer Engine's placeholder for weight gradients";
                lasting_->placeholders.push_back(kept->storage);
            }
            held = kept;
        }
        return t_.view(held, {}, {});
    }

    Step& step_;
    Tracer& t_;
    std::shared_ptr<LastingGradients> lasting_;
    std::map<StorageId, Value> gathered_;
    std::map<std::pair<Shape, int>, Value> placeholders_;
};

void addToLastingGradients(Draft& draft, const AxisFollower& axes) {
    const Graph& graph = *draft.step.graph;
    draft.accumulation.lasting = std::make_shared<LastingGradients>(draft.tracer);
    draft.updateRule.hasWideGradients = true;
    draft.tracer.sparseGradients = false;
    const auto gradients = std::make_shared<WeightGradients>(draft.step, draft.tracer, draft.accumulation.lasting);
    const Table<OpId, char> heads = languageModelHeads(draft.step);
    Table<TensorId, int> readers(graph.tensors.size(), 0);
    for (const OpId id : graph.ops.ids()) {
        const int data = axes.dataOfLinear(id);
        if (data < 0) continue;
        const WeightGradients::Layer layer{data, readers[graph.ops[id].inputs[data]]++, heads[id] != 0};
        Instruction& instruction = draft.program.instructions[id];
        instruction.lower = [gradients, layer, rule = instruction.loweringOf(graph.ops[id])](Invocation& call) {
            return gradients->run(call, layer, rule);
        };
    }
}

Values passInputOn(Invocation& call) {
    return {call.input(0)};
}

/// The fused cross-entropy widens logits as it reads them.
void keepLogitsNarrow(Draft& draft, const AxisFollower& axes) {
    const Graph& graph = *draft.step.graph;
    for (const OpId loss : graph.ops.ids()) {
        if (graph.ops[loss].type != "cross_entropy_loss" || !draft.program.instructions[loss].fused) continue;
        OpId id = graph.tensors[graph.ops[loss].inputs[0]].producer;
        while (id && axes.onlyReshapes(id)) id = graph.tensors[graph.ops[id].inputs[0]].producer;
        if (id && graph.ops[id].type == "to") draft.program.instructions[id].lower = passInputOn;
    }
}

/// The router's weights scale the experts' inner activations, so their results need not be saved.
void fuseCombining(Draft& draft, const OpMatcher& match, const Mixture& mixture) {
    const Graph& graph = *draft.step.graph;
    // transformers blanks the rows of other ranks' experts, and here there are none.
    for (const OpId product : mixture.products) {
        const OpId cast = match.maker(match.input(product), {"to"});
        for (const OpId blanking : {match.maker(match.input(cast ? cast : product), {"masked_fill", "masked_fill_"}),
                                    match.reader(product, {"masked_fill", "masked_fill_"})}) {
            if (blanking) draft.program.instructions[blanking].lower = passInputOn;
        }
    }
    if (mixture.combining.empty()) return;
    std::vector<TensorId> operands{graph.ops[mixture.products.back()].outputs[0]};
    for (const OpId id : mixture.combining) {
        for (const TensorId input : graph.ops[id].inputs) {
            if (input != operands[0] && std::ranges::count(mixture.combining, graph.tensors[input].producer) == 0)
                operands.push_back(input);
        }
    }
    match.fuse(draft.program, {mixture.combining.begin(), mixture.combining.end() - 1}, mixture.combining.back(),
               [operands](OperatorRunner& runner, Invocation& call) {
                   const Values inputs = runner.fetch(operands);
                   return runSimple(call.t, {{.name = "unpermute", .opaque = true},
                                             {"unpermute_backward"},
                                             inputs,
                                             {inputs.begin() + 1, inputs.end()},
                                             {contiguousLayout(call.shape(), inputs[0]->dtype)}});
               });
}

}  // namespace

void runAsMegatron(Draft& draft) {
    const Graph& graph = *draft.step.graph;
    const AxisFollower axes(graph);
    keepLogitsNarrow(draft, axes);
    if (const std::vector<Mixture> mixtures = findMixtures(graph, axes); !mixtures.empty()) {
        const OpMatcher match(graph);
        for (const Mixture& mixture : mixtures) fuseCombining(draft, match, mixture);
    }
    const Setup& setup = draft.setup;
    if (!shardedStatesOf(setup).gradients && setup.updateTime == UpdateTime::AfterBackward &&
        setup.sharder != Sharder::DeepSpeed && !recordsUpdates(graph))
        addToLastingGradients(draft, axes);
}

}  // namespace tidemark
