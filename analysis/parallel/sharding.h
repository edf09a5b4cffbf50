#pragma once

#include "analysis/step/step.h"

// Data parallelism. The step is one device's, and its sizes are those of one device's batch.
namespace tidemark {

/// Throws InputError if the sharding, the ranks and the device do not go together.
void checkSharding(const Setup& setup);

/// One rank's rows, as FSDP cuts them; a tensor with too few rows is cut flat, as DeepSpeed does.
Shape shardShape(const Shape& whole, int ranks);

/// Cuts the weights and gradients of a finished step, adds the buffers that communication needs, and gives the first
/// kernel of the update the time that communication adds.
void shardStep(Step& step);

}  // namespace tidemark
