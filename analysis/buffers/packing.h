#pragma once

#include <functional>
#include <span>
#include <vector>

#include "analysis/support/id.h"
#include "analysis/support/units.h"

// The arena's problem at its barest. Time is counted in sections, which are the largest sets of buffers alive at once.
namespace tidemark {

struct Box {
    Range sections;
    Bytes size = 0;
};

/// Fills the lowest gap in the skyline with the box of the highest priority that lies within it. Gives the offsets.
std::vector<Bytes> packGreedily(std::span<const Box> boxes, std::span<const double> priorities);

struct PackingEffort {
    std::int64_t nodes = 0;
    std::uint32_t seed = 0;
    std::function<bool()> interrupted;
};

enum class Packed : std::uint8_t { Yes, Impossible, GaveUp };

/// A complete search for offsets within the capacity. Writes them only if it finds them.
Packed packWithin(std::span<const Box> boxes, Bytes capacity, const PackingEffort& effort, std::span<Bytes> offsets);

}  // namespace tidemark
