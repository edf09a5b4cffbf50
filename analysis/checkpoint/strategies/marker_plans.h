#pragma once

#include <optional>
#include <span>

#include "analysis/checkpoint/stages.h"

// Plans that place markers by counting stages.
namespace tidemark {

/// Recomputes each stretch of stages. Stretches may nest.
BoundPlan planOver(const Step& step, const Stages& stages, std::span<const Range> stretches);

/// The most markers that a plan holds at a time: the starts of the regions that wait for their second run.
int markersHeld(const Step& step, const BoundPlan& plan);

/// The stretches between markers that stand `interval` stages apart. As in `checkpoint_sequential`, the last is kept.
std::vector<Range> uniformStretches(const Stages& stages, int interval);

/// Each of the model's repeated layers; each stage if it has none.
std::vector<Range> blockStretches(const Stages& stages);

/// Binomial checkpointing over the stages that a region can hold, leaving out odd ends that save next to nothing.
class StageRevolver {
public:
    StageRevolver(const Step& step, const Stages& stages);

    /// Code between modules breaks a stretch in two, and each break takes a slot.
    int fewestSlots() const { return breaks_ + 1; }
    /// More than this many change nothing.
    int mostSlots() const { return breaks_ + std::max(1, static_cast<int>(steps_.size()) - 1); }
    std::vector<Range> stretches(int slotCount) const;

private:
    std::vector<int> steps_;   ///< Stages.
    std::vector<Range> runs_;  ///< Of steps that one region can span.
    int breaks_ = 0;
};

/// How many forward kernels the stretches run again, at most.
std::int64_t repeatedKernels(const Stages& stages, std::span<const Range> stretches);

/// Whether a search should consider them: beyond this nobody would wait for the step, nor for its simulation.
bool isAffordable(const Stages& stages, std::span<const Range> stretches);

}  // namespace tidemark
