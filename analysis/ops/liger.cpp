#include "analysis/ops/liger.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "analysis/ops/primitives.h"

namespace tidemark::liger {
namespace {

std::int64_t partsOf(std::int64_t whole, std::int64_t part) {
    return (whole + part - 1) / std::max<std::int64_t>(part, 1);
}

/// In place, where that is safe. The library itself does not ask.
Value overGradient(Tracer& t, const Work& work, Value grad, const Values& reads) {
    if (grad->isDense() && t.soleOwner(grad) && t.step().storages[grad->storage].role == StorageRole::Temporary)
        return t.overwrite(work, grad, reads);
    Values all = reads;
    all.push_back(grad);
    return t.launch(work, all, layoutLike(*grad));
}

/// Records a backward that returns what was saved as the gradients of `inputs`. A storage cannot change its role, so
/// one node runs the kernel and frees the saves, and the next allocates the gradients in their place.
Value returningSaved(Tracer& t, const Values& inputs, const Values& saved, Value result, const Work& backward) {
    Value between = t.node(inputs).backward(
        t.detach(result), [&t, inputs](Value) { return gradientsFor(t, {.name = "empty", .passes = 0}, {}, inputs); });
    const Node node = t.node({between});
    node.save(saved);
    return node.backward(result, [&t, saved, backward](Value grad) {
        Values reads = saved;
        reads.push_back(grad);
        t.launchMany(backward, reads, {});
        return Values{grad};
    });
}

}  // namespace

Value rmsNorm(Tracer& t, Value x, Value weight) {
    x = contiguous(t, x);
    const Node node = t.node({x, weight});
    const Layout scales = contiguousLayout({x->elements() / std::max<std::int64_t>(x->size(-1), 1)}, DType::Float32);
    const Values made = t.launchMany({"liger_rms_norm"}, {x, weight}, {contiguousLayout(x->shape, x->dtype), scales});
    const Values saved{x, weight, made[1]};
    node.save(saved);
    return node.backward(made[0], [&t, saved, weight](Value grad) {
        Value forInput = overGradient(t, {"liger_rms_norm_backward"}, grad, saved);
        return Values{forInput, needsGrad(weight) ? t.launch({"sum"}, {}, layoutLike(*weight)) : nullptr};
    });
}

Value rope(Tracer& t, Value x, Value cos, Value sin) {
    const Node node = t.node({x});
    // It rotates in place. A new tensor, made as the old one is freed, takes the same memory and can be recomputed.
    Value result = t.launch({"liger_rope"}, {x, cos, sin}, layoutLike(*x));
    node.save(Values{cos, sin});
    return node.backward(result, [&t, cos, sin](Value grad) {
        return Values{overGradient(t, {"liger_rope"}, grad, {cos, sin})};
    });
}

Value gatedProduct(Tracer& t, Value gate, Value up) {
    const Values inputs{contiguous(t, gate), contiguous(t, up)};
    Value result = t.launch({"liger_swiglu"}, inputs, contiguousLayout(gate->shape, gate->dtype));
    // It reads three tensors and writes two.
    return returningSaved(t, inputs, inputs, result, {.name = "liger_swiglu_backward", .passes = 5.0 / 3});
}

Value crossEntropy(Tracer& t, Value logits, Value target) {
    // Once for the softmax's sum, and then it reads them again and writes their gradient over them.
    const Work work{.name = "liger_cross_entropy", .passes = 3};
    Value loss = t.launch(work, {logits, target}, contiguousLayout({}, logits->dtype));
    return returningSaved(t, {logits}, {logits}, loss, {.name = "equal", .passes = 0});
}

Value linearCrossEntropy(Tracer& t, Value hidden, Value weight, Value bias, Value target, DType computed) {
    const std::int64_t width = weight->size(1);
    const std::int64_t vocabulary = weight->size(0);
    const std::int64_t tokens = target->elements();
    // A chunk's logits are about as large as all the hidden states.
    const auto each = static_cast<std::int64_t>(
        std::bit_ceil(static_cast<std::uint64_t>(partsOf(tokens, partsOf(vocabulary, width)))));
    const Values inputs{hidden, weight, bias};
    Values sums;
    for (Value input : inputs) {
        if (needsGrad(input))
            sums.push_back(t.launch({"zeros_like"}, {}, contiguousLayout(input->shape, input->dtype)));
    }
    const bool wasEnabled = std::exchange(t.gradEnabled, false);
    Value narrow = cast(t, weight, computed);
    t.gradEnabled = wasEnabled;
    Value previous = nullptr;
    for (std::int64_t first = 0; first < tokens; first += each) {
        const Shape shape{std::min(each, tokens - first), vocabulary};
        const Work product{"mm", 2.0 * static_cast<double>(elementsOf(shape)) * static_cast<double>(width)};
        Value rows = t.untracked(hidden, {shape[0], width}, {width, 1});
        Value logits = t.launch(product, {rows, narrow, bias}, contiguousLayout(shape, computed));
        t.hold(std::exchange(previous, logits));  // The loop's variable is rebound only now.
        t.launchMany({.name = "liger_cross_entropy", .passes = 3}, {logits, target}, {});
        if (needsGrad(hidden)) t.launch(product, {logits, narrow}, contiguousLayout(rows->shape, computed));
        if (!needsGrad(weight)) continue;
        Value sum = sums[needsGrad(hidden) ? 1 : 0];
        Value part = t.launch(product, {logits, rows}, contiguousLayout(weight->shape, computed));
        if (sum->dtype != DType::Float32) part = t.launch({"_to_copy"}, {part}, layoutLike(*part, DType::Float32));
        t.launchMany({"add_"}, {sum, sum, part}, {});
    }
    Value loss = t.launch({"sum"}, {target}, contiguousLayout({}, DType::Float32));
    t.hold(sums);
    t.hold(hidden);
    return returningSaved(t, inputs, sums, loss, {.name = "equal", .passes = 0});
}

}  // namespace tidemark::liger
