#pragma once

#include "analysis/simulation/simulation.h"

namespace tidemark {

/// One rank of a pipeline, with the tensor-, context- and data-parallel ranks beside it, which are all alike.
struct RankLoad {
    std::vector<Range> layers;    ///< Of each of its stages.
    int inFlight = 0;             ///< The most forward passes that await their backward ones.
    HighWater peak;               ///< Of its tensors.
    HighWater fullest;            ///< By the measure that is held against the limit.
    std::vector<Bytes> ofOthers;  ///< Of that, by its stages: what other micro-batches have saved.
    DeviceUse use;
    bool fits = false;
    // Over the whole step.
    double recomputingSeconds = 0;
    double exposedSeconds = 0;  ///< Communication that computation does not hide.
    double idleSeconds = 0;     ///< Waiting for other ranks' passes.

    std::string layersText() const;  ///< "0–3, 16–19"
};

/// Empty without a pipeline.
std::vector<RankLoad> rankLoadsOf(const Simulation& simulation);

/// The rank whose memory the simulation's figures are.
int shownRankOf(const Simulation& simulation);

/// That rank's runs and lifetimes alone, for what lays out one device's memory. Without a pipeline, the whole schedule.
Schedule shownScheduleOf(const Simulation& simulation);

/// The layers of each stage that bring the stages' times closest together. Empty unless that is clearly better.
std::vector<int> balancedStageLayers(const Simulation& simulation);

}  // namespace tidemark
