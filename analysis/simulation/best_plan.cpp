#include "analysis/simulation/best_plan.h"

#include <fmt/core.h>

#include "analysis/checkpoint/device_plans.h"
#include "analysis/checkpoint/quick_plans.h"

namespace tidemark {

Simulation quickPlanFor(const BaselinePtr& baseline, const std::optional<Budget>& budget, const Target& target) {
    constexpr int attempts = 4;
    const Step& step = baseline->step();
    Bytes bound = baseline->bytesOf(budget).value_or(step.setup.device.poolBytes());
    for (int attempt = 0; attempt < attempts; ++attempt) {
        Simulation tried(baseline, quickPlanWithin(step, baseline->stages(), bound, target), budget);
        // Above the bound, it is the leanest.
        if (tried.evaluation.peakBytes > bound || tried.fits()) return tried;
        bound = tried.evaluation.peakBytes + tried.spareBytes();
    }
    return Simulation(baseline, leanQuickPlan(step, baseline->stages(), target), budget);
}

FrontierPoint bestPlanFor(const BaselinePtr& baseline, const std::optional<Budget>& budget, const Frontier& frontier,
                          const std::stop_token& stop) {
    if (const std::optional<Bytes> bytes = baseline->bytesOf(budget)) {
        const FrontierPoint* point = frontier.within(*bytes);
        return point != nullptr ? *point : frontier.points.front();
    }
    const auto quickPlan = [&]() -> std::optional<BoundPlan> {
        if (!frontier.pins.stages.empty()) return std::nullopt;
        return quickPlanFor(baseline, budget, frontier.target).plan;
    };
    return bestOnDevice(baseline->step(), baseline->stages(), frontier, quickPlan, stop);
}

std::optional<ExpandableOffer> offerExpandable(const Simulation& best, const Frontier& frontier,
                                               const std::stop_token& stop) {
    const Setup& setup = best.step().setup;
    if (best.budgetBytes() || setup.device.backend != Backend::Cuda || setup.segments == Segments::Expandable)
        return std::nullopt;
    const auto gains = [&](double seconds) { return !best.fits() || seconds < 0.99 * best.evaluation.stepSeconds; };
    const FrontierPoint* fastest = frontier.within(setup.device.poolBytes());
    if (fastest == nullptr || !gains(fastest->stepSeconds)) return std::nullopt;

    // The allocator changes no kernel, so the step and its frontier serve both.
    Step step = best.baseline->estimate();
    step.setup.segments = Segments::Expandable;
    const BaselinePtr baseline = baselineOf(std::move(step), best.baseline->trace());
    const Simulation found(baseline, bestPlanFor(baseline, {}, frontier, stop).plan, best.budget);
    if (!found.fits() || !gains(found.evaluation.stepSeconds)) return std::nullopt;
    return ExpandableOffer{found, found.plan.empty()
                                      ? "With expandable segments, the step fits without checkpoints."
                                      : fmt::format("With expandable segments, a plan fits at +{:.1f}% time.",
                                                    100 * found.evaluation.extraTime())};
}

}  // namespace tidemark
