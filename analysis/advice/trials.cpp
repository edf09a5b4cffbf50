#include "analysis/advice/trials.h"

#include <algorithm>

#include "analysis/checkpoint/quick_plans.h"
#include "analysis/simulation/best_plan.h"
#include "analysis/support/error.h"
#include "analysis/support/parallel.h"

namespace tidemark {
namespace {

/// No plan lowers what the step begins with, nor its last update.
bool isBeyondPlans(const Simulation& simulation) {
    const Evaluation& evaluation = simulation.evaluation;
    if (evaluation.phases.empty()) return false;
    Bytes least = evaluation.totalAt(0);
    if (const PhaseRuns& last = evaluation.phases.back(); last.phase == Phase::Update) {
        for (int run = last.runs.begin; run < last.runs.end; ++run) least = std::max(least, evaluation.totalAt(run));
    }
    return least > simulation.limit();
}

}  // namespace

bool fitsAtAll(const Simulation& simulation) {
    return simulation.evaluation.peakBytes <= simulation.limit() && simulation.fits();
}

ChangeTrials::ChangeTrials(const Simulation& base, std::stop_token token, const Target& forPlans)
    : present(base), scenario(base.digest()), stop(std::move(token)), target(forPlans) {
    if (const auto bytes = present.budgetBytes()) scenario.budget = Budget{.bytes = *bytes};
}

int ChangeTrials::atOnce() {
    return std::min(workerCount(), 4);
}

Setup ChangeTrials::setupAfter(const std::vector<Change>& changes) const {
    Setup setup = scenario.setup;
    for (const Change& change : changes) change.make(setup);
    return setup;
}

std::optional<Simulation> ChangeTrials::run(const std::vector<Change>& changes, Replan replan) const {
    Scenario changed = scenario;
    changed.trace.reset();
    changed.setup = setupAfter(changes);
    try {
        Simulation tried = simulate(present.step().graph, changed, stop);
        if (replan == Replan::Never || isBeyondPlans(tried) || fitsAtAll(tried)) return tried;
        if (replan == Replan::ToFitAtAll) {
            const Stages& stages = tried.baseline->stages();
            const int all = static_cast<int>(stages.size());
            Simulation lean(tried.baseline, recomputeFirstStages(tried.step(), stages, all, target), tried.budget);
            if (fitsAtAll(lean)) return lean;
        }
        return quickPlanFor(tried.baseline, tried.budget, target);
    } catch (const InputError&) {
        return std::nullopt;
    }
}

}  // namespace tidemark
