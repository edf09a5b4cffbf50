#pragma once

#include <stop_token>
#include <vector>

#include "analysis/checkpoint/stages.h"

// Plans of nested regions from the chain solver. Its memory is rounded, so only the simulator can say what fits.
namespace tidemark {

/// Up to `count` different plans from the lowest memory that the solver can reach upwards, denser at the low end.
std::vector<BoundPlan> chainPlans(const Step& step, const Stages& stages, int count);

/// What the solver finds at every memory size, or an even selection on a large model: stretches for `planOver`.
std::vector<std::vector<Range>> chainStretches(const Step& step, const Stages& stages, const std::stop_token& stop);

}  // namespace tidemark
