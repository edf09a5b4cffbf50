#pragma once

#include <algorithm>

#include "src/layout/arrangement.h"

namespace tidemark::layout {

inline constexpr double labelOffset = 5;

struct Span {
    double left = 0, right = 0;

    double nearest(double x) const { return std::max(left, std::min(x, right)); }
    bool overlaps(const Span& other) const { return left < other.right && other.left < right; }
};

/// Where everything stands across the page. Nothing has a height yet.
struct Lanes {
    /// A wire runs straight down through each rank, and changes lane only in the gaps between ranks.
    struct Track {
        int firstRank = 0;
        std::vector<double> xs;  ///< In each rank from its source's to its target's.
        bool leavesSide = false, entersSide = false;
    };

    int rankCount = 0;
    std::vector<int> ranks;   ///< Of each block.
    std::vector<Span> spans;  ///< Of each block.
    std::vector<Track> tracks;
};

Lanes lanesOf(const std::vector<Block>& blocks, const std::vector<Wire>& wires, const Reply& reply);

}  // namespace tidemark::layout
