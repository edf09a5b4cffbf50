#include "analysis/checkpoint/frontier.h"

#include <algorithm>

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
        if (std::ranges::any_of(pins.plan.offloaded, inside, &BoundPlan::Offloaded::kernel) ||
            std::ranges::any_of(pins.plan.regions, covers) || std::ranges::any_of(pins.plan.dropped, inside))
            pins.stages.push_back(index);
    }
    return pins;
}

}  // namespace tidemark
