#pragma once

#include <stop_token>

#include "analysis/snapshot/history.h"

// A history's requests, served by Tidemark's imitations of PyTorch's allocators.
namespace tidemark::snapshot {

/// From the segments as they were when the history began, and with the addresses that the driver gave to new ones.
struct DefaultReplay {
    int requests = 0;
    int sameAddress = 0;  ///< Requests that got the block that they really got.
    Bytes mostReserved = 0;
};

/// What is older than the history is taken to lie without gaps.
struct ExpandableReplay {
    Bytes mostReserved = 0;
    std::vector<Bytes> neededAtFailure;  ///< With the request that failed, and without pages that could go back.
};

/// These give nothing if there are no events, if the run had expandable segments, or if its cache is in so many pieces
/// that a replay would take minutes.
std::optional<DefaultReplay> replayDefault(const History& history, const std::stop_token& stop = {});
std::optional<ExpandableReplay> replayExpandable(const History& history, const std::stop_token& stop = {});

bool usesExpandableSegments(const Gpu& gpu);

}  // namespace tidemark::snapshot
