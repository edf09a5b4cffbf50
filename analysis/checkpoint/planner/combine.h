#pragma once

#include "analysis/checkpoint/planner/scorer.h"

namespace tidemark {

/// By unit: the options for the stretches that begin there.
using OptionTable = std::vector<std::vector<Option>>;

/// The best ways to cover all units with options, for every budget at once: up to `most` of them, evenly spread.
/// Each is a list of options in order.
std::vector<std::vector<const Option*>> combineOptions(const SearchSpace& space, const OptionTable& table, int most,
                                                       const std::stop_token& stop);

/// The plan that a combination amounts to.
BoundPlan planOf(const std::vector<const Option*>& combination);

/// The same choices, with those for identical layers sorted, thriftiest first, so that they form few runs.
BoundPlan sortedPlanOf(const SearchSpace& space, const std::vector<const Option*>& combination);

}  // namespace tidemark
