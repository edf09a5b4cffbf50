#pragma once

#include "analysis/snapshot/allocator_replay.h"
#include "analysis/step/device.h"

namespace tidemark::snapshot {

enum class Cause : std::uint8_t {
    Full,           ///< Live tensors and the request are more than PyTorch could get.
    Fragmentation,  ///< Enough was free, but not in one piece that the request could use.
    OtherProcess,   ///< What is held outside PyTorch's allocator would have been enough.
    Cap,            ///< The driver had enough free.
};

std::string_view nameOf(Cause cause);  ///< "other-process"

/// An allocation that ran out of memory.
struct Failure {
    int moment = 0;
    int site = 0;
    Bytes requested = 0;
    Bytes deviceFree = 0;
    Bytes cachedFree = 0;
    Cause cause = Cause::Full;
    std::string sentence;
};

/// For one of the history's failures. A snapshot does not say how large the card is, so without `card` another process
/// shows only if it grew during the history.
Failure explainFailure(const History& history, int which, const std::optional<ExpandableReplay>& expandable,
                       const std::optional<Device>& card = {});

}  // namespace tidemark::snapshot
