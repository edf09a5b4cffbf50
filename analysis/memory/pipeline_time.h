#pragma once

#include "analysis/memory/step_time.h"
#include "analysis/step/pipeline_run.h"

namespace tidemark {

/// When a pipeline's passes run.
struct PipelineTimes {
    /// How long something occupies its rank.
    struct Work {
        double seconds = 0;
        double exposedSeconds = 0;  ///< The part that is communication.
        double recomputingSeconds = 0;
    };
    struct Stage {
        Work forward, backward;

        const Work& in(Phase phase) const { return phase == Phase::Forward ? forward : backward; }
    };
    struct Rank {
        double passesEnd = 0;
        Work finish;  ///< What only the last micro-batch has: reducing the gradients, and the update.
        double busySeconds = 0;
        LaneLoads lanes;
    };

    std::vector<Stage> stages;
    std::vector<Rank> ranks;
    std::vector<double> starts;  ///< By `PipelineRun::passes`.
    int busiestRank = 0;
    double bubbleSeconds = 0;  ///< How long even the busiest rank waits for the others.
};

/// Runs each rank's part of a micro-batch on that rank's lanes, and then all passes in the schedule's order.
/// `seconds` and `hostSeconds` are by run.
StepTime timePipeline(const Step& step, std::span<const Run> runs, std::span<const SideRun> sideRuns,
                      std::span<const double> seconds, std::span<const double> hostSeconds);

/// The passes that the step waits for, as places in `PipelineRun::passes`, first to last.
std::vector<int> criticalPasses(const PipelineRun& pipeline, const PipelineTimes& times);

}  // namespace tidemark
