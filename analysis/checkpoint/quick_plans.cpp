#include "analysis/checkpoint/quick_plans.h"

#include <algorithm>
#include <cmath>

#include "analysis/checkpoint/plan_limiter.h"
#include "analysis/checkpoint/rules.h"
#include "analysis/memory/evaluation.h"
#include "analysis/memory/ranks.h"

namespace tidemark {
namespace {

/// A span holds the inputs of its stages only while backward is within it, so about the square root of them is best.
BoundPlan nestedInSpans(const Step& step, const Stages& stages, BoundPlan plan) {
    const int count = static_cast<int>(stages.size());
    const int length = static_cast<int>(std::ceil(std::sqrt(count)));
    for (int first = 0; first + length < count; first += length)
        std::ranges::move(regionsOver(step, stages, {first, first + length}), std::back_inserter(plan.regions));
    normalize(step, plan);
    return plan;
}

}  // namespace

BoundPlan recomputeFirstStages(const Step& step, const Stages& stages, int count, const Target& target) {
    return recomputeFirstStages(step, stages, std::vector(step.setup.pipelineParallel, count), target);
}

BoundPlan recomputeFirstStages(const Step& step, const Stages& stages, std::span<const int> counts,
                               const Target& target) {
    BoundPlan plan;
    std::vector<int> left(counts.begin(), counts.end());
    for (const Stage& stage : stages) {
        if (left[step.kernels[stage.kernels.begin].rank]-- > 0 && stage.recomputable() && !stage.backward.empty())
            plan.regions.push_back({stage.members});
    }
    normalize(step, plan);
    return PlanLimiter(step, target).limit(std::move(plan));
}

int mostStagesOnRank(const Step& step, const Stages& stages) {
    std::vector<int> counts(step.setup.pipelineParallel, 0);
    for (const Stage& stage : stages) ++counts[step.kernels[stage.kernels.begin].rank];
    return std::ranges::max(counts);
}

BoundPlan leanQuickPlan(const Step& step, const Stages& stages, const Target& target) {
    BoundPlan single = recomputeFirstStages(step, stages, static_cast<int>(stages.size()), target);
    BoundPlan nested = PlanLimiter(step, target).limit(nestedInSpans(step, stages, single));
    const bool lower = evaluate(step, nested).peakBytes < evaluate(step, single).peakBytes;
    return lower && whyNotApply(step, nested).empty() ? nested : single;
}

BoundPlan quickPlanWithin(const Step& step, const Stages& stages, Bytes limit, const Target& target) {
    std::vector<int> enough(step.setup.pipelineParallel, mostStagesOnRank(step, stages));
    if (evaluate(step, recomputeFirstStages(step, stages, enough, target)).peakBytes > limit)
        return leanQuickPlan(step, stages, target);
    // One simulation halves every rank's range.
    for (std::vector<int> least(enough.size(), 0), tried = least; least != enough;) {
        std::ranges::transform(least, enough, tried.begin(), [](int low, int high) { return (low + high) / 2; });
        const Evaluation evaluation = evaluate(step, recomputeFirstStages(step, stages, tried, target));
        for (const int run : peakRunsByRank(evaluation)) {
            const int rank = evaluation.schedule.runs[run].rank;
            if (evaluation.totalAt(run) <= limit) {
                enough[rank] = tried[rank];
            } else {
                least[rank] = std::min(tried[rank] + 1, enough[rank]);
            }
        }
    }
    return recomputeFirstStages(step, stages, enough, target);
}

}  // namespace tidemark
