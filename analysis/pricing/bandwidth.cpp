#include "analysis/pricing/bandwidth.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

// The shares here are those of single operators on an H200, as tests/gpu/kernels.py measures them.
namespace tidemark {
namespace {

constexpr double h200BytesPerSecond = 4.2e12;

/// The share of an H200's bandwidth that a kernel reaches. Many take as long for an element of two bytes as for one of
/// four.
struct BandwidthShare {
    double full = 1;
    double half = 1;
    double passes = 1;  ///< What it really moves, over what its rule declares.
};

BandwidthShare bandwidthShareOf(const Work& work) {
    static const std::unordered_map<std::string_view, BandwidthShare> byName{
        {"native_dropout", {0.78, 0.71}},
        {"gelu", {1, 0.7}},
        {"gelu_backward", {1, 0.77}},
        {"sum", {0.89, 0.73}},
        {"mean", {0.78, 0.7}},
        {"_softmax", {0.59, 0.3}},
        {"_safe_softmax", {0.59, 0.3}},
        {"_log_softmax", {0.64, 0.33}},
        {"_softmax_backward_data", {0.5, 0.5, 2}},
        {"native_layer_norm", {0.7, 0.6}},
        {"native_layer_norm_backward", {0.69, 0.67}},
        {"_fused_rms_norm", {0.76, 0.82}},
        {"_fused_rms_norm_backward", {0.69, 0.71}},
        {"native_group_norm", {0.52, 0.29}},
        {"native_group_norm_backward", {0.6, 0.3}},
        {"cudnn_batch_norm", {0.56, 0.28}},
        {"cudnn_batch_norm_backward", {0.38, 0.19}},
        {"max_pool2d_with_indices", {0.41, 0.25}},
        {"max_pool2d_with_indices_backward", {0.21, 0.13}},
        {"avg_pool2d", {0.38, 0.2}},
        {"avg_pool2d_backward", {0.12, 0.06}},
        {"_adaptive_avg_pool2d", {0.41, 0.2}},
        {"_adaptive_avg_pool2d_backward", {0.16, 0.05}},
        {"upsample_nearest2d", {0.4, 0.24}},
        {"upsample_backward", {0.59, 0.35}},
    };
    const bool backward = work.name.ends_with("backward");
    switch (work.access) {
        case Access::Strided:
            return {0.65, 0.39};
        case Access::Reordered:  // Each operand is read and written, and in backward the gradient twice.
            return backward ? BandwidthShare{0.32, 0.18, 8.0 / 3} : BandwidthShare{0.43, 0.23, 2};
        case Access::Depthwise:
            return backward ? BandwidthShare{0.087, 0.044} : BandwidthShare{0.195, 0.098};
        case Access::Direct:
            break;
    }
    const auto found = byName.find(work.name);
    return found != byName.end() ? found->second : BandwidthShare();
}

/// Below an H200's bandwidth, it was the instructions that limited the kernel.
double h200Seconds(const Work& work, DType computed, double moved) {
    const BandwidthShare share = bandwidthShareOf(work);
    const double reached = isHalf(computed) ? share.half : share.full;
    return reached * share.passes < 1 ? moved / h200BytesPerSecond / reached : 0;
}

}  // namespace

double trafficSeconds(const Device& device, const Work& work, DType computed, double moved) {
    return std::max(moved * bandwidthShareOf(work).passes / device.bytesPerSecond,
                    h200Seconds(work, computed, moved) * Processors(device).slowness());
}

double channelSeconds(const Device& device, const Work& work, DType computed, double moved, double channels) {
    constexpr double measuredChannels = 128, h200Processors = 132, blocksAtOnce = 2;
    const Processors processors(device);
    // cuDNN has no batch norm for bfloat16, and PyTorch's own adds up more slowly.
    const double ownKernel = computed != DType::BFloat16       ? 1
                             : work.name.ends_with("backward") ? 0.19 / 0.15
                                                               : 0.28 / 0.145;
    const double oneChannel = ownKernel * h200Seconds(work, computed, moved / channels * measuredChannels) *
                              processors.slowness() * processors.count / h200Processors;
    return std::max(moved / device.bytesPerSecond, oneChannel * std::ceil(channels / processors.count / blocksAtOnce));
}

}  // namespace tidemark
