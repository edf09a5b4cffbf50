#pragma once

#include "analysis/parallel/collectives.h"
#include "analysis/parallel/shard_units.h"

namespace tidemark {

/// The kernel after which a gradient is complete.
inline int completedAt(const Storage& gradient) {
    return gradient.writers.empty() ? gradient.creator : gradient.writers.back();
}

/// As DistributedDataParallel: buckets hold a second copy of the gradients, in the order in which backward finishes
/// them.
void reduceInBuckets(const Step& step, const std::vector<ShardUnit>& units, Collectives& collectives);

}  // namespace tidemark
