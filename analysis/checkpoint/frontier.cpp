#include "analysis/checkpoint/frontier.h"

#include <algorithm>

#include "analysis/memory/evaluation.h"

namespace tidemark {

const FrontierPoint* Frontier::within(Bytes budget) const {
    const auto over = std::ranges::upper_bound(points, budget, {}, &FrontierPoint::peakBytes);
    return over == points.begin() ? nullptr : &*(over - 1);
}

Pins pinAll(const Step& step, const Stages& stages, BoundPlan plan) {
    Pins pins{std::move(plan)};
    for (int index = 0; index < std::ssize(stages); ++index) {
        const Range kernels = stages[index].kernels;
        const auto covers = [&](const BoundPlan::Region& region) { return kernelsOf(step, region).overlaps(kernels); };
        const auto inside = [&](int kernel) { return kernels.contains(kernel); };
        if (std::ranges::any_of(pins.plan.regions, covers) || std::ranges::any_of(pins.plan.dropped, inside))
            pins.stages.push_back(index);
    }
    return pins;
}

Frontier searchFrontier(const Step& step, const Stages& stages, const SearchOptions&) {
    Frontier frontier;
    BoundPlan plan;
    for (int index = 0; index <= std::ssize(stages); ++index) {
        const Evaluation evaluation = evaluate(step, plan);
        if (frontier.points.empty() || evaluation.peakBytes < frontier.points.back().peakBytes) {
            frontier.points.push_back({plan, evaluation.peakBytes, evaluation.stepSeconds, evaluation.recomputedSeconds,
                                       evaluation.stepSeconds - evaluation.recomputedSeconds});
        }
        if (index < std::ssize(stages))
            std::ranges::move(regionsOver(step, stages, {index, index + 1}), std::back_inserter(plan.regions));
    }
    std::ranges::reverse(frontier.points);
    return frontier;
}

}  // namespace tidemark
