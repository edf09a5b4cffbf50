#pragma once

#include "analysis/checkpoint/crossings.h"

namespace tidemark {

/// The index of the outermost region around a kernel, or -1.
int outerRegionOf(const Step& step, const BoundPlan& plan, int kernel);

/// False for a kernel that is dropped, or that a region runs again.
bool holdsOutputs(const Step& step, const BoundPlan& plan, int kernel);

/// By storage: whether backward reads it, itself or to make a dropped tensor again. What the compiler makes again
/// unasked does not count.
Table<StorageId, char> neededByBackward(const Step& step, const BoundPlan& plan);

/// The elements that lie within one stage, as they would be in another of its kind.
BoundPlan transposed(const Step& step, const BoundPlan& plan, const Stage& source, const Stage& target);

/// A plan in the middle of an edit. Each change reaches only the stages that it is given.
class PlanDraft {
public:
    PlanDraft(const Step& step, const Stages& stages, const Target& target, BoundPlan start)
        : plan(std::move(start)), step_(step), stages_(stages), target_(target), crossings_(step, stages) {}

    /// Recomputes nothing there.
    void keep(Range stretch);
    /// As one region, where a span can be applied. What was nested stays nested.
    void recompute(Range stretch);
    /// Treats each stage as the nearest of its kind among `examples` is treated. For a kind that they lack, the planner
    /// finds the cheapest way to free the share of saved bytes that they free.
    void imitate(Range examples, Range stretch);

    /// Splits the regions that reach across a place.
    void cutAt(int place);
    /// Makes what crosses a place again, from what the stretch around it holds anyway.
    void releaseAt(int place, Range stretch);
    /// Holds all that crosses these places, and undoes the drops in `touched` that backward no longer asks for.
    void holdAt(std::span<const int> places, Range touched);

    BoundPlan plan;

private:
    /// Takes `stretch` out of the regions that overlap it, or that reach across it if it is empty.
    void cutOut(Range stretch);
    bool joinRegionsAt(int place);
    double recomputedShare(Range stretch) const;
    BoundPlan solve(Range stretch, double share) const;

    const Step& step_;
    const Stages& stages_;
    Target target_;
    Crossings crossings_;
};

}  // namespace tidemark
