#include "analysis/passes/chunked_loss.h"

#include <algorithm>

#include "analysis/forward/operator_runner.h"
#include "analysis/passes/loss_chain.h"
#include "analysis/support/error.h"

namespace tidemark {
namespace {

constexpr std::string_view cannotChunk = "the loss cannot be chunked";

/// The head's operands as the first run of a chunk takes them.
struct HeadOperands {
    Values stored;  ///< Hidden states, weight and bias (or null).
    Values cached;  ///< The same, with autocast's cached copies in the place of trainable parameters.
    std::optional<DType> autocast;
};

/// As `Tensor.chunk` along the first dimension: the last may be shorter, and there may be fewer than asked for.
Values chunksOf(Tracer& t, Value whole, int count) {
    const std::int64_t rows = whole->size(0);
    const std::int64_t each = (rows + count - 1) / count;
    Values chunks;
    for (std::int64_t first = 0; first < rows; first += each) {
        Shape shape = whole->shape;
        shape[0] = std::min(each, rows - first);
        chunks.push_back(t.view(whole, std::move(shape), whole->strides));
    }
    t.node({whole}).backward(chunks, [&t, whole](const Values& grads) {
        return Values{t.launch({"cat"}, grads, contiguousLayout(whole->shape, whole->dtype))};
    });
    return chunks;
}

Value logitsOf(Tracer& t, Values operands, const HeadOperands& head) {
    for (std::size_t i = 0; head.autocast && i < operands.size(); ++i) {
        Value& operand = operands[i];
        if (t.phase == Phase::Forward || head.cached[i] == head.stored[i]) {
            operand = cast(t, operand, *head.autocast);
        } else {
            // Autocast's cache is gone by now, so each chunk casts the parameter anew.
            Value copy = t.launch({"_to_copy"}, {head.stored[i]}, *operand);
            operand = t.node({operand}).backward(copy, [](Value grad) { return Values{grad}; });
        }
    }
    return linear(t, operands[0], operands[1], operands[2]);
}

Value scaled(Tracer& t, Value logits, const LossChain& chain) {
    for (const OpId id : chain.between) {
        const std::string& type = t.step().graph->ops[id].type;
        if (type == "mul" || type == "div") logits = multiply(t, logits, nullptr);
        if (type == "tanh") logits = runSimple(t, {{"tanh"}, {"tanh_backward"}, {logits}, {}, {*logits}, true}).front();
    }
    return logits;
}

HeadOperands operandsOfHead(OperatorRunner& runner, OpId id) {
    HeadOperands head{.stored = runner.fetch(runner.t.step().graph->ops[id].inputs),
                      .autocast = runner.instruction(id).autocast};
    head.stored.resize(3);
    head.cached = head.stored;
    if (head.autocast) {
        for (const int parameter : {2, 1})
            head.cached[parameter] = runner.cachedCast(head.stored[parameter], *head.autocast);
    }
    return head;
}

Value runChunkedLoss(const LossChain& chain, int chunks, const HeadOperands& head, const Invocation& loss) {
    Tracer& t = loss.t;
    const int firstKernel = t.now();
    Value hidden = head.stored[0];
    const std::int64_t tokens = loss.input(1)->elements();
    if (tokens == 0 || hidden->elements() != tokens * hidden->size(-1))
        refuse("{}: there is not one label for each token", cannotChunk);
    Value rows = reshape(t, hidden, {tokens, hidden->size(-1)});
    const Values targets = chunksOf(t, reshape(t, loss.input(1), {tokens}), chunks);
    const Values inputs = chunksOf(t, rows, chunks);

    Values losses;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
        const auto body = [&t, &op = loss.op, chain, head, target = targets[i]](const Values& operands) {
            Value logits = cast(t, scaled(t, logitsOf(t, operands, head), chain), DType::Float32);
            Invocation call{t, op, {logits, target}};
            Value sum = RuleTable::instance().find(op.type)->lower(call).front();
            t.hold(logits);
            return sum;
        };
        losses.push_back(t.checkpoint({inputs[i], head.cached[1], head.cached[2]}, {inputs[i], targets[i]}, body));
    }
    Value total = losses.front();
    for (std::size_t i = 1; i < losses.size(); ++i) total = add(t, total, losses[i]);
    Value mean = multiply(t, total, nullptr);
    t.hold(hidden);
    // These kernels have a checkpoint of their own, so a plan cannot name them.
    t.makeOpaque(firstKernel);
    t.assume(
        "The chunked loss changes rounding. tidemark.apply puts it into transformers' causal language models only.");
    return mean;
}

}  // namespace

void chunkLoss(const Step& step, Program& program, int chunks) {
    const LossChain chain = findLossChain(step, cannotChunk);
    chain.absorbInto(program);
    program.instructions[chain.loss].fused = [chain, chunks](OperatorRunner& runner, Invocation& loss) {
        return Values{runChunkedLoss(chain, chunks, operandsOfHead(runner, chain.head), loss)};
    };
}

}  // namespace tidemark
