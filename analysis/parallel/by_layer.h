#pragma once

#include "analysis/parallel/shards.h"

namespace tidemark {

/// ZeRO as FSDP and DeepSpeed run it: each layer's weights are gathered and its gradients reduced while its neighbours
/// compute.
void communicateByLayer(Step& step, const std::vector<ShardUnit>& units, Shards& shards);

}  // namespace tidemark
