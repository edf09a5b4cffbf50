#pragma once

#include <string>
#include <vector>

#include "analysis/checkpoint/plan.h"

namespace tidemark {

/// The stretch between two neighbouring places where a marker can stand.
struct Stage {
    std::string label;            ///< "layers.3"
    std::vector<CallId> members;  ///< Empty for code between modules, which no region can hold.
    Range kernels;                ///< Forward kernels. The stages of a step cover `Step::forward`, in order.
    Range saves;
    Range backward;              ///< The backward kernels that differentiate it, in the first pass that does.
    int kind = 0;                ///< Equal for stages that run the same kernels on the same sizes.
    bool isBlock = false;        ///< One of the model's repeated layers.
    bool joinsPrevious = false;  ///< Whether one region can span the previous stage and this one.

    bool recomputable() const { return !members.empty(); }
};

using Stages = std::vector<Stage>;

Stages findStages(const Step& step);

/// The words of description.h, for a caller that has no schedule yet.
std::string describe(const Step& step, const Stages& stages, const BoundPlan& plan);
/// The same, for a caller that describes only one plan.
inline std::string describe(const Step& step, const BoundPlan& plan) {
    return describe(step, plan.empty() ? Stages() : findStages(step), plan);
}

/// Sets each stage's `saves` and `backward` from its `kernels`.
void placeSavesAndBackward(const Step& step, Stages& stages);

/// The last name in a module path, with any numbers after it: "layers.3".
std::string shortPath(std::string_view path);

/// The regions that recompute stages [begin, end) as one stretch: one, or several where a span cannot be applied.
std::vector<BoundPlan::Region> regionsOver(const Step& step, const Stages& stages, Range stretch);

/// The forward kernels of stages [begin, end).
inline Range kernelsOf(const Stages& stages, Range stretch) {
    return {stages[stretch.begin].kernels.begin, stages[stretch.end - 1].kernels.end};
}

}  // namespace tidemark
