#include "analysis/pricing/cost_model.h"

#include <algorithm>

#include "analysis/pricing/geometry.h"
#include "analysis/step/collective.h"
#include "analysis/step/compilation.h"

namespace tidemark {

namespace {

/// A strided 1 x 1 convolution is copied too, into its workspace.
Access accessOf(const Kernel& kernel) {
    const bool copied = kernel.engine == Engine::Convolution && kernel.access == Access::Direct && kernel.workspace > 0;
    return copied ? Access::Reordered : kernel.access;
}

/// Generated code is taken to reach the device's bandwidth, which eager kernels often do not.
void priceGenerated(const Device& device, const Compilation::Part& part, Kernel& kernel) {
    const double traffic = static_cast<double>(kernel.bytesMoved) / device.bytesPerSecond;
    const double arithmetic = part.operations / device.flopsPerSecond(DType::Float32);
    const double launch = part.launches ? device.launchSeconds : 0;
    kernel.seconds = launch + std::max(traffic, arithmetic);
    kernel.bound = launch > std::max(traffic, arithmetic) ? Bound::Launch : Bound::Memory;
    kernel.measured = false;
}

}  // namespace

std::string kindOf(const Kernel& kernel) {
    return std::string(kernel.name) + ' ' + std::string(nameOf(kernel.computed));
}

void DeviceCosts::price(Step& step) const {
    for (int index = 0; index < std::ssize(step.kernels); ++index) {
        Kernel& kernel = step.kernels[index];
        if (isCollective(kernel)) continue;
        if (const Compilation::Part part = compiledPart(step, index); part.isFused()) {
            priceGenerated(device_, part, kernel);
            continue;
        }
        const Work work{.name = kernel.name,
                        .matrixFlops = kernel.matrixFlops,
                        .engine = kernel.engine,
                        .executedShare = kernel.executedShare,
                        .access = accessOf(kernel)};
        const Geometry geometry = device_.backend == Backend::Cuda ? geometryOf(step, kernel) : Geometry();
        const KernelTime time = timeFor(device_, work, kernel.computed, kernel.bytesMoved, geometry);
        kernel.seconds = time.seconds;
        kernel.arithmeticSeconds = time.arithmeticSeconds;
        kernel.bound = time.bound;
        kernel.measured = false;
        if (device_.corrections.empty()) continue;
        if (const auto found = device_.corrections.find(kindOf(kernel)); found != device_.corrections.end())
            kernel.seconds *= found->second;
    }
}

void StatedCosts::price(Step& step) const {
    const Graph& graph = *step.graph;
    if (std::ranges::none_of(graph.ops, [](const Op& op) { return op.forwardSeconds || op.backwardSeconds; })) return;
    const bool allStated = std::ranges::all_of(graph.ops, [](const Op& op) { return op.forwardSeconds.has_value(); });
    // Each kernel has some share, even on a device that launches in no time.
    const auto weightOf = [](const Kernel& kernel) { return std::max(kernel.seconds, 1e-15); };
    for (const Phase phase : {Phase::Forward, Phase::Backward}) {
        Table<OpId, double> estimated(graph.ops.size(), 0);
        for (Kernel& kernel : step.kernels) {
            if (kernel.phase != phase) continue;
            if (kernel.op) estimated[kernel.op] += weightOf(kernel);
            // The loss is ours, not the file's: it must not add to measured times.
            if (!kernel.op && allStated) kernel.seconds = 0;
        }
        for (Kernel& kernel : step.kernels) {
            if (kernel.phase != phase || !kernel.op) continue;
            const Op& op = graph.ops[kernel.op];
            const auto stated = phase == Phase::Forward ? op.forwardSeconds : op.backwardSeconds;
            if (!stated) continue;
            kernel.seconds = *stated * (weightOf(kernel) / estimated[kernel.op]);
            kernel.measured = true;
        }
    }
}

}  // namespace tidemark
