#pragma once

#include <algorithm>
#include <vector>

#include "analysis/step/step.h"

namespace tidemark {

/// A plan in terms of one Step. Planners, the simulator and editors work on this.
struct BoundPlan {
    struct Region {
        std::vector<CallId> members;
        std::vector<int> kept;  ///< Kernels, ascending.
        bool operator==(const Region&) const = default;
    };
    /// A kernel's first output is copied to the host. It leaves the device when the call `during` has returned, and
    /// starts back when backward enters that call.
    struct Offloaded {
        int kernel = 0;
        CallId during;
        bool operator==(const Offloaded&) const = default;
    };

    std::vector<Region> regions;       ///< By first kernel, outer before inner; `normalize` restores the order.
    std::vector<int> dropped;          ///< Kernels, ascending.
    std::vector<Offloaded> offloaded;  ///< By kernel.

    bool empty() const { return regions.empty() && dropped.empty() && offloaded.empty(); }
    /// Whether PyTorch's own checkpoint can apply it.
    bool hasOnlyModules() const {
        const auto isModule = [](const Region& region) { return region.members.size() == 1 && region.kept.empty(); };
        return dropped.empty() && offloaded.empty() && std::ranges::all_of(regions, isModule);
    }
    bool operator==(const BoundPlan&) const = default;
};

/// The forward kernels of a region.
inline Range kernelsOf(const Step& step, const BoundPlan::Region& region) {
    return {step.calls[region.members.front()].kernels.begin, step.calls[region.members.back()].kernels.end};
}

}  // namespace tidemark
