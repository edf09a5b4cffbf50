#pragma once

#include "analysis/buffers/uses.h"

namespace tidemark {

enum class FusionKind : std::uint8_t {
    Pointwise,  ///< Element-wise kernels and reductions as one, as torch.compile generates it.
    Attention,  ///< A product, a softmax and a product as one, with no matrix of scores in memory.
};

/// One way to fuse kernels, at every place where it applies. The gains are by the roofline, over all the places.
struct Fusion {
    FusionKind kind = FusionKind::Pointwise;
    std::string text;                      ///< "Compile to fused silu, mul in LlamaMLP"
    std::vector<std::vector<int>> places;  ///< The runs at each place. No run is in two places.
    Bytes trafficBytes = 0;
    Bytes heldBytes = 0;  ///< No longer saved for backward.
    double seconds = 0;
};

/// The largest gain in time first.
std::vector<Fusion> suggestFusions(const Uses& uses);

/// The kernels of a compiled step, alike ones together and the slowest first. Their figures are costs, not gains.
std::vector<Fusion> generatedKernelsOf(const Uses& uses);

}  // namespace tidemark
