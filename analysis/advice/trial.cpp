#include "analysis/advice/trial.h"

#include "analysis/checkpoint/budget.h"
#include "analysis/memory/evaluation.h"

namespace tidemark {

Bytes limitFor(const Step& step, std::optional<Bytes> budget) {
    return budget ? *budget : headroomOf(step).usable();
}

Trial tryPlan(const Step& step, const BoundPlan& plan, std::optional<Bytes> budget) {
    const Evaluation evaluation = evaluate(step, plan);
    return {step.setup, plan.empty() ? Plan() : namePlan(step, plan), evaluation.peakBytes, limitFor(step, budget),
            evaluation.stepSeconds};
}

}  // namespace tidemark
