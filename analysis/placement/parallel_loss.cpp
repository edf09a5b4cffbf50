#include "analysis/ops/primitives.h"
#include "analysis/placement/rank.h"

namespace tidemark {

Value parallelCrossEntropy(const Exchange& exchange, Value logits, Value target, const Shape& shape) {
    Tracer& t = exchange.tracer();
    const int first = t.now();
    const DType wide = promote(logits->dtype, DType::Float32);
    const auto overRanks = [&](std::string_view kernel, Value x) {
        const Layout each = contiguousLayout(target->shape, wide);
        Value own = t.launch({.name = kernel, .gathers = kernel == "gather"}, {x}, each);
        return exchange.launch(Collective::AllReduce, Group::Tensor, bytesOfLayout(each), {own}, {each})[0];
    };
    const auto lessEach = [&](Value x, Value perToken) {
        return t.launch({.name = "sub", .elementwise = true}, {x, perToken}, contiguousLayout(x->shape, wide));
    };
    const Node node = t.node({logits});
    Value x = logits->dtype == wide ? logits : elementwise(t, "_to_copy", {logits}, wide);
    Value shifted = lessEach(x, overRanks("amax", x));
    Value logProbabilities = lessEach(shifted, overRanks("sum", elementwise(t, "exp", {shifted})));
    if (logits->dtype != wide) logProbabilities = elementwise(t, "_to_copy", {logProbabilities}, logits->dtype);
    t.hold({x, shifted});
    node.save({logProbabilities, target});
    Value loss = t.launch({"sum"}, {overRanks("gather", logProbabilities)}, contiguousLayout(shape, logits->dtype));
    t.makeOpaque(first);
    return node.backward(loss, [&t, logProbabilities, target](Value grad) {
        // (minus one at each target + the probabilities) x the loss's gradient, as one Python expression.
        return t.asGraph([&] {
            Value targets = t.launch({"zeros_like"}, {target}, layoutLike(*logProbabilities));
            Value sum = elementwise(t, "add", {targets, elementwise(t, "exp", {logProbabilities})});
            Value result = t.launch({.name = "mul", .elementwise = true}, {sum, grad}, layoutLike(*sum));
            t.hold(targets);
            return Values{result};
        });
    });
}

}  // namespace tidemark
