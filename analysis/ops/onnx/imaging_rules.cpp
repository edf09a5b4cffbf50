// ONNX's convolutions, pools, resampling and signal transforms.
#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "analysis/ops/onnx/translator.h"

namespace tidemark::onnx {
namespace {

/// How a kernel slides along each spatial dimension.
class Window {
public:
    Window(const Call& c, Shape kernel)
        : kernel_(std::move(kernel)),
          strides_(c.integers("strides")),
          dilations_(c.integers("dilations")),
          pads_(c.integers("pads")),
          same_(c.text("auto_pad", "").starts_with("SAME")),
          roundsUp_(c.integer("ceil_mode", 0) != 0) {
        if (c.text("auto_pad", "") == "VALID") pads_.clear();
    }

    /// How many places it takes on an input of this size.
    std::int64_t places(int dim, std::int64_t size) const {
        if (same_) return divideUp(size, stride(dim));
        const std::int64_t room = size + before(dim) + after(dim) - extent(dim);
        if (!roundsUp_) return divideDown(room, stride(dim)) + 1;
        // A last window that would start in the padding is left out.
        const std::int64_t last = divideUp(room, stride(dim));
        return times(last, stride(dim)) >= size + before(dim) ? last : last + 1;
    }

    /// The size that this many places cover.
    std::int64_t covered(int dim, std::int64_t places, std::int64_t extra) const {
        if (same_) return times(places, stride(dim));
        return times(places - 1, stride(dim)) + extent(dim) + extra - before(dim) - after(dim);
    }

private:
    std::int64_t stride(int dim) const { return strides_.empty() ? 1 : strides_.at(dim); }
    std::int64_t extent(int dim) const {
        return times(kernel_.at(dim) - 1, dilations_.empty() ? 1 : dilations_.at(dim)) + 1;
    }
    std::int64_t before(int dim) const { return pads_.empty() ? 0 : pads_.at(dim); }
    std::int64_t after(int dim) const { return pads_.empty() ? 0 : pads_.at(dim + kernel_.size()); }

    Shape kernel_, strides_, dilations_, pads_;
    bool same_, roundsUp_;
};

Shape spatialSizes(const Operand& x) {
    if (x.rank() < 3) throw std::out_of_range("rank");
    return {x.shape.begin() + 2, x.shape.end()};
}

Shape slidOver(const Call& c, std::int64_t channels, Shape kernel) {
    const Window window(c, std::move(kernel));
    Shape shape{c.x().size(0), channels};
    for (const std::int64_t size : spatialSizes(c.x()))
        shape.push_back(window.places(static_cast<int>(shape.size()) - 2, size));
    return shape;
}

Shape spreadOut(const Call& c, std::int64_t channels, Shape kernel) {
    const Window window(c, std::move(kernel));
    const Shape extra = c.integers("output_padding");
    Shape shape{c.x().size(0), channels};
    for (const std::int64_t size : spatialSizes(c.x())) {
        const int dim = static_cast<int>(shape.size()) - 2;
        shape.push_back(window.covered(dim, size, extra.empty() ? 0 : extra.at(dim)));
    }
    return shape;
}

void convolve(Call& c, const Operand& weight, DType dtype) {
    if (c.x().size(1) != times(weight.size(1), c.integer("group", 1)))
        refuse("a weight of shape {} does not fit an input of shape {}", formatShape(weight.shape),
               formatShape(c.x().shape));
    c.result(slidOver(c, weight.size(0), spatialSizes(weight)), dtype);
}

void inferConvTranspose(Call& c) {
    Shape shape = spreadOut(c, times(c.x(1).size(1), c.integer("group", 1)), spatialSizes(c.x(1)));
    const Shape stated = c.integers("output_shape");
    std::copy_n(stated.rbegin(), std::min(stated.size(), shape.size() - 2), shape.rbegin());
    c.result(std::move(shape));
}

void lowerConvolution(Call& c) {
    const bool normalises = c.has(foldedBatchNorm) && c.translator.training();
    const Operand bias = c.optional(normalises ? INT32_MAX : 2);
    c.give("convolution", {c.x(), c.x(1), bias},
           {c.named("bias", bias), arg("transposed", c.op.type == "ConvTranspose" ? 1 : 0),
            arg("groups", c.integer("group", 1))});
    if (!normalises) return;
    c.give("batch_norm", {c.out[0], c.optional(2)}, {c.named("bias", c.optional(2))});
    c.translator.assume("Each BatchNorm that the exporter folded into a convolution is put back.");
}

/// For the kinds that ATen does not have.
Action fusedConvolution(int weight) {
    return [weight](Call& c) { c.giveProduct(c.x(weight).elements(1, c.x(weight).rank())); };
}

void inferPool(Call& c) {
    const Shape shape = slidOver(c, c.x().size(1), c.integers("kernel_shape"));
    c.result(shape);
    c.result(shape, DType::Int64);
}

void inferGlobalPool(Call& c) {
    Shape shape{c.x().size(0), c.x().size(1)};
    shape.resize(c.x().rank(), 1);
    c.result(std::move(shape));
}

void inferResize(Call& c) {
    const Operand& x = c.x();
    const Shape axes = c.integers("axes");
    const auto dimOf = [&](int i) { return x.axis(axes.empty() ? i : axes.at(i)); };
    Shape shape = x.shape;
    if (!c.has(3) || c.x(3).elements() == 0) {
        const Numbers scales = c.has("scales") ? c.floats("scales") : c.numbers(c.in.size() == 2 ? 1 : 2);
        // In single precision, as runtimes compute it.
        for (int i = 0; i < std::ssize(scales); ++i)
            shape[dimOf(i)] = toSize(static_cast<float>(x.shape[dimOf(i)]) * static_cast<float>(scales[i]));
        return void(c.result(std::move(shape)));
    }
    const Shape sizes = c.sizes(3);
    const std::string_view policy = c.text("keep_aspect_ratio_policy", "stretch");
    Numbers ratios;
    for (int i = 0; i < std::ssize(sizes); ++i)
        ratios.push_back(static_cast<double>(sizes[i]) / static_cast<double>(x.shape[dimOf(i)]));
    const double ratio = policy == "not_larger" ? std::ranges::min(ratios) : std::ranges::max(ratios);
    for (int i = 0; i < std::ssize(sizes); ++i)
        shape[dimOf(i)] =
            policy == "stretch" ? sizes[i] : toSize(std::round(ratio * static_cast<double>(x.shape[dimOf(i)])));
    c.result(std::move(shape));
}

void lowerResize(Call& c) {
    c.give(c.text("mode", "nearest") == "nearest" ? "upsample_nearest2d" : "upsample_bilinear2d", {c.x()});
}

void inferGridSample(Call& c) {
    Shape shape{c.x().size(0), c.x().size(1)};
    for (int dim = 1; dim + 1 < c.x(1).rank(); ++dim) shape.push_back(c.x(1).shape[dim]);
    c.result(std::move(shape));
}

void inferAffineGrid(Call& c) {
    Shape shape = spatialSizes({c.sizes(1)});
    shape.push_back(std::ssize(shape));
    shape.insert(shape.begin(), c.x().size(0));
    c.result(std::move(shape));
}

void inferCol2Im(Call& c) {
    Shape shape = c.sizes(1);
    shape.insert(shape.begin(), {c.x().size(0), divideDown(c.x().size(1), Operand{c.sizes(2)}.elements())});
    c.result(std::move(shape));
}

void inferRegions(Call& c) {
    const Shape pooled = c.has("pooled_shape") ? c.integers("pooled_shape")
                                               : Shape{c.integer("output_height", 1), c.integer("output_width", 1)};
    c.result({c.x(1).size(0), c.x().size(1), pooled.at(0), pooled.at(1)});
}

void inferDft(Call& c) {
    Shape shape = c.x().shape;
    // The axis was an attribute that defaulted to 1 before it was an input that defaults to -2.
    const int dim = c.x().axis(c.has(2) ? c.sizes(2).at(0) : c.integer("axis", c.integer("opset", 20) < 20 ? 1 : -2));
    const bool halved = c.integer("onesided", 0) != 0;
    const bool toReal = halved && c.integer("inverse", 0) != 0;
    const std::int64_t length = c.has(1) ? c.sizes(1).at(0) : toReal ? 2 * (shape[dim] - 1) : shape[dim];
    shape[dim] = halved && !toReal ? length / 2 + 1 : length;
    shape.back() = toReal ? 1 : 2;
    c.result(std::move(shape));
}

void inferStft(Call& c) {
    const std::int64_t length = c.has(2) ? c.x(2).size(0) : c.sizes(3).at(0);
    c.result({c.x().size(0), divideDown(c.x().size(1) - length, c.sizes(1).at(0)) + 1,
              c.integer("onesided", 1) != 0 ? length / 2 + 1 : length, 2});
}

}  // namespace

void addImagingRules(RuleTable& table) {
    const auto inferConv = [](Call& c) { convolve(c, c.x(1), c.x().dtype); };
    add(table, {"Conv", "com.microsoft::FusedConv"}, inferConv, lowerConvolution);
    add(table, {"DeformConv"}, inferConv, fusedConvolution(1));
    add(
        table, {"ConvInteger"}, [](Call& c) { convolve(c, c.x(1), DType::Int32); }, fusedConvolution(1));
    add(
        table, {"QLinearConv"}, [](Call& c) { convolve(c, c.x(3), c.x(7).dtype); }, fusedConvolution(3));
    add(table, {"ConvTranspose"}, inferConvTranspose, lowerConvolution);
    add(table, {"MaxPool"}, inferPool,
        [](Call& c) { c.giveAll(c.out.size() == 1 ? "max_pool2d" : "max_pool2d_with_indices", {c.x()}); });
    add(table, {"AveragePool", "LpPool", "com.microsoft::QLinearAveragePool"}, inferPool, as("avg_pool2d", 1));
    add(table, {"GlobalAveragePool", "GlobalLpPool", "com.microsoft::QLinearGlobalAveragePool"}, inferGlobalPool,
        [](Call& c) {
            c.give("adaptive_avg_pool2d", {c.x()}, {arg("output_size", Shape{1, 1})});
        });
    add(table, {"GlobalMaxPool"}, inferGlobalPool, as("max_pool2d"));
    add(
        table, {"MaxUnpool"},
        [](Call& c) { c.result(c.has(2) ? c.sizes(2) : spreadOut(c, c.x().size(1), c.integers("kernel_shape"))); },
        asKernel);
    add(table, {"Resize", "Upsample"}, inferResize, lowerResize);
    add(table, {"GridSample"}, inferGridSample, as("grid_sampler"));
    add(table, {"AffineGrid"}, inferAffineGrid, asKernel);
    add(table, {"Col2Im"}, inferCol2Im, as("col2im", 1));
    add(table, {"RoiAlign", "MaxRoiPool"}, inferRegions, asKernel);
    add(table, {"DFT"}, inferDft, asKernel);
    add(table, {"STFT"}, inferStft, asKernel);
}

}  // namespace tidemark::onnx
