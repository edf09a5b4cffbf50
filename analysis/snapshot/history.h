#pragma once

#include <array>
#include <span>

#include "analysis/snapshot/sites.h"

namespace tidemark::snapshot {

/// A request that was served. It holds its block at the moments from `first` up to but not including `end`.
struct Allocation {
    Bytes address = 0;
    Bytes requested = 0;
    int site = 0;
    int pool = 0;
    int first = 0;  ///< Zero if it is older than the history.
    int end = 0;
    Bytes blockBytes = 0;  ///< As far as the snapshot shows: a block also has any rest that was too small to split off.

    bool aliveAt(int moment) const { return first <= moment && moment < end; }
};

struct SiteBytes {
    int site = 0;
    int count = 0;
    Bytes bytes = 0;
};

struct Levels {
    std::array<Bytes, activityCount> byActivity{};
    Bytes ofSite = 0;
};

/// One GPU's memory over time. Moment 0 is before the first event, and moment n after the n-th. A history may begin
/// anywhere in a run, so what was there before is worked out from the end.
class History {
public:
    History(const Gpu& gpu, const Sites& sites);

    int moments() const { return static_cast<int>(requested.size()); }
    Bytes peakBytes() const { return requested[peak]; }
    /// The last moment that is not after this place on the clock.
    int momentAt(double place) const;
    /// Indices of allocations.
    std::vector<int> aliveAt(int moment) const;
    /// Largest first.
    std::vector<SiteBytes> bySite(std::span<const int> chosen) const;
    /// At each of these moments, which must not descend.
    std::vector<Levels> levelsAt(std::span<const int> when, int site = -1) const;

    const Gpu& gpu;
    const Sites& sites;
    std::vector<Allocation> allocations;
    std::vector<int> allocationOf;  ///< By event, the one that it begins or ends; otherwise -1.
    std::vector<Bytes> requested;   ///< By moment, as `requested_bytes` in `torch.cuda.memory_stats`.
    std::vector<Bytes> reserved;
    bool timed = false;
    std::vector<double> clock;  ///< By moment: seconds since the first event, or without times the count of events.
    int peak = 0;
    Bytes mostReserved = 0;
    std::vector<int> failures;  ///< Moments.

private:
    void pairEvents();
    void findOldRests();
    void sumBytes();
    void setClock();
};

/// What an event adds to the reserved bytes.
Bytes reservedBy(const Event& event);

}  // namespace tidemark::snapshot
