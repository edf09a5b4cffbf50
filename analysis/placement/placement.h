#pragma once

#include "analysis/forward/program.h"

// Tensor, context and expert parallelism. The step is that of one rank, the fullest.
namespace tidemark {

inline bool isPlaced(const Setup& setup) {
    return setup.tensorParallel > 1 || setup.contextParallel > 1 || setup.expertParallel > 1;
}

/// Makes `step.shapes` and `step.symbols` one rank's, and adds the collectives to the program. The caller then gives
/// the resident tensors their new shapes. `heads` marks the linear layers that make logits. Throws InputError for
/// degrees that the model does not allow.
void placeOnRank(Step& step, Tracer& tracer, Program& program, const Table<OpId, char>& heads);

/// Once kernels have their times: attention runs once for each rank of a ring, beside the passing of the next block.
void priceRings(Step& step);

}  // namespace tidemark
