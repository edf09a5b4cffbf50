#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/memory/bound_plan.h"

namespace tidemark {

/// A module's calls: all of them, or one.
struct CallRef {
    std::string module;
    std::optional<int> call;
    bool operator==(const CallRef&) const = default;
};

/// The `index`-th allocating kernel of family `op` that a module call runs, its descendants' kernels included.
struct KernelRef {
    CallRef in;
    std::string op;
    int index = 0;
    /// Counts without the descendants'. Compiled steps are named so, since those may lie in other graphs.
    bool ownOnly = false;
    bool operator==(const KernelRef&) const = default;
};

/// What the user edits and PyTorch applies. It names things, so it outlives a change of setup.
struct Plan {
    struct Region {
        std::vector<CallRef> members;  ///< One module, or a span of calls that follow each other directly.
        std::vector<KernelRef> keep;   ///< Not run again: their outputs are held.
        bool operator==(const Region&) const = default;
    };
    struct Offloaded {
        KernelRef kernel;
        CallRef during;  ///< Its first call that ends after the kernel.
        bool operator==(const Offloaded&) const = default;
    };

    std::vector<Region> recompute;  ///< A region that lies within another is nested in it.
    std::vector<KernelRef> drop;    ///< Their outputs are freed, and made again when backward first needs them.
    std::vector<Offloaded> offload;
    bool operator==(const Plan&) const = default;
};

/// Sorts, and removes repeats and regions without kernels.
void normalize(const Step& step, BoundPlan& plan);

/// Throws InputError, naming the element and the reason, if something is missing or cannot be applied safely.
BoundPlan bindPlan(const Step& step, const Plan& plan);

/// The same, leaving out what does not fit this step: for carrying a plan over to another setup.
BoundPlan bindWhatFits(const Step& step, const Plan& plan);

Plan namePlan(const Step& step, const BoundPlan& plan);

}  // namespace tidemark
