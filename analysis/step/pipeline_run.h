#pragma once

#include <algorithm>

#include "analysis/step/step.h"

namespace tidemark {

/// How a pipeline runs a step. The step's kernels are one micro-batch's way through all stages and back, followed by
/// each rank's update.
struct PipelineRun {
    struct Stage {
        int rank = 0;
        Range layers;
        Range forward, backward;  ///< Kernels.
        Bytes receivedBytes = 0;  ///< From the stage before, for each micro-batch.
        StorageId inFlight;       ///< Stands for what other micro-batches have saved here.
        StorageId sent;           ///< And for its rank's `Crowd::sentBytes`.
    };
    /// One micro-batch through one stage, in one direction.
    struct Pass {
        int stage = 0;
        int microBatch = 0;
        Phase phase = Phase::Forward;
    };
    /// What else a rank holds during a pass.
    struct Crowd {
        int stage = 0;
        Phase phase = Phase::Forward;
        int withGradients = 0;    ///< How many of the rank's stages, from its last, have had a backward pass.
        std::vector<int> others;  ///< By the rank's stages: the other micro-batches in flight.
        Bytes sentBytes = 0;      ///< Of finished micro-batches, which the schedule still refers to.
    };

    int ranks = 1;
    std::vector<Stage> stages;   ///< They go round the ranks.
    std::vector<Range> updates;  ///< By rank.
    std::vector<Pass> passes;    ///< Each rank's in its order, and each after the one that it receives from.
    std::vector<Crowd> crowds;   ///< Only those that no other exceeds in every way.
    bool lazyGradients = true;   ///< The first backward pass makes them, rather than the framework before the step.
    bool ofPyTorch = true;       ///< Its schedules let go of buffers later than Megatron-LM's and DeepSpeed's.

    int stagesPerRank() const { return static_cast<int>(stages.size()) / ranks; }
    /// Of a forward or backward kernel.
    int stageOf(int kernel) const {
        const bool forward = kernel < stages.back().forward.end;
        const auto isEarlier = [&](const Stage& stage) {
            return forward ? stage.forward.end <= kernel : stage.backward.begin > kernel;
        };
        return static_cast<int>(std::ranges::partition_point(stages, isEarlier) - stages.begin());
    }
};

}  // namespace tidemark
