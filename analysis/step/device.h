#pragma once

#include <bit>
#include <map>
#include <string>

#include "analysis/graph/dtype.h"
#include "analysis/support/units.h"

namespace tidemark {

/// Whose kernels run: it decides what dropout and attention save, and how allocations are rounded.
enum class Backend : std::uint8_t { Cpu, Cuda };

/// NVIDIA's compute capabilities, in tenths.
inline constexpr int volta = 70, ampere = 80, hopper = 90;

inline constexpr double leastCorrection = 1e-3;

struct Device {
    std::string name;   ///< "h100"
    std::string label;  ///< "H100 80 GB"
    std::string source;
    Backend backend = Backend::Cpu;
    int capability = hopper;
    Bytes capacity = 0;
    Bytes runtimeBytes = 0;  ///< Taken by the driver and libraries before the first tensor.
    Bytes cacheBytes = 0;
    double bytesPerSecond = 0;
    double linkBytesPerSecond = 0;  ///< To one other device, one way.
    double launchSeconds = 0;       ///< The least that a kernel takes.
    /// The host's time for one small operator. Zero if no step is taken to wait for the host, as on a CPU.
    double dispatchSeconds = 0;
    int processors = 0;  ///< Streaming multiprocessors. Zero if not known, as is the next.
    double clockHertz = 0;
    double peakFlopsPerSecond = 0;  ///< The data sheet's, for dense 16-bit products, as MFU counts. Zero if not known.
    /// How many times as long as estimated each kind of kernel was measured to take, by `kindOf` in analysis/pricing.
    std::map<std::string, double, std::less<>> corrections;
    std::map<DType, double> matrixFlopsPerSecond;  ///< Always has Float32, which stands in for missing types.
    double tf32FlopsPerSecond = 0;                 ///< Zero where there is no TF32.

    double hostLinkBytesPerSecond = 0;  ///< To or from pinned memory.
    /// Its share of the host's own memory bandwidth, at which an optimizer runs there. Two channels of DDR4-3200.
    double hostBytesPerSecond = 51.2e9;

    /// What the runtime leaves to PyTorch's allocator.
    Bytes poolBytes() const { return capacity - runtimeBytes; }
    /// CUDA's caching allocator hands out multiples of 512 bytes.
    Bytes allocationBytes(Bytes asked) const { return backend == Backend::Cuda ? (asked + 511) / 512 * 512 : asked; }
    /// The allocator of pinned memory rounds up to a power of two.
    Bytes pinnedBytes(Bytes asked) const {
        return backend == Backend::Cuda ? static_cast<Bytes>(std::bit_ceil(static_cast<std::uint64_t>(asked))) : asked;
    }
    double flopsPerSecond(DType dtype) const;
    bool operator==(const Device&) const = default;
};

}  // namespace tidemark
