#pragma once

#include "analysis/step/step.h"

// Data parallelism. The step is one device's, and its sizes are those of one device's batch.
namespace tidemark {

/// What each device holds only its share of.
struct ShardedStates {
    bool optimizer = false;
    bool gradients = false;
    bool weights = false;
};

/// State on the host is cut off from the device as shards are, even if there is only one.
bool isSharded(const Setup& setup);
ShardedStates shardedStatesOf(const Setup& setup);

/// Throws InputError if the sharding, the ranks and the device do not go together.
void checkSharding(const Setup& setup);

/// Among how many ranks a weight, its gradient and its state are cut.
int shardCountOf(const Setup& setup, const Storage& weight);

/// One rank's rows, as FSDP cuts them; a tensor with too few rows is cut flat, as DeepSpeed does.
Shape shardShape(const Shape& whole, int ranks);

/// Cuts the weights and gradients of a finished step, and adds the collectives and their buffers. It leaves all
/// the step's side runs in order.
void shardStep(Step& step);

}  // namespace tidemark
