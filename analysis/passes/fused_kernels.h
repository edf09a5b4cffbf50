#pragma once

#include "analysis/passes/draft.h"

namespace tidemark {

/// Puts the setup's fused kernels in the place of the operators that they stand for, found by the graph's structure.
/// Throws InputError if there is a place for none of them.
void fuseKernels(Draft& draft);

/// Swaps in Transformer Engine's kernels wherever the model has a place for them that is still free.
void fuseAsTransformerEngine(Draft& draft);

}  // namespace tidemark
