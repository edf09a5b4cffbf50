#pragma once

#include "analysis/step/framework.h"

namespace tidemark {

/// Where the libraries that shard differ. The defaults are `fully_shard`'s.
struct ShardStyle {
    bool gathersInPlace = false;  ///< The weights are views of the all-gather's buffer, not copies from it.
    bool wideShards = false;      ///< Trained weights and their gradients are stored in float32.
    bool reducesWide = false;     ///< And reduced in it.
    bool keepsLastLayer = false;  ///< Gathered from forward to backward.
    /// So are the last layers up to this many weights, since they are needed again so soon.
    std::int64_t keptElements = 0;
    /// If not 0, each gradient goes at once into one bucket of this size, and from there into one buffer of all shards.
    std::int64_t bucketElements = 0;
    /// Its hook on a frozen layer holds the input of a reentrant checkpoint around it, and that input's gradient.
    bool holdsFrozenInputs = false;
    /// Megatron-LM's gradients are views of one buffer, which it reduces as it is after the last micro-batch.
    bool reducesInPlace = false;
};

inline ShardStyle shardStyleOf(const Setup& setup) {
    const bool wholeGradients = setup.sharding == Sharding::Ddp || setup.sharding == Sharding::Zero1;
    if (setup.recipe == Recipe::Megatron && wholeGradients) return {.reducesWide = true, .reducesInPlace = true};
    // Half of stage3_max_reuse_distance, which counts the way there and back; and reduce_bucket_size.
    if (setup.sharder == Sharder::DeepSpeed)
        return {.gathersInPlace = true, .keptElements = 500'000'000, .bucketElements = 500'000'000};
    const bool mixed = mastersOf(setup) == Masters::Shards;
    const bool first = setup.sharder == Sharder::Fsdp1 && setup.sharding == Sharding::Zero3;
    return {.gathersInPlace = first,
            .wideShards = mixed,
            .reducesWide = mixed && setup.recipe == Recipe::Torchtitan,
            .keepsLastLayer = setup.recipe == Recipe::Torchtitan,
            .holdsFrozenInputs = first};
}

}  // namespace tidemark
