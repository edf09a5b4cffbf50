#pragma once

#include "analysis/checkpoint/planner/search_space.h"

namespace tidemark {

/// A proof of how much recomputation a budget forces on any plan.
///
/// At one instant of the backward pass, each tensor that a later node needs is either in memory or computed again from
/// tensors that are. For any price per byte, a minimum cut gives the least of seconds + price x held bytes; taking away
/// the price of the room that the budget leaves gives a bound on the seconds.
class LowerBound {
public:
    /// `instants` are backward kernels; the best ones are where plans peak.
    LowerBound(const SearchSpace& space, const std::vector<int>& instants, const std::stop_token& stop);

    /// For one micro-batch.
    double recomputedSeconds(Bytes budget) const;

private:
    struct Line {
        double price;
        double cost;  ///< The least seconds + price x (held and unavoidable bytes).
    };

    std::vector<Line> lines_;
};

}  // namespace tidemark
