// Each rank runs the graph on its part of the sequence. Only attention needs the others' tokens.
#include <fmt/format.h>

#include <set>

#include "analysis/placement/placement.h"
#include "analysis/placement/rank.h"
#include "analysis/step/collective.h"
#include "analysis/step/sizes.h"

namespace tidemark {
namespace {

using AttentionRule = std::function<Values(Invocation&)>;

/// From all heads of some tokens to some heads of all tokens, or back.
Value swapHeadsAndTokens(const Exchange& exchange, Value x, bool toHeads) {
    const int ranks = exchange.setup().contextParallel;
    Shape shape = x->shape;
    std::int64_t& cut = shape.end()[toHeads ? -3 : -2];
    cut = std::max<std::int64_t>(1, cut / ranks);
    shape.end()[toHeads ? -2 : -3] *= ranks;
    // The heads of a token lie together, as they do in a linear layer's result.
    Shape stored = shape;
    std::swap(stored.end()[-3], stored.end()[-2]);
    Layout layout = contiguousLayout(stored, x->dtype);
    layout.shape = shape;
    std::swap(layout.strides.end()[-3], layout.strides.end()[-2]);

    Value packed = exchange.reorder(x, contiguousLayout(x->shape, x->dtype));
    Value received = exchange.launch(Collective::AllToAll, Group::Context, bytesOfLayout(*x), {packed}, {layout})[0];
    return exchange.reorder(received, layout);
}

Value exchangeHeads(const Exchange& exchange, Value x, bool toHeads) {
    return exchange.tracer().node({x}).backward(swapHeadsAndTokens(exchange, x, toHeads), [=](Value grad) {
        return Values{swapHeadsAndTokens(exchange, grad, !toHeads)};
    });
}

Values attendByAllToAll(const Exchange& exchange, const AttentionRule& attend, Invocation& call) {
    for (int i = 0; i < 3; ++i) call.inputs[i] = exchangeHeads(exchange, call.input(i), true);
    if (Value mask = call.tensor("attn_mask"); mask != nullptr && mask->rank() >= 2) {
        Shape whole = mask->shape;
        whole.back() = call.input(1)->size(-2);
        if (mask->size(-2) > 1) whole.end()[-2] = call.input(0)->size(-2);
        if (mask->rank() > 2 && mask->size(-3) > 1) whole.end()[-3] = call.input(0)->size(-3);
        call.inputs.back() = asPart(call.t, mask, whole);
    }
    return {exchangeHeads(exchange, attend(call).at(0), false)};
}

/// Keys and values go round the ring, and in backward their gradients go with them in float32. One block arrives
/// while another is used, and the results are added up in float32.
Values attendByRing(const Exchange& exchange, const AttentionRule& attend, Invocation& call) {
    Tracer& t = call.t;
    Value query = call.input(0);
    const std::int64_t elements = call.input(1)->elements() + call.input(2)->elements();
    const Bytes block = packedBytes(query->dtype, elements);
    const auto pass = [=, sums = packedBytes(DType::Float32, query->elements())](Bytes bytes, const Values& reads) {
        return exchange.launch(Collective::Send, Group::Context, bytes, reads,
                               {contiguousLayout({2 * bytes + sums}, DType::Opaque)},
                               exchange.setup().contextParallel - 1)[0];
    };
    // The buffers of backward are made before attention's node runs, and freed after it.
    const auto inBackward = std::make_shared<Value>();
    call.inputs[0] = t.node({query}).backward(t.detach(query), [&t, inBackward](Value grad) {
        t.hold(*inBackward);
        return Values{grad};
    });
    Value buffers = pass(block, {call.input(1), call.input(2)});
    Value result = attend(call).at(0);
    t.hold(buffers);
    return {t.node({result}).backward(t.detach(result), [=](Value grad) {
        *inBackward = pass(block + packedBytes(DType::Float32, elements), {grad});
        return Values{grad};
    })};
}

/// Pads each sequence until it can be cut evenly, and takes this rank's part.
bool bindPartOfSequence(const RankProgram& rank) {
    Step& step = rank.step;
    const Graph& graph = *step.graph;
    std::set<std::string> labels;
    for (const Axis& axis : rank.structure.queries) labels.insert(labelOfAxis(graph, axis));
    const std::vector<std::int64_t> whole = step.symbols;
    const std::int64_t context = step.setup.contextParallel;
    const std::int64_t finest = context * (splitsSequence(step.setup) ? step.setup.tensorParallel : 1);
    for (std::size_t i = 0; i < whole.size(); ++i) {
        if (!labels.contains(graph.symbols[i].label)) continue;
        const std::int64_t parts = whole[i] >= finest ? finest : context;
        const std::int64_t padded = (whole[i] + parts - 1) / parts * parts;
        step.symbols[i] = padded / context;
        if (padded == whole[i]) continue;
        rank.exchange.tracer().assume(fmt::format("The {} is taken to be padded to {}, so that {} ranks can share it.",
                                                  graph.symbols[i].label, padded, parts));
    }
    return step.symbols != whole;
}

}  // namespace

void splitSequence(const RankProgram& rank) {
    Step& step = rank.step;
    const Graph& graph = *step.graph;
    const auto keysOf = [&](OpId id) { return step.shapes[graph.ops[id].inputs[1]].end()[-2]; };
    std::vector<std::int64_t> wholeKeys;
    for (const OpId id : rank.structure.fusedAttentions) wholeKeys.push_back(keysOf(id));
    if (!bindPartOfSequence(rank)) return;
    for (const TensorId id : graph.tensors.ids()) {
        const std::vector<Size>& sizes = graph.tensors[id].shape;
        for (std::size_t dim = 0; dim < sizes.size(); ++dim) step.shapes[id][dim] = valueOf(sizes[dim], step);
    }
    const auto attend = step.setup.contextExchange == ContextExchange::Ring ? attendByRing : attendByAllToAll;
    for (std::size_t i = 0; i < wholeKeys.size() && step.setup.contextParallel > 1; ++i) {
        const OpId id = rank.structure.fusedAttentions[i];
        if (keysOf(id) == wholeKeys[i]) continue;
        Instruction& instruction = rank.program.instructions[id];
        instruction.lower = [attend, exchange = rank.exchange, inner = instruction.loweringOf(graph.ops[id])](
                                Invocation& call) { return attend(exchange, inner, call); };
    }
}

void priceRings(Step& step) {
    const int ranks = step.setup.contextParallel;
    if (ranks == 1) return;
    Kernel* passing = nullptr;
    for (Kernel& kernel : step.kernels) {
        if (isCollective(kernel)) passing = kernel.name == "send" ? &kernel : nullptr;
        if (passing == nullptr || kernel.op != passing->op || kernel.matrixFlops == 0) continue;
        passing->seconds = std::max(0.0, passing->seconds - (ranks - 1) * kernel.seconds);
        kernel.seconds *= ranks;
        kernel.arithmeticSeconds *= ranks;
        kernel.matrixFlops *= ranks;
        kernel.bytesMoved *= ranks;
    }
}

}  // namespace tidemark
