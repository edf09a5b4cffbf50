#pragma once

#include "analysis/parallel/shards.h"

namespace tidemark {

/// As a pipeline's stages and Megatron-LM do: weights and gradients stay whole through all micro-batches, and are
/// reduced when the last backward pass is over.
void communicateByStep(Step& step, const std::vector<ShardUnit>& units, Shards& shards);

}  // namespace tidemark
