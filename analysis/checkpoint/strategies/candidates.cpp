#include "analysis/checkpoint/strategies/candidates.h"

#include <cmath>

#include "analysis/checkpoint/plan_limiter.h"
#include "analysis/checkpoint/rules.h"
#include "analysis/checkpoint/strategies/chain_plans.h"
#include "analysis/checkpoint/strategies/marker_plans.h"
#include "analysis/checkpoint/strategies/step_orders.h"
#include "analysis/checkpoint/strategies/step_problem.h"
#include "analysis/support/error.h"
#include "analysis/support/parallel.h"

namespace tidemark {
namespace {

using StretchSets = std::vector<std::vector<Range>>;

/// 1, 2, 3 and so on up to `last`, with growing gaps once it is long.
std::vector<int> countsUpTo(int last) {
    std::vector<int> counts;
    for (int count = 1; count <= last; count += 1 + count / 96 * (count / 16)) counts.push_back(count);
    return counts;
}

template <class Make>
std::vector<Candidate> scoreEach(const Step& step, std::size_t count, const std::stop_token& stop, Make make) {
    std::vector<Candidate> candidates(count);
    forEachInParallel(static_cast<int>(count), [&](int index) {
        throwIfStopped(stop);
        Candidate& candidate = candidates[index];
        candidate.recipe = make(index);
        const Evaluation evaluation = candidate.evaluation(step);
        candidate.peakBytes = evaluation.peakBytes;
        candidate.stepSeconds = evaluation.stepSeconds;
        candidate.recomputedSeconds = evaluation.recomputedSeconds;
    });
    return candidates;
}

std::vector<Candidate> scorePlans(const Step& step, const Stages& stages, const StretchSets& sets,
                                  const StrategyRequest& request) {
    const PlanLimiter limiter(step, request.target);
    return scoreEach(step, sets.size(), request.stop,
                     [&](int index) { return limiter.limit(planOver(step, stages, sets[index])); });
}

void addOrders(std::vector<Candidate>& candidates, const Step& step, std::vector<RematSchedule> schedules,
               const std::stop_token& stop) {
    auto scored = scoreEach(step, schedules.size(), stop, [&](int index) { return std::move(schedules[index].order); });
    std::ranges::move(scored, std::back_inserter(candidates));
}

StretchSets revolveSets(const Stages& stages, const StageRevolver& revolver, int slotCount) {
    StretchSets sets;
    for (const int count : countsUpTo(std::min(slotCount, revolver.mostSlots()))) {
        if (count < revolver.fewestSlots()) continue;
        if (auto stretches = revolver.stretches(count); isAffordable(stages, stretches)) sets.push_back(stretches);
    }
    return sets;
}

/// Revolve's plans for every number of slots, and no plan at all.
StretchSets allRevolveSets(const Step& step, const Stages& stages) {
    StretchSets sets = revolveSets(stages, StageRevolver(step, stages), static_cast<int>(stages.size()) + 1);
    sets.emplace_back();
    return sets;
}

/// Every interval, and no plan at all.
StretchSets uniformSets(const Stages& stages) {
    StretchSets sets;
    for (const int interval : countsUpTo(static_cast<int>(stages.size()) - 1))
        sets.push_back(uniformStretches(stages, interval));
    sets.emplace_back();
    return sets;
}

/// The chain only approximates the step, so the simpler strategies' plans can be a little better than its own.
StretchSets chainSets(const Step& step, const Stages& stages, const std::stop_token& stop) {
    StretchSets sets = allRevolveSets(step, stages);
    std::ranges::move(uniformSets(stages), std::back_inserter(sets));
    std::ranges::move(chainStretches(step, stages, stop), std::back_inserter(sets));
    return sets;
}

std::vector<Candidate> evictionCandidates(const Step& step, const Stages& stages, const StrategyRequest& request) {
    auto candidates = scorePlans(step, stages, {{}}, request);
    addOrders(candidates, step, evictionLadder(problemOf(step), 24, request.stop), request.stop);
    return candidates;
}

/// The default planner's plans are candidates too, so that this is never the worse of the two.
std::vector<Candidate> freeCandidates(const Step& step, const Stages& stages, const StrategyRequest& request,
                                      Bytes budget) {
    const Cutoff cutoff = Cutoff::after(request.timeLimit, request.stop);
    SearchOptions options{.stop = request.stop};
    if (request.timeLimit) options.timeLimit = *request.timeLimit / 2;
    Frontier frontier = searchFrontier(step, stages, options);
    const RematProblem problem = problemOf(step);
    auto schedules = request.timeLimit
                         ? std::vector{searchOrder(problem, seedFor(step, problem, frontier, budget), budget, cutoff)}
                         : annealingLadder(step, problem, frontier, cutoff);
    std::vector<Candidate> candidates;
    for (FrontierPoint& point : frontier.points) {
        if (!request.target.allowsAll() && !whyNotApply(step, point.plan, request.target).empty()) continue;
        candidates.push_back({std::move(point.plan), point.peakBytes, point.stepSeconds, point.recomputedSeconds});
    }
    addOrders(candidates, step, std::move(schedules), request.stop);
    return candidates;
}

}  // namespace

Evaluation Candidate::evaluation(const Step& step) const {
    const auto* plan = std::get_if<BoundPlan>(&recipe);
    return plan ? evaluate(step, *plan) : evaluate(step, scheduleOrder(step, std::get<std::vector<int>>(recipe)));
}

std::vector<Candidate> candidatesOf(const Step& step, const Stages& stages, const StrategyRequest& request,
                                    Bytes budget) {
    const auto scored = [&](const StretchSets& sets) { return scorePlans(step, stages, sets, request); };
    if (step.backward.empty() || stages.empty()) return scored(StretchSets(1));
    switch (request.strategy) {
        case Strategy::Sqrt:
            return scored({uniformStretches(stages, std::ceil(std::sqrt(stages.size())))});
        case Strategy::Uniform:
            return scored(request.interval ? StretchSets{uniformStretches(stages, *request.interval)}
                                           : uniformSets(stages));
        case Strategy::EveryBlock:
            return scored({blockStretches(stages)});
        case Strategy::Revolve:
            return scored(allRevolveSets(step, stages));
        case Strategy::Chain:
            return scored(chainSets(step, stages, request.stop));
        case Strategy::Dtr:
            return evictionCandidates(step, stages, request);
        case Strategy::Free:
            break;
    }
    return freeCandidates(step, stages, request, budget);
}

std::vector<Candidate> revolveCandidates(const Step& step, const Stages& stages, int slotCount,
                                         const StrategyRequest& request) {
    if (step.backward.empty()) return scorePlans(step, stages, {{}}, request);
    const StageRevolver revolver(step, stages);
    slotCount = std::max(slotCount, revolver.fewestSlots());
    // Stages differ, so fewer slots are now and then faster.
    StretchSets sets = revolveSets(stages, revolver, slotCount);
    if (sets.empty()) sets.push_back(revolver.stretches(slotCount));
    constexpr std::int64_t mostRuns = 3'000'000;
    if (const auto runs = repeatedKernels(stages, sets[0]); runs > mostRuns) {
        refuse("revolve would repeat {} kernels with so few checkpoints, and the limit is {}; give it more", runs,
               mostRuns);
    }
    return scorePlans(step, stages, sets, request);
}

}  // namespace tidemark
