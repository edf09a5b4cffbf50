#include "analysis/advice/trial.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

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

FrontierPoint Trials::best(const Frontier& frontier, bool pinned) const {
    // Neighbouring points fragment alike, so each failure skips half a percent of the peak.
    const FrontierPoint* point = frontier.within(limit());
    const bool anyWithin = point != nullptr;
    for (; point != nullptr; point = frontier.within(point->peakBytes - point->peakBytes / 200 - 1)) {
        if (budget_ || run(point->plan).fits()) return *point;
    }
    if (anyWithin && !pinned) {
        if (const Trial quick = runQuickPlan(); quick.fits()) {
            // The allocator may get through with fewer stages recomputed than the quick plan settled for.
            const Stages stages = findStages(step_);
            const auto fails = [&](int count) { return !run(recomputeFirstStages(step_, stages, count)).fits(); };
            const auto counts = std::views::iota(0, static_cast<int>(stages.size()));
            const auto fewest = static_cast<int>(std::ranges::partition_point(counts, fails) - counts.begin());
            BoundPlan plan = recomputeFirstStages(step_, stages, fewest);
            if (const Trial fewer = run(plan); !fewer.fits() || fewer.stepSeconds > quick.stepSeconds)
                plan = bindPlan(step_, quick.plan);
            const Evaluation chosen = evaluate(step_, plan);
            return {plan, chosen.peakBytes, chosen.stepSeconds, chosen.recomputedSeconds};
        }
    }
    return frontier.points.front();
}

std::string whyNotFaster(const Frontier& frontier, Bytes limit, double stepSeconds) {
    const FrontierPoint* faster = frontier.within(limit);
    if (faster == nullptr || faster->stepSeconds > 0.99 * stepSeconds) return {};
    return fmt::format(
        "Faster plans would fragment PyTorch's default allocator beyond the device. "
        "With expandable segments, give a budget to get one at +{:.1f}%.",
        100 * faster->recomputedSeconds / (faster->stepSeconds - faster->recomputedSeconds));
}

}  // namespace tidemark
