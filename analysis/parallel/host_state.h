#pragma once

#include "analysis/step/step.h"

namespace tidemark {

/// After sharding has marked the weights and gradients that are on the host: moves the update there if the setup says
/// so, and counts what the host holds. Throws InputError if that is more than it may.
void settleHostState(Step& step);

}  // namespace tidemark
