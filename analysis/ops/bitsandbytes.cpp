#include "analysis/ops/bitsandbytes.h"

#include <utility>

#include "analysis/ops/primitives.h"

namespace tidemark {
namespace {

/// Only one expert's matrix is there at a time, but each is written and read.
Value unpacked(Tracer& t, const PackedWeight& weight, DType dtype) {
    const Layout layout = contiguousLayout(weight.shape, dtype);
    const auto packed = static_cast<double>(weight.packed->touchedBytes());
    const auto one = static_cast<double>(layout.touchedBytes());
    const double passes = (packed + static_cast<double>(2 * weight.experts - 1) * one) / (packed + one);
    return t.launch({.name = "dequantize", .passes = passes}, {weight.packed}, layout);
}

Work productOf(const Var& x, const PackedWeight& weight) {
    return {"mm", 2.0 * static_cast<double>(x.elements()) * static_cast<double>(weight.shape[0])};
}

/// On CUDA it quantises its input too, and multiplies integers.
Value integerProduct(Tracer& t, Value x, const PackedWeight& weight, Value bias) {
    Value narrow =
        t.launch({"int8_vectorwise_quant"}, {cast(t, x, DType::Float16)}, contiguousLayout(x->shape, DType::Int8));
    Shape shape = x->shape;
    shape.back() = weight.shape[0];
    Value sums = t.launch(productOf(*x, weight), {narrow, weight.packed}, contiguousLayout(shape, DType::Int32));
    t.computesIn(DType::Float16);
    Value result =
        cast(t, t.launch({"int8_mm_dequant"}, {sums, bias}, contiguousLayout(shape, DType::Float16)), x->dtype);
    t.hold({narrow, sums});
    return result;
}

}  // namespace

Bytes quantisedBytes(const Layout& weight, FrozenWeights format) {
    constexpr std::int64_t block = 64;
    constexpr std::int64_t blockOfScales = 256;
    const std::int64_t count = weight.elements();
    if (format == FrozenWeights::Int8)
        return count + 4 * elementsOf(Shape(weight.shape.begin(), weight.shape.end() - 1));
    const std::int64_t scales = (count + block - 1) / block;
    const bool nested = format == FrozenWeights::Int4Nested;
    return (count + 1) / 2 + (nested ? scales + 4 * ((scales + blockOfScales - 1) / blockOfScales) : 4 * scales);
}

Value quantisedLinear(Tracer& t, Value x, const PackedWeight& weight, Value bias) {
    const bool eightBits = weight.format == FrozenWeights::Int8;
    const DType given = x->dtype;
    const DType computed = eightBits && t.onCuda() ? given : weight.computed;
    if (!eightBits) x = cast(t, x, computed);
    const Node node = t.node({x, bias});
    node.save(weight.packed);
    // An attribute of the node, which backward never reads and no checkpoint sees.
    if (eightBits) node.keep({x});
    const bool wasEnabled = std::exchange(t.gradEnabled, false);
    Value result = eightBits && t.onCuda() ? integerProduct(t, x, weight, bias)
                                           : linear(t, cast(t, x, computed), unpacked(t, weight, computed), bias);
    t.gradEnabled = wasEnabled;
    node.backward(result, [&t, x, weight](Value grad) {
        if (!needsGrad(x)) return Values{nullptr, grad};
        return Values{matmul(t, cast(t, grad, x->dtype), unpacked(t, weight, x->dtype)), grad};
    });
    Value returned = eightBits ? result : cast(t, result, given);
    t.hold(x);
    return returned;
}

Value quantisedExperts(Tracer& t, Value rows, const PackedWeight& gateAndUp, const PackedWeight& down) {
    const std::int64_t count = rows->size(0);
    const auto layoutOf = [dtype = rows->dtype](std::int64_t height, std::int64_t width) {
        return contiguousLayout({height, width}, dtype);
    };
    const std::int64_t hidden = down.shape[1];
    const std::int64_t share = (count + down.experts - 1) / down.experts;
    const auto product = [&t, count](const PackedWeight& weight, Values reads, const Layout& result) {
        reads.push_back(unpacked(t, weight, weight.computed));
        const double flops = 2.0 * static_cast<double>(count) * static_cast<double>(elementsOf(weight.shape));
        Value made = t.launch({"mm", flops}, reads, result);
        t.computesIn(weight.computed);
        return made;
    };
    const Node node = t.node({rows});
    Value both = product(gateAndUp, {rows}, layoutOf(count, 2 * hidden));
    Value activated = t.launch({.name = "silu", .passes = 2.0 / 3}, {both}, layoutOf(count, hidden));
    // What an expert does not save is freed before the next one runs.
    Value gated = t.launch({"mul"}, {both, activated}, layoutOf(share, hidden));
    Value result = product(down, {gated}, layoutOf(count, down.shape[0]));
    node.save(Values{both, activated, gateAndUp.packed, down.packed});
    return node.backward(result, [=, &t](Value grad) {
        Value forGated = product(down, {grad}, layoutOf(share, hidden));
        Value forBoth =
            t.launch({.name = "silu_backward", .passes = 3}, {forGated, both, activated}, layoutOf(share, 2 * hidden));
        return Values{product(gateAndUp, {forBoth}, layoutOf(count, gateAndUp.shape[1]))};
    });
}

}  // namespace tidemark
