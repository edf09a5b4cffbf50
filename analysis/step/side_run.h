#pragma once

#include <array>
#include <string_view>

#include "analysis/graph/graph.h"
#include "analysis/support/units.h"

namespace tidemark {

/// What can work at the same time. Each lane takes its runs one after another, in order. Kernels run on Compute.
/// Link carries weights and their gradients, and Peer the activations of ranks that share a micro-batch.
enum class LaneKind : std::uint8_t { Host, Compute, Copy, Link, Peer };
inline constexpr std::array laneKinds{LaneKind::Host, LaneKind::Compute, LaneKind::Copy, LaneKind::Link,
                                      LaneKind::Peer};

/// Work that takes time on a lane but allocates nothing, such as a collective. In a step its places are kernels, and
/// in a schedule runs. A list of them is sorted by `at`.
struct SideRun {
    std::string_view name;  ///< "all_gather"
    LaneKind lane = LaneKind::Link;
    double seconds = 0;
    Bytes bytes = 0;              ///< Sent over a link, or read and written on the device.
    CallId call = Graph::root;    ///< The module that it serves.
    int at = 0;                   ///< It is issued when all before this place have ended.
    int before = -1;              ///< The place, from `at` on, that waits for it. Without one, the step's end does.
    int follows = -1;             ///< An earlier side run that it waits for.
    bool everyMicroBatch = true;  ///< Otherwise only the last has it.
    bool planned = false;         ///< The plan adds it.
};

}  // namespace tidemark
