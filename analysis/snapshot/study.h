#pragma once

#include <deque>

#include "analysis/snapshot/allocator_replay.h"

namespace tidemark::snapshot {

struct GpuStudy {
    /// Where to look first: the last failure, or else the peak.
    int focus() const { return history.failures.empty() ? history.peak : history.failures.back(); }

    History history;
    std::optional<DefaultReplay> replay;
    std::optional<ExpandableReplay> expandable;
};

/// A snapshot with all that is worked out of it once. Its parts refer to each other, so it stays where it is.
struct Study {
    explicit Study(Snapshot read, const std::stop_token& stop = {});
    Study(const Study&) = delete;

    /// The GPU that ran out of memory, or else the fullest.
    const GpuStudy& worst() const;
    /// Throws InputError if that GPU was not used.
    const GpuStudy& ofGpu(int index) const;

    const Snapshot snapshot;
    const Sites sites;
    std::deque<GpuStudy> gpus;
};

/// "at the peak, 412 ms in, during Optimizer.step#AdamW.step"
std::string describeMoment(const History& history, int moment);

/// What a reader must know of the figures, a sentence each.
std::vector<std::string> caveatsOf(const Study& study, const GpuStudy& gpu);

}  // namespace tidemark::snapshot
