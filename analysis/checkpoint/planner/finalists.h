#pragma once

#include <map>

#include "analysis/checkpoint/planner/lower_bound.h"
#include "analysis/checkpoint/planner/scorer.h"

namespace tidemark {

/// Gives the plans that additive costs have chosen their times on the lanes.
class Finalists {
public:
    Finalists(const Step& step, const Target& target);

    /// The plans come by rising peak. Those that the lanes find no faster than a smaller one are left out.
    Frontier frontierOf(const std::vector<Scored>& plans);
    /// Sets each point's `leastStepSeconds`.
    void prove(Frontier& frontier, const LowerBound& bound) const;
    /// For when other plans take the figures of those that it has timed.
    void forget() { addedSeconds_.clear(); }

private:
    void findAddedSeconds(const std::vector<Scored>& plans);

    const Step& step_;
    const Target target_;
    const Evaluation plain_;
    const RecomputationFloor floor_;
    std::map<std::pair<Bytes, Ticks>, double> addedSeconds_;  ///< A search keeps only one plan of each score.
};

}  // namespace tidemark
