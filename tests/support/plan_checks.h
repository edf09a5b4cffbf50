#pragma once

#include <algorithm>

#include "analysis/checkpoint/markers.h"
#include "analysis/checkpoint/planner/search_space.h"

// What must hold of markers, checked kernel by kernel and without the editor. Each gives the fault, or nothing.
namespace tidemark::test {

/// Each marker is a checkpoint.
inline std::string faultOfMarkers(const Step& step, const Stages& stages, const MarkedPlan& marked) {
    if (std::ranges::adjacent_find(marked.markers, std::greater_equal()) != marked.markers.end()) return "out of order";
    for (const int marker : marked.markers) {
        const int border = stages[marker].kernels.begin;
        for (const auto& region : marked.plan.regions)
            if (kernelsOf(step, region).contains({border - 1, border + 1}))
                return "a region reaches across " + stages[marker].label;
        for (int kernel = border; kernel < step.forward.end; ++kernel) {
            for (const StorageId read : step.kernels[kernel].reads) {
                const int creator = step.storages[read].creator;
                if (creator < border && std::ranges::binary_search(marked.plan.dropped, creator))
                    return step.label(read) + " is dropped, but crosses " + stages[marker].label;
            }
        }
    }
    return {};
}

/// The stretches that lie apart from the stages `touched` have the elements that they had, and no new marker.
inline std::string faultOfEdit(const Step& step, const Stages& stages, const MarkedPlan& before,
                               const MarkedPlan& after, Range touched) {
    std::vector<int> ends = before.markers;
    ends.push_back(static_cast<int>(stages.size()));
    Range stretch;
    for (const int end : ends) {
        stretch = {stretch.end, end};
        if (stretch.overlaps(touched)) continue;
        const Range kernels = kernelsOf(stages, stretch);
        if (partOf(step, before.plan, kernels) != partOf(step, after.plan, kernels) ||
            std::ranges::any_of(after.markers, [&](int marker) { return stretch.begin < marker && marker < end; }))
            return "the stretch from " + stages[stretch.begin].label + " has changed";
    }
    return {};
}

}  // namespace tidemark::test
