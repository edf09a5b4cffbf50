#pragma once

#include <QString>

#include "analysis/checkpoint/plan_edit.h"
#include "src/document/state.h"

namespace tidemark {

/// What an edit of the plan is judged by.
struct PlanFigures {
    PlanFigures() = default;
    explicit PlanFigures(const Evaluation& evaluation);

    Bytes peakBytes = 0;
    Bytes savedBytes = 0;  ///< The most that is held for backward at once.
    double extraTime = 0;

    bool operator==(const PlanFigures&) const = default;
};

struct EditEffect {
    PlanFigures before, after;
    QString remark;  ///< Why the plan stays as it is, if it does.
    CutBytes cut;    ///< At a marker that is added or removed, while it stands.
};

/// Tries an edit, at the cost of two passes of the simulator. For any thread.
EditEffect effectOf(const PlanEdit& edit, const State& state);

/// "No effect: both sides are kept."; empty if `edited` is another plan.
QString remarkOn(const PlanEdit& edit, const State& before, const MarkedPlan& edited);

/// As an undo step.
QString titleOf(const PlanEdit& edit);

}  // namespace tidemark
