#pragma once

#include <span>
#include <string>
#include <vector>

#include "analysis/checkpoint/plan_limiter.h"
#include "analysis/checkpoint/stages.h"

namespace tidemark {

class PlanDraft;

/// A plan as the user edits it. Marker `m` stands before stage `m`; the stages between two markers are a stretch.
/// A marker is a checkpoint, whoever made the plan: no region reaches across it, and nothing that crosses it is
/// dropped.
struct MarkedPlan {
    BoundPlan plan;
    std::vector<int> markers;  ///< Ascending. The two ends of the model bound stretches too, but are not listed.

    bool operator==(const MarkedPlan&) const = default;
};

enum class Treatment : std::uint8_t { Kept, Partly, Recomputed };

struct Stretch {
    Range stages;
    Treatment treatment = Treatment::Kept;
};

/// What the user may do with the outputs of one forward kernel.
struct TensorChoice {
    int kernel = 0;
    Bytes bytes = 0;
    bool held = true;
    std::string whyFixed;  ///< Empty if it can be toggled.
};

/// Edits that always leave a plan which the target can apply. None changes a stretch that it does not touch, unless the
/// target ties a module's calls together.
class MarkerEditor {
public:
    MarkerEditor(const Step& step, const Stages& stages, const Target& target = {})
        : step_(step), stages_(stages), limiter_(step, target) {}

    const Step& step() const { return step_; }
    const Stages& stages() const { return stages_; }
    const Target& target() const { return limiter_.target(); }

    /// Puts markers around each outermost region, and wherever the treatment of alike stages changes.
    MarkedPlan mark(BoundPlan plan) const;
    /// With those of the markers that are checkpoints under the plan.
    MarkedPlan withMarkers(BoundPlan plan, std::vector<int> markers) const;
    std::vector<Stretch> stretches(const MarkedPlan& marked) const;
    Range stretchAt(const MarkedPlan& marked, int stage) const;
    Treatment treatmentOf(const BoundPlan& plan, Range stretch) const;
    /// The elements of a plan that touch these stages, which must be ascending.
    BoundPlan within(const BoundPlan& plan, std::span<const int> stages) const;
    /// The nearest plan that the target allows.
    MarkedPlan limited(const MarkedPlan& marked) const;

    /// The stretch that grows treats its new stages as it does its own, and swallows the markers on the way.
    /// A marker moved to either end is gone; one drawn out of the start (`from` is 0) recomputes what it passes.
    MarkedPlan move(const MarkedPlan& marked, int from, int to) const;
    /// Holds what crosses the place. Where that is held already, the part before it becomes recomputed.
    MarkedPlan add(const MarkedPlan& marked, int marker) const;
    /// Between two stretches that are treated alike, what the marker held is recomputed too. Otherwise the stretch
    /// after it grows over the one before it.
    MarkedPlan remove(const MarkedPlan& marked, int marker) const;
    /// Recomputes a stretch, or keeps one that was recomputed.
    MarkedPlan toggle(const MarkedPlan& marked, Range stretch) const;

    /// "Recompute this", for the forward kernels of a module call, of several layers (each on its own) or of an
    /// operator.
    MarkedPlan recompute(const MarkedPlan& marked, Range kernels, CallId call = {}) const;
    /// "Keep this".
    MarkedPlan keep(const MarkedPlan& marked, Range kernels) const;
    /// "Offload this": what the kernels hold for backward waits on the host.
    MarkedPlan offload(const MarkedPlan& marked, Range kernels) const;
    /// Those of the kernels whose outputs backward needs, or would need under this plan.
    std::vector<TensorChoice> choices(const BoundPlan& plan, Range kernels) const;
    /// Holds or gives up a kernel's outputs, in its own stage or in all of that kind.
    MarkedPlan hold(const MarkedPlan& marked, int kernel, bool held, bool inAllAlike) const;

private:
    PlanDraft draftOf(const MarkedPlan& marked) const;
    /// Ends an edit of the stretches over the stages `touched`. One that cannot be applied changes nothing.
    MarkedPlan settled(PlanDraft draft, const std::vector<int>& markers, Range touched, const MarkedPlan& before) const;
    /// The same for an edit of single tensors: markers give way to it, and come where it makes stages differ.
    MarkedPlan remarked(PlanDraft draft, Range touched, const MarkedPlan& before) const;
    void setHeld(BoundPlan& plan, int kernel, bool held) const;

    const Step& step_;
    const Stages& stages_;
    PlanLimiter limiter_;
};

}  // namespace tidemark
