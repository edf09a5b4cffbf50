#pragma once

#include <optional>
#include <span>
#include <stop_token>
#include <vector>

#include "analysis/support/units.h"

namespace tidemark {

struct Device;
struct Schedule;

/// Alive from `lower` up to, but not at, `upper`.
struct Buffer {
    std::int64_t lower = 0;
    std::int64_t upper = 0;
    Bytes size = 0;
};

/// One buffer for each of the schedule's lifetimes, in their order; time is counted in runs.
std::vector<Buffer> buffersOf(const Schedule& schedule);

/// More than this many are only placed greedily.
inline constexpr int mostSearchedBuffers = 12000;

struct ArenaOptions {
    Bytes alignment = 1;            ///< Of every offset.
    std::optional<Bytes> capacity;  ///< Search until the arena fits this, rather than for the lowest.
    double seconds = 0;             ///< For the search; zero for the greedy placement alone.
    double tolerance = 0;           ///< Without a capacity, stop within this share of the lower bound.
    std::stop_token stop;
};

/// For a model: the alignment of PyTorch's allocator for the device, and a search that settles for 0.1%.
ArenaOptions defaultArenaOptions(const Device& device);

struct Arena {
    std::vector<Bytes> offsets;  ///< By buffer.
    Bytes height = 0;
    Bytes greedyHeight = 0;
    Bytes mostAlive = 0;    ///< The most bytes alive at once, each buffer rounded up to the alignment.
    Bytes leastHeight = 0;  ///< No arena is lower: `mostAlive`, or more where the search has proved it.

    double gap() const { return mostAlive > 0 ? static_cast<double>(height) / static_cast<double>(mostAlive) - 1 : 0; }
};

/// Gives each buffer an offset, so that no two that are alive together overlap. The result is always valid; if
/// the time runs out or the search is stopped, it is the lowest found.
Arena placeArena(std::span<const Buffer> buffers, const ArenaOptions& options = {});

}  // namespace tidemark
