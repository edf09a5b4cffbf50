#pragma once

#include <string_view>

#include "analysis/step/bound.h"
#include "analysis/step/device.h"

namespace tidemark {

/// Which library does a kernel's arithmetic. Each reaches its own share of the device's rate.
enum class Engine : std::uint8_t { Matrix, Convolution, Attention };

/// How a kernel goes over memory, where its name does not say.
enum class Access : std::uint8_t {
    Direct,
    Strided,    ///< Element-wise over operands that lie differently, so without vector loads.
    Reordered,  ///< A convolution whose operands are first copied to channels-last, and back.
    Depthwise
};

/// What a kernel does, apart from its tensors.
struct Work {
    std::string_view name;
    double matrixFlops = 0;
    Engine engine = Engine::Matrix;
    double executedShare = 1;  ///< Of `matrixFlops`: causal attention skips the masked half.
    double passes = 1;         ///< How often it goes over its tensors.
    bool gathers = false;      ///< Reads no more than it writes, however large its inputs.
    bool blind = false;        ///< Overwrites its target without reading it.
    bool random = false;
    bool opaque = false;
    bool elementwise = false;  ///< Each element of the result needs only the same element of each input.
    Access access = Access::Direct;
};

struct KernelTime {
    double seconds = 0;
    Bound bound = Bound::Launch;
    double arithmeticSeconds = 0;
};

/// The longest of arithmetic, memory traffic and the launch itself.
KernelTime timeFor(const Device& device, const Work& work, DType computed, Bytes moved);

inline double secondsFor(const Device& device, const Work& work, DType computed, Bytes moved) {
    return timeFor(device, work, computed, moved).seconds;
}

}  // namespace tidemark
