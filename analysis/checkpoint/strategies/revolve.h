#pragma once

#include <vector>

#include "analysis/support/id.h"

namespace tidemark {

/// Binomial checkpointing: the nested stretches, outer before inner, that reverse `steps` equal steps with the fewest
/// repeated steps while at most `slots` markers are held. The first step's input takes one slot.
std::vector<Range> revolveStretches(int steps, int slots);

}  // namespace tidemark
