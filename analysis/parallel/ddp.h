#pragma once

#include "analysis/parallel/shards.h"

namespace tidemark {

/// As DistributedDataParallel: buckets hold a second copy of the gradients, in the order in which backward finishes
/// them. The units and the update are those of one rank of a pipeline, if there is one.
void reduceInBuckets(Step& step, const std::vector<ShardUnit>& units, Range update, int rank = 0);

}  // namespace tidemark
