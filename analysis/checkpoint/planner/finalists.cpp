#include "analysis/checkpoint/planner/finalists.h"

#include <algorithm>

#include "analysis/support/parallel.h"

namespace tidemark {

Finalists::Finalists(const Step& step, const Target& target)
    : step_(step), target_(target), plain_(evaluate(step, BoundPlan())), floor_(step, plain_.schedule) {}

void Finalists::findAddedSeconds(const std::vector<Scored>& plans) {
    std::vector<std::pair<const BoundPlan*, double*>> toSimulate;
    for (const Scored& scored : plans) {
        const double least = floor_.addedSeconds(static_cast<double>(scored.ticks) * tickSeconds);
        const auto [entry, isNew] = addedSeconds_.try_emplace({scored.peak, scored.ticks}, least);
        if (isNew && !floor_.isExact()) toSimulate.emplace_back(&scored.plan, &entry->second);
    }
    if (toSimulate.empty()) return;
    forEachInParallel(static_cast<int>(toSimulate.size()), [&](int index) {
        const auto [plan, added] = toSimulate[index];
        *added = stepTimeOf(step_, schedulePlan(step_, *plan)).stepSeconds - plain_.stepSeconds;
    });
}

Frontier Finalists::frontierOf(const std::vector<Scored>& plans) {
    findAddedSeconds(plans);
    Frontier frontier{.target = target_};
    for (const Scored& scored : plans) {
        const double added = addedSeconds_.at({scored.peak, scored.ticks});
        const double seconds = plain_.stepSeconds + added;
        if (!frontier.points.empty()) {
            const double best = frontier.points.back().stepSeconds;
            // With room to spare, nothing should be recomputed, even where that would cost no time.
            const bool leastWork = &scored == &plans.back();
            if (seconds > best || (seconds == best && !leastWork)) continue;
        }
        if (!frontier.points.empty() && frontier.points.back().peakBytes == scored.peak) frontier.points.pop_back();
        frontier.points.push_back({scored.plan, scored.peak, seconds, plain_.recomputedSeconds + added});
    }
    return frontier;
}

void Finalists::prove(Frontier& frontier, const LowerBound& bound) const {
    for (FrontierPoint& point : frontier.points) {
        const double least = plain_.stepSeconds + floor_.addedSeconds(bound.recomputedSeconds(point.peakBytes));
        // The plan itself is a witness; the two can differ in the last bits.
        point.leastStepSeconds = std::min(point.stepSeconds, least);
    }
}

}  // namespace tidemark
