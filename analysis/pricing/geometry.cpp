#include "analysis/pricing/geometry.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tidemark {
namespace {

double elementsIn(const Shape& shape, std::size_t from = 0) {
    return std::accumulate(shape.begin() + std::min(from, shape.size()), shape.end(), 1.0, std::multiplies());
}

bool isPlanar(const Step& step, TensorId image) {
    const Shape& strides = step.strides[image];
    return step.shapes[image].size() > 2 && (strides.size() < 2 || strides[1] != 1);
}

Geometry ofProduct(const Step& step, const Kernel& kernel) {
    const Storage& result = step.storages[kernel.outputs.empty() ? kernel.writes : kernel.outputs.front()];
    const double elements = elementsIn(result.shape);
    if (result.shape.size() < 2 || elements == 0) return {};
    const auto rows = static_cast<double>(result.shape.end()[-2]), columns = static_cast<double>(result.shape.back());
    Geometry geometry{.products = {{rows, columns, kernel.matrixFlops / 2 / elements, elements / rows / columns}},
                      .writtenBytes = static_cast<double>(result.bytes)};
    // Only tensor cores depend on wide loads.
    if (!isHalf(result.dtype)) return geometry;
    std::int64_t aligned = std::gcd(result.shape.back(), 8);
    for (const StorageId id : kernel.reads) {
        if (const Shape& shape = step.storages[id].shape; shape.size() >= 2) aligned = std::gcd(shape.back(), aligned);
    }
    geometry.alignment = static_cast<int>(aligned) * byteWidth(result.dtype);
    return geometry;
}

/// As cuDNN runs it: one product for each group forward, and one more for each gradient.
Geometry ofConvolution(const Step& step, const Kernel& kernel) {
    const Op& op = step.graph->ops[kernel.op];
    if (op.inputs.size() < 2 || op.outputs.empty() || !op.inputs[0] || !op.inputs[1]) return {};
    Shape input = step.shapes[op.inputs[0]], output = step.shapes[op.outputs[0]];
    const Shape& weight = step.shapes[op.inputs[1]];
    if (weight.size() < 3 || input.size() != weight.size() || output.size() != weight.size()) return {};
    // A transposed convolution is the backward pass of another.
    if (output[1] != weight[0] || elementsIn(output, 2) > 2 * elementsIn(input, 2)) std::swap(input, output);
    const double taps = elementsIn(weight, 2), positions = elementsIn(output) / static_cast<double>(output[1]);
    const double forwardFlops = 2 * positions * elementsIn(weight);
    // The operator may be more than this one convolution, as a loop is.
    const double passes = kernel.matrixFlops / forwardFlops;
    if (!(std::abs(passes - 1) < 1e-6 || std::abs(passes - 2) < 1e-6) || input[1] < weight[1]) return {};
    if (kernel.access == Access::Depthwise) return {.filterWidth = static_cast<double>(weight.back())};

    const double groups = static_cast<double>(input[1]) / static_cast<double>(weight[1]);
    const auto padded = [](double channels) { return channels <= 4 ? 4 : std::ceil(channels / 8) * 8; };
    const double in = padded(static_cast<double>(weight[1])), out = padded(static_cast<double>(weight[0]) / groups);
    Geometry geometry;
    if (weight[1] == 1 && groups > 1) return geometry;
    for (const StorageId id : kernel.outputs) geometry.writtenBytes += static_cast<double>(step.storages[id].bytes);
    // Without a copy to channels-last, a row is one channel of one image.
    if (kernel.workspace == 0 && isPlanar(step, op.outputs[0]))
        geometry.alignment =
            std::gcd(static_cast<std::int64_t>(std::fmod(elementsIn(output, 2), 16)) * byteWidth(kernel.computed), 16);
    const Product forward{positions, out, in * taps, groups}, ofWeight{out, in * taps, positions, groups};
    if (!kernel.name.ends_with("backward")) {
        geometry.products = {forward};
    } else if (passes < 1.5) {
        geometry.products = {ofWeight};
    } else {
        const double inputPositions = elementsIn(input) / static_cast<double>(input[1]);
        geometry.products = {ofWeight, {inputPositions, in, out * taps * positions / inputPositions, groups}};
    }
    return geometry;
}

Geometry ofBatchNorm(const Step& step, const Kernel& kernel) {
    const Op& op = step.graph->ops[kernel.op];
    if (op.inputs.empty() || !op.inputs[0]) return {};
    // With fixed statistics, whose tensors are then empty, there is nothing to add up by channel.
    const bool sums = kernel.outputs.size() < 2 || step.storages[kernel.outputs[1]].bytes > 0;
    return {.channels = isPlanar(step, op.inputs[0]) && sums ? static_cast<double>(step.shapes[op.inputs[0]][1]) : 0};
}

}  // namespace

Geometry geometryOf(const Step& step, const Kernel& kernel) {
    const bool multiplies = kernel.matrixFlops > 0 && kernel.engine == Engine::Matrix && kernel.family == "matmul";
    if (multiplies && (kernel.writes || !kernel.outputs.empty())) return ofProduct(step, kernel);
    if (kernel.outputs.empty()) return {};
    if (kernel.op && kernel.matrixFlops > 0 && kernel.engine == Engine::Convolution) return ofConvolution(step, kernel);
    return kernel.op && kernel.name.starts_with("cudnn_batch_norm") ? ofBatchNorm(step, kernel) : Geometry();
}

}  // namespace tidemark
