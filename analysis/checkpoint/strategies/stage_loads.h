#pragma once

#include <span>

#include "analysis/checkpoint/stages.h"

namespace tidemark {

/// A ChainStage in bytes. The needs include all that is not an activation: weights, optimizer state and gradients.
struct StageLoad {
    Range stages;
    double forwardSeconds = 0;
    Bytes input = 0, kept = 0, forwardNeed = 0, backwardNeed = 0, pending = 0;
    bool recomputable = true;
    bool joinsPrevious = true;
    bool split = false;  ///< Its stages are each recomputed even when it is kept.
};

/// The step seen as a chain. A tensor that skips stages is charged to the stage that makes it.
std::vector<StageLoad> loadsOf(const Step& step, const Stages& stages);

/// Merges neighbours until at most `most` are left. With `split`, a merged load holds only its stages' markers.
std::vector<StageLoad> coarsen(std::span<const StageLoad> loads, int most, bool split);

}  // namespace tidemark
