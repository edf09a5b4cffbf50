#include "analysis/advice/trial.h"

#include "analysis/checkpoint/quick_plans.h"

namespace tidemark {

Evaluation evaluateUnplanned(const Step& step) {
    if (step.setup.lossChunks == 0) return evaluate(step, BoundPlan());
    Setup whole = step.setup;
    whole.lossChunks = 0;
    return evaluate(buildStep(step.graph, whole), BoundPlan());
}

Trials::Trials(const Step& step, std::optional<Bytes> budget) : step_(step), budget_(budget) {
    if (!budget) room_ = headroomOf(step);
}

Trial Trials::run(const BoundPlan& plan) const {
    const Evaluation evaluation = evaluate(step_, plan);
    return {step_.setup, plan.empty() ? Plan() : namePlan(step_, plan), evaluation.peakBytes,
            budget_ ? *budget_ : room_.under(step_, evaluation).usable(), evaluation.stepSeconds};
}

Trial Trials::runQuickPlan() const {
    constexpr int attempts = 3;
    const Stages stages = findStages(step_);
    Bytes bound = limit();
    for (int attempt = 0; attempt < attempts; ++attempt) {
        Trial trial = run(quickPlanWithin(step_, stages, bound));
        if (trial.fits()) return trial;
        if (trial.peakBytes > bound) break;
        bound = trial.limitBytes;
    }
    return run(leanQuickPlan(step_, stages));
}

const FrontierPoint* Trials::fastestThatFits(const Frontier& frontier) const {
    const FrontierPoint* point = frontier.within(limit());
    while (point != nullptr && !run(point->plan).fits()) point = point == frontier.points.data() ? nullptr : point - 1;
    return point;
}

}  // namespace tidemark
