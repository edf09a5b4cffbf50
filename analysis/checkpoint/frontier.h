#pragma once

#include <functional>
#include <optional>
#include <stop_token>
#include <vector>

#include "analysis/checkpoint/stages.h"

namespace tidemark {

struct FrontierPoint {
    BoundPlan plan;
    Bytes peakBytes = 0;
    double stepSeconds = 0;
    double recomputedSeconds = 0;
    /// Proven: no plan with at most this peak has a shorter step. Zero while the search is still running.
    double leastStepSeconds = 0;
    Bytes neededBytes = 0;  ///< Of the device. Zero for a point that has not been tried there.
};

/// Stages that the planner must treat exactly as `plan` does.
struct Pins {
    BoundPlan plan;
    std::vector<int> stages;
};

/// Plans by rising peak and falling time. The last recomputes nothing, unless pins do. It may be only as fast as the
/// one before, whose recomputation then fills waits for the link, or which offloads more.
struct Frontier {
    std::vector<FrontierPoint> points;
    Target target;  ///< This and the pins are what it was searched for.
    Pins pins;

    /// The fastest plan within the budget, or null if none is.
    const FrontierPoint* within(Bytes budget) const;
};

/// Pins every stage in which the plan recomputes something.
Pins pinAll(const Step& step, const Stages& stages, BoundPlan plan);

struct SearchOptions {
    Target target;
    Pins pins;                        ///< As far as the target allows.
    std::optional<double> timeLimit;  ///< Seconds. Without one the effort is fixed and the result deterministic.
    /// For plans to try on an allocator: less effort, no bounds, and peaks that leave out the update. So it goes on to
    /// plans that only make more room before the update.
    bool candidatesOnly = false;
    std::stop_token stop;  ///< The search then returns what it has.
    /// Called on the searching thread with each better frontier and the name of the work that comes next.
    std::function<void(const Frontier&, std::string_view next)> onProgress;
};

Frontier searchFrontier(const Step& step, const Stages& stages, const SearchOptions& options = {});

}  // namespace tidemark
