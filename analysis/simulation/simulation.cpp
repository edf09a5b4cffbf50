#include "analysis/simulation/simulation.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/checkpoint/description.h"
#include "analysis/checkpoint/rules.h"
#include "analysis/simulation/shown_rank.h"
#include "analysis/support/error.h"

namespace tidemark {
namespace {

BaselinePtr baselineIfTraceFits(Step step, const Scenario& scenario, std::vector<std::string>& leftOut) {
    try {
        if (scenario.trace) return baselineOf(step, scenario.trace);
    } catch (const InputError& error) {
        leftOut.emplace_back(error.what());
    }
    return baselineOf(std::move(step));
}

Simulation underPlanOf(const BaselinePtr& baseline, const Scenario& scenario, std::vector<std::string>& leftOut,
                       const std::stop_token& stop) {
    BoundPlan plan = scenario.plan == Plan() ? BoundPlan() : bindWhatFits(baseline->step(), scenario.plan, leftOut);
    try {
        if (scenario.scheduleOnly && scenario.strategy) {
            StrategyRequest request = *scenario.strategy;
            request.stop = stop;
            Proposal proposal = baseline->propose(request);
            throwIfStopped(stop);
            return Simulation::ofProposal(baseline, std::move(proposal), scenario.budget);
        }
    } catch (const InputError& error) {
        leftOut.emplace_back(error.what());
    }
    return Simulation(baseline, std::move(plan), scenario.budget);
}

}  // namespace

Simulation::Simulation(BaselinePtr base, BoundPlan chosen, const std::optional<Budget>& bound)
    : baseline(std::move(base)),
      plan(std::move(chosen)),
      budget(bound),
      evaluation(forShownRank(step(), evaluate(step(), plan))) {}

Simulation::Simulation(BaselinePtr base, Evaluation order, const std::optional<Budget>& bound, bool isPlan)
    : baseline(std::move(base)),
      applicable(isPlan),
      budget(bound),
      evaluation(forShownRank(step(), std::move(order))) {}

Simulation Simulation::ofOrder(BaselinePtr base, Evaluation order, const std::optional<Budget>& bound) {
    return {std::move(base), std::move(order), bound, false};
}

Simulation Simulation::ofProposal(BaselinePtr base, Proposal proposal, const std::optional<Budget>& bound) {
    Simulation simulation(std::move(base), std::move(proposal.evaluation), bound, proposal.plan.has_value());
    if (proposal.plan) simulation.plan = std::move(*proposal.plan);
    return simulation;
}

const DeviceUse& Simulation::deviceUse() const {
    return deviceUse_.get([&] { return shownDeviceUseOf(step(), evaluation); });
}

Verdict Simulation::verdict() const {
    if (!baseline->whyCannotRun().empty()) return Verdict::CannotRun;
    if (!fits()) return Verdict::OverLimit;
    return runsOnDevice() ? Verdict::Fits : Verdict::OverDevice;
}

Bytes Simulation::spareBytes() const {
    const Bytes spare = limit() - demand();
    return spare < 0 ? spare : std::min(spare, step().setup.device.capacity - deviceUse().neededBytes);
}

std::string Simulation::whyNotFit() const {
    if (verdict() == Verdict::Fits || verdict() == Verdict::CannotRun) return baseline->whyCannotRun();
    if (budgetBytes() && !fits()) {
        return fmt::format("This plan does not fit: its peak is {} over the budget of {}.", formatBytes(-spareBytes()),
                           formatBytes(limit()));
    }
    return fmt::format("This plan does not fit: it needs {} more than {} has.", formatBytes(-spareBytes()),
                       step().setup.device.label);
}

const std::optional<MeasuredRun>& Simulation::measured() const {
    return measured_.get([&]() -> std::optional<MeasuredRun> {
        if (!baseline->trace()) return std::nullopt;
        const Step& estimate = baseline->estimate();
        return alignTrace(estimate, evaluate(estimate, evaluation.schedule), *baseline->trace());
    });
}

double Simulation::estimatedSeconds() const {
    if (!baseline->hasMeasuredTimes()) return evaluation.stepSeconds;
    return estimatedSeconds_.get([&] { return evaluate(baseline->estimate(), evaluation.schedule).stepSeconds; });
}

double Simulation::secondsBeside(const Simulation& other) const {
    return other.baseline->hasMeasuredTimes() ? evaluation.stepSeconds : estimatedSeconds();
}

const CriticalPath& Simulation::criticalPath() const {
    return criticalPath_.get([&] { return criticalPathOf(step(), evaluation.schedule); });
}

std::string Simulation::description() const {
    if (!applicable) return "runs kernels in an order that PyTorch cannot apply";
    return plan.empty() ? describe(step(), plan) : describe(step(), baseline->stages(), plan, evaluation.schedule);
}

bool Simulation::unverified() const {
    return applicable && isUnverified(step(), plan);
}

Digest Simulation::digest() const {
    return {{step().setup, plan.empty() ? Plan() : namePlan(step(), plan), budget, baseline->trace()},
            evaluation.peakBytes,
            limit(),
            evaluation.stepSeconds,
            budgetBytes() ? std::nullopt : std::optional(demand())};
}

Simulation simulate(std::shared_ptr<const Graph> graph, const Scenario& scenario, const std::stop_token& stop) {
    throwIfStopped(stop);
    return simulate(buildStep(std::move(graph), scenario.setup), scenario, stop);
}

Simulation simulate(Step step, const Scenario& scenario, const std::stop_token& stop) {
    throwIfStopped(stop);
    std::vector<std::string> leftOut;
    const BaselinePtr baseline = baselineIfTraceFits(std::move(step), scenario, leftOut);
    Simulation simulation = underPlanOf(baseline, scenario, leftOut, stop);
    simulation.leftOut = std::move(leftOut);
    return simulation;
}

}  // namespace tidemark
