#include "analysis/pricing/roofline.h"

#include <algorithm>

#include "analysis/pricing/bandwidth.h"

namespace tidemark {
namespace {

/// Of the rate of a large matrix product, as tests/gpu/kernels.py measured on an H200.
double arithmeticShareOf(Engine engine) {
    switch (engine) {
        case Engine::Attention:
            return 0.7;
        case Engine::Convolution:
            return 0.9;
        case Engine::Matrix:
            break;
    }
    return 1;
}

/// PyTorch's own kernel does each multiply-add with a load of its own. cuDNN's, for float16, keeps its input on the
/// chip.
double depthwiseSeconds(const Device& device, const Work& work, DType computed, double moved, double filterWidth) {
    const bool backward = work.name.ends_with("backward");
    const bool inCudnn = computed == DType::Float16 && device.capability >= volta && filterWidth <= 5;
    // The measured filter was 3 x 3, over as many elements in as out.
    const double asMeasured = work.matrixFlops / (2 * 9) * (backward ? 1.5 : 2) * byteWidth(computed);
    return std::max(moved * (backward ? 4.0 / 3 : 1) / device.bytesPerSecond,
                    trafficSeconds(device, work, computed, asMeasured) / (inCudnn ? filterWidth : 1));
}

double memorySeconds(const Device& device, const Work& work, DType computed, double moved, const Geometry& geometry) {
    if (geometry.channels > 0) return channelSeconds(device, work, computed, moved, geometry.channels);
    if (geometry.filterWidth > 0) return depthwiseSeconds(device, work, computed, moved, geometry.filterWidth);
    // Each of a convolution's two gradients reads the one that comes in.
    const bool readsTwice = work.access == Access::Direct && geometry.products.size() == 2;
    return trafficSeconds(device, work, computed, readsTwice ? moved * 4 / 3 : moved);
}

}  // namespace

KernelTime timeFor(const Device& device, const Work& work, DType computed, Bytes moved, const Geometry& geometry) {
    // PyTorch lets cuDNN, but not cuBLAS, compute float32 in TF32.
    const bool tf32 = work.engine == Engine::Convolution && computed == DType::Float32 && device.tf32FlopsPerSecond > 0;
    const bool onGpu = device.backend == Backend::Cuda;
    const double rate = (tf32 ? device.tf32FlopsPerSecond : device.flopsPerSecond(computed)) *
                        (onGpu ? arithmeticShareOf(work.engine) : 1);
    const double ideal = work.matrixFlops * work.executedShare / rate;
    const auto bytes = static_cast<double>(moved);
    double arithmetic = ideal, traffic = bytes / device.bytesPerSecond, copies = 0;
    if (onGpu) {
        // The copies to channels-last are kernels of their own.
        (work.access == Access::Reordered ? copies : traffic) = memorySeconds(device, work, computed, bytes, geometry);
        double tiled = geometry.writtenBytes / device.bytesPerSecond;
        for (const Product& product : geometry.products)
            tiled +=
                tiledSeconds(Processors(device), product, rate, std::max(1, byteWidth(computed)), geometry.alignment);
        arithmetic = std::max(arithmetic, tiled);
    }
    const double busy = copies + std::max(arithmetic, traffic);
    // A GPU drains before each kernel, and fills again.
    const double seconds = onGpu ? device.launchSeconds + busy : std::max(device.launchSeconds, busy);
    if (busy <= device.launchSeconds) return {seconds, Bound::Launch, ideal};
    return {seconds, ideal > std::max(traffic, copies) ? Bound::Compute : Bound::Memory, ideal};
}

}  // namespace tidemark
