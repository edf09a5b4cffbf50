#pragma once

#include "analysis/snapshot/history.h"

namespace tidemark::snapshot {

/// A block of a segment.
struct Piece {
    Bytes address = 0;
    Bytes size = 0;
    int allocation = -1;  ///< None if it is free.
    Bytes idleBytes = 0;  ///< What of a free one could go back to the driver.
};

struct SegmentUse : Segment {
    std::vector<Piece> pieces;  ///< They cover it, in order.
    Bytes freeBytes = 0;
    Bytes largestFree = 0;
    Bytes idleBytes = 0;
};

/// The allocator's segments at one moment.
struct Occupancy {
    std::vector<SegmentUse> segments;  ///< By address.
    Bytes freeBytes = 0;
    Bytes largestFree = 0;
    Bytes idleBytes = 0;

    /// Free, but beside a block in use, so that only a request that fits the gap can have it.
    Bytes strandedBytes() const { return freeBytes - idleBytes; }
};

Occupancy occupancyAt(const History& history, int moment);

}  // namespace tidemark::snapshot
