#pragma once

#include <algorithm>

#include "analysis/checkpoint/planner/scorer.h"

namespace tidemark {

/// The plans found so far that no other beats, by rising peak and falling time.
class PlanArchive {
public:
    const std::vector<Scored>& plans() const { return plans_; }

    /// Whether a plan is faster by more than `margin` than the best within its peak, or lower than all by `peakMargin`.
    bool improves(const Scored& scored, Ticks margin = 0, Bytes peakMargin = 0) const {
        const auto above = std::ranges::upper_bound(plans_, scored.peak, {}, &Scored::peak);
        if (above != plans_.begin()) return scored.ticks + margin < (above - 1)->ticks;
        return plans_.empty() || scored.peak + peakMargin < above->peak || scored.ticks + margin < above->ticks;
    }

    void offer(Scored scored) {
        if (!improves(scored)) return;
        const auto from = std::ranges::lower_bound(plans_, scored.peak, {}, &Scored::peak);
        const auto to =
            std::find_if(from, plans_.end(), [&](const Scored& other) { return other.ticks < scored.ticks; });
        plans_.insert(plans_.erase(from, to), std::move(scored));
    }

private:
    std::vector<Scored> plans_;
};

}  // namespace tidemark
