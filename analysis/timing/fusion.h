#pragma once

#include "analysis/buffers/uses.h"

namespace tidemark {

enum class FusionKind : std::uint8_t {
    Pointwise,  ///< Consecutive element-wise kernels as one.
    Attention,  ///< A product, a softmax and a product as one, with no matrix of scores in memory.
};

/// One way to fuse kernels, at every place where it applies. The gains are by the roofline, over all the places.
struct Fusion {
    FusionKind kind = FusionKind::Pointwise;
    std::string text;                      ///< "Fuse pow, mul, mul in the backward of LlamaRMSNorm"
    std::vector<std::vector<int>> places;  ///< The runs at each place. No run is in two places.
    Bytes trafficBytes = 0;
    Bytes heldBytes = 0;  ///< No longer saved for backward.
    double seconds = 0;
};

/// The largest gain in time first.
std::vector<Fusion> suggestFusions(const Uses& uses);

}  // namespace tidemark
