// Convolution, pooling and resampling.
#include <utility>

#include "analysis/ops/rule.h"

namespace tidemark {
namespace {

/// A generated kernel writes its result in whatever layout is wanted, so only what the step is given needs a copy.
Value inChannelsLast(Tracer& t, Value x) {
    const bool liesSo = x->isChannelsLast() || x->size(1) == 1 || x->size(2) * x->size(3) == 1;
    if (liesSo || t.step().storages[x->storage].creator >= 0) return x;
    return copyAs(t, channelsLastCopy, x, layoutLike(*x));
}

Values lowerConvolution(Invocation& c) {
    padForSameSize(c);
    const bool laidOut = c.t.isCompiled() && c.t.channelsLast && c.input(0)->rank() == 4;
    for (int operand = 0; laidOut && operand < 2; ++operand) c.inputs[operand] = inChannelsLast(c.t, c.input(operand));
    Value x = c.input(0);
    Value weight = c.input(1);
    const bool transposed = c.op.type.starts_with("conv_transpose") || c.integer("transposed", 0) != 0;
    // Each element on the side that is not spread out meets one filter.
    const double filter =
        static_cast<double>(weight->elements()) / static_cast<double>(std::max<std::int64_t>(weight->size(0), 1));
    const double flops = 2 * filter * static_cast<double>(transposed ? x->elements() : elementsOf(c.shape()));
    const int gradients = static_cast<int>(needsGrad(x)) + static_cast<int>(needsGrad(weight));
    Work forward{"convolution", flops, Engine::Convolution};
    Work backward{"convolution_backward", flops * gradients, Engine::Convolution};
    const bool planar = !laidOut && !x->isChannelsLast() && !weight->isChannelsLast();
    if (planar && filter > static_cast<double>(weight->size(1)))
        forward.access = backward.access =
            weight->size(1) == 1 && c.integer("groups", 1) > 1 ? Access::Depthwise : Access::Reordered;
    // oneDNN reorders all operands into scratch copies.
    forward.copiesOperands = backward.copiesOperands = !c.t.onCuda() && !laidOut;
    if (!c.t.onCuda() && laidOut) forward.workspace = backward.workspace = weight->touchedBytes();
    // cuDNN copies them to channels-last, for one gradient at a time. A 1x1 filter without a stride is a plain matrix
    // product, and depthwise convolutions have PyTorch's own kernels.
    const bool strided = forward.access == Access::Direct && elementsOf(c.integers("stride")) > 1;
    if (c.t.onCuda() && planar && (forward.access == Access::Reordered || strided))
        forward.workspace = backward.workspace =
            packedBytes(x->dtype, x->elements() + weight->elements() + elementsOf(c.shape()));
    return runSimple(c.t, {forward,
                           backward,
                           c.inputs,
                           {x, weight},
                           {imageLayout(c.shape(), x->dtype, weight->isChannelsLast() ? *weight : *x)}});
}

Values lowerMaxPool(Invocation& c) {
    Value x = c.input(0);
    const bool flat = c.op.type.find("3d") == std::string::npos;
    const Work forward{.name = flat ? "max_pool2d_with_indices" : "max_pool3d_with_indices",
                       .opaque = c.op.type.starts_with("adaptive")};
    const Work backward{flat ? "max_pool2d_with_indices_backward" : "max_pool3d_with_indices_backward"};
    // The compiler stores only each maximum's place within its window.
    const bool lean = c.t.isCompiled() && !forward.opaque;
    Values results = runSimple(
        c.t, {forward,
              backward,
              {x},
              {x},
              {imageLayout(c.shape(), x->dtype, *x), imageLayout(c.shape(), lean ? DType::Int8 : DType::Int64, *x)}});
    if (c.op.type.starts_with("adaptive") || c.op.outputs.size() == 1)
        results.resize(c.op.outputs.size(), results.back());
    return results;
}

Values lowerResample(Invocation& c, std::string_view forward, std::string_view backward, bool savesInput) {
    Value x = c.input(0);
    return runSimple(
        c.t,
        {{forward}, {backward}, c.inputs, savesInput ? c.inputs : Values{}, {imageLayout(c.shape(), x->dtype, *x)}});
}

Values lowerAdaptiveAverage(Invocation& c) {
    Tracer& t = c.t;
    Value x = c.input(0);
    if (elementsOf(c.integers("output_size")) != 1)
        return c.op.type.ends_with("3d")
                   ? lowerResample(c, "_adaptive_avg_pool3d", "_adaptive_avg_pool3d_backward", true)
                   : lowerResample(c, "_adaptive_avg_pool2d", "_adaptive_avg_pool2d_backward", true);
    return {t.node({x}).backward(t.launch({"mean"}, {x}, c.contiguous()), [&t, x](Value grad) {
        return Values{elementwise(t, "div", {expand(t, grad, x->shape)})};
    })};
}

}  // namespace

void padForSameSize(Invocation& c) {
    if (c.text("padding", "") != "same" || !c.op.type.starts_with("conv") || std::exchange(c.padded, true)) return;
    Value x = c.input(0);
    const Shape dilation = c.integers("dilation");
    Shape shape = x->shape;
    for (int back = 1; back <= c.input(1)->rank() - 2; ++back) {
        const std::int64_t step = std::ssize(dilation) < back ? 1 : *(dilation.end() - back);
        shape.at(x->axis(-back)) += step * (c.input(1)->size(-back) - 1) % 2;
    }
    if (shape != x->shape) c.inputs[0] = padded(c.t, x, shape);
}

void addImageRules(RuleTable& table) {
    table.add({"conv1d", "conv2d", "conv3d", "conv_transpose1d", "conv_transpose2d", "conv_transpose3d", "convolution"},
              lowerConvolution, Autocast::Lower);
    table.add({"max_pool1d", "max_pool2d", "max_pool3d", "max_pool2d_with_indices", "max_pool3d_with_indices",
               "adaptive_max_pool1d", "adaptive_max_pool2d", "adaptive_max_pool3d"},
              lowerMaxPool);
    table.add({"avg_pool1d", "avg_pool2d"},
              [](Invocation& c) { return lowerResample(c, "avg_pool2d", "avg_pool2d_backward", true); });
    table.add(
        {"avg_pool3d"}, [](Invocation& c) { return lowerResample(c, "avg_pool3d", "avg_pool3d_backward", true); },
        Autocast::Float32OnCpu);
    table.add({"adaptive_avg_pool1d", "adaptive_avg_pool2d", "adaptive_avg_pool3d", "_adaptive_avg_pool2d",
               "_adaptive_avg_pool3d"},
              lowerAdaptiveAverage);
    table.add(
        {"upsample_nearest1d", "upsample_nearest2d", "upsample_nearest3d", "_upsample_nearest_exact1d",
         "_upsample_nearest_exact2d", "_upsample_nearest_exact3d", "upsample_linear1d", "upsample_bilinear2d",
         "upsample_bicubic2d", "upsample_trilinear3d", "_upsample_bilinear2d_aa", "_upsample_bicubic2d_aa"},
        [](Invocation& c) { return lowerResample(c, c.op.type, "upsample_backward", false); }, Autocast::Float32OnCuda);
    table.add(
        {"grid_sampler", "grid_sampler_2d"},
        [](Invocation& c) { return lowerResample(c, "grid_sampler_2d", "grid_sampler_2d_backward", true); },
        Autocast::Float32);
}

}  // namespace tidemark
