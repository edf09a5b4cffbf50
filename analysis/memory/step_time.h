#pragma once

#include "analysis/memory/lanes.h"
#include "analysis/memory/schedule.h"

namespace tidemark {

struct PipelineTimes;

inline int microBatchesOf(const Setup& setup) {
    return setup.mode == Mode::Train ? setup.accumulate : 1;
}

/// The starts and ends are those of the last micro-batch with the update. The rest, `lanes` too, is of the whole step.
struct StepTime : LaneTimes {
    double stepSeconds = 0;
    /// What recomputation and offloads add to the step. The former adds nothing where it fills a wait for another lane.
    double recomputedSeconds = 0;
    double recomputingSeconds = 0;                  ///< How long its kernels run.
    std::shared_ptr<const PipelineTimes> pipeline;  ///< Null without one. With one, `lanes` are its busiest rank's.

    /// Recomputation as a share of the step without it.
    double extraTime() const {
        return recomputedSeconds > 0 ? recomputedSeconds / (stepSeconds - recomputedSeconds) : 0;
    }
    /// What the device sends to the others; as much is received.
    Bytes sentBytes() const;
};

StepTime stepTimeOf(const Step& step, const Schedule& schedule);

/// Turns a planner's sum of repeated kernels into a bound on the time that it adds to a step.
class RecomputationFloor {
public:
    /// `plain` is the step's schedule without checkpoints.
    RecomputationFloor(const Step& step, const Schedule& plain);

    /// No plan that repeats so much in each micro-batch adds less. If `isExact`, each adds just this.
    double addedSeconds(double repeatedSeconds) const;
    /// Whether kernels never wait: there are no side runs, and the host stays ahead under any likely plan.
    bool isExact() const { return exact_; }

private:
    int microBatches_;
    bool exact_;
    double fillableSeconds_ = 0;  ///< The waiting that enough recomputation would do away with.
};

}  // namespace tidemark
