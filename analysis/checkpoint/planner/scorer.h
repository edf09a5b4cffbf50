#pragma once

#include "analysis/checkpoint/planner/search_space.h"

namespace tidemark {

/// A plan for the whole step, with the simulator's peak and recomputation time.
struct Scored {
    BoundPlan plan;
    Bytes peak = 0;
    Ticks ticks = 0;
};

/// A way to treat a stretch of units. With `before` bytes held by earlier units, memory reaches `before + peak`.
struct Option : Scored {
    int end = 0;       ///< The unit after the stretch.
    Bytes held = 0;    ///< While later units run.
    Bytes others = 0;  ///< What a pipeline's other micro-batches hold of it throughout.
};

/// The simulator without categories. One for each thread.
class Scorer {
public:
    explicit Scorer(const SearchSpace& space) : space_(space), replay_(space.step) {}

    /// Both limit the plan to the target, and leave out the dropped kernels that backward never asks for.
    Scored score(BoundPlan plan);
    Option score(BoundPlan plan, Range stretch);

    /// Of the last plan scored: the activations alive at its highest point before the update.
    std::vector<Lifetime> aliveAtPeak() const;
    /// The kernel there, or the one that the repeats there lead up to.
    int peakKernel() const;

private:
    void replay(Scored& scored, const Window& window);
    void count(Bytes bytes, int first, int last);
    Bytes highestPoint();

    const SearchSpace& space_;
    Replay replay_;
    const Schedule* schedule_ = nullptr;
    std::vector<Bytes> change_;
    std::vector<char> repeated_;
    int peakRun_ = 0;
};

}  // namespace tidemark
