#pragma once

#include "analysis/checkpoint/stages.h"
#include "analysis/memory/schedule.h"

namespace tidemark {

/// What a plan does, to follow "The plan": "recomputes layers.0–11 in full, and 43% of the saved tensors in
/// layers.12–31 (norms and activation functions)". It tells only of what the plan's schedule really runs again.
std::string describe(const Step& step, const Stages& stages, const BoundPlan& plan, const Schedule& schedule);

}  // namespace tidemark
