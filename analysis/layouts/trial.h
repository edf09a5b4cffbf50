#pragma once

#include "analysis/layouts/space.h"

namespace tidemark {

/// Throws InputError if the layout is impossible, and Stopped.
LayoutTrial tryLayout(const LayoutSpace& space, const ParallelLayout& layout, const LayoutRequest& request);

/// Puts the trials in the order of `LayoutResults`, and says why each but the fastest loses.
void rankTrials(std::vector<LayoutTrial>& trials);

}  // namespace tidemark
