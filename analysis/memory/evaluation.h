#pragma once

#include <array>
#include <span>
#include <vector>

#include "analysis/checkpoint/plan.h"

namespace tidemark {

/// The bands of the timeline, bottom first. Inputs count as saved activations.
enum class Category : std::uint8_t { Weights, OptimizerState, Gradients, Saved, Recomputed, Temporaries };
inline constexpr int categoryCount = 6;
using CategoryBytes = std::array<Bytes, categoryCount>;

std::string_view labelOf(Category category);  ///< "Saved activations"

struct Run {
    int kernel = 0;
    bool repeat = false;  ///< A forward kernel run again.
};

/// One copy of a storage, alive at the end of runs `first` to `last` inclusive.
struct Lifetime {
    StorageId storage;  ///< None for a region's random-generator state.
    Category category = Category::Temporaries;
    Bytes bytes = 0;
    int first = 0;
    int last = 0;
};

/// Kernel runs in order, repeats allowed, and what is alive during them.
struct Schedule {
    std::vector<Run> runs;
    std::vector<Lifetime> lifetimes;
};

/// How eager PyTorch runs the step under a plan, which must be normalized and valid.
Schedule schedulePlan(const Step& step, const BoundPlan& plan);

/// Any order of kernels, as a compiler could run it: each run reads the latest copy of its inputs, and a copy lives
/// until its last read. Only forward kernels may repeat.
Schedule scheduleOrder(const Step& step, std::span<const int> order);

struct Evaluation {
    Schedule schedule;
    std::vector<CategoryBytes> live;  ///< At the end of each run, before its inputs are freed.
    std::vector<double> endSeconds;   ///< When each run ends.
    Range forward, backward, update;  ///< Runs. Recomputation is part of backward.
    int peakRun = 0;
    Bytes peakBytes = 0;
    double stepSeconds = 0;  ///< All micro-batches and the update.
    double recomputedSeconds = 0;
    double forwardFlops = 0, backwardFlops = 0, recomputedFlops = 0;  ///< Matrix FLOPs, all micro-batches.

    Bytes totalAt(int run) const;
    std::vector<Lifetime> aliveAt(int run) const;  ///< Largest first.
    /// Recomputation as a share of the step without it.
    double extraTime() const {
        return recomputedSeconds > 0 ? recomputedSeconds / (stepSeconds - recomputedSeconds) : 0;
    }
};

/// The one simulator: every figure that Tidemark shows comes from here.
Evaluation evaluate(const Step& step, Schedule schedule);

inline Evaluation evaluate(const Step& step, const BoundPlan& plan) {
    return evaluate(step, schedulePlan(step, plan));
}

}  // namespace tidemark
