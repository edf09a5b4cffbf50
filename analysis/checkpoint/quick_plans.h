#pragma once

#include "analysis/checkpoint/stages.h"

// Plans of whole stages that take a few simulations rather than a search, for questions asked at many sizes.
namespace tidemark {

/// Each of the first `count` stages as a region of its own.
BoundPlan recomputeFirstStages(const Step& step, const Stages& stages, int count, const Target& target = {});

/// The same with a count for each rank of a pipeline, among that rank's own stages.
BoundPlan recomputeFirstStages(const Step& step, const Stages& stages, std::span<const int> counts,
                               const Target& target = {});
int mostStagesOnRank(const Step& step, const Stages& stages);

/// Every stage recomputed singly, or also nested in spans: whichever has the lower peak.
BoundPlan leanQuickPlan(const Step& step, const Stages& stages, const Target& target = {});

/// The fewest leading stages of each rank that bring its peak within the limit, or else `leanQuickPlan`.
BoundPlan quickPlanWithin(const Step& step, const Stages& stages, Bytes limit, const Target& target = {});

}  // namespace tidemark
