#include "analysis/checkpoint/strategies/candidates.h"

#include <cmath>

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
                                  const std::stop_token& stop) {
    return scoreEach(step, sets.size(), stop, [&](int index) { return planOver(step, stages, sets[index]); });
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

StretchSets markerSets(const Step& step, const Stages& stages, const StrategyRequest& request) {
    const int count = static_cast<int>(stages.size());
    if (request.strategy == Strategy::Sqrt) return {uniformStretches(stages, std::ceil(std::sqrt(count)))};
    if (request.strategy == Strategy::EveryBlock) return {blockStretches(stages)};
    if (request.interval) return {uniformStretches(stages, *request.interval)};

    // The chain only approximates the step, so the simpler strategies' plans can be a little better than its own.
    StretchSets sets;
    if (request.strategy != Strategy::Uniform) sets = revolveSets(stages, StageRevolver(step, stages), count + 1);
    if (request.strategy != Strategy::Revolve) {
        for (const int interval : countsUpTo(count - 1)) sets.push_back(uniformStretches(stages, interval));
    }
    if (request.strategy == Strategy::Chain) {
        std::ranges::move(chainStretches(step, stages, request.stop), std::back_inserter(sets));
    }
    sets.emplace_back();
    return sets;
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
    if (step.backward.empty() || stages.empty()) return scorePlans(step, stages, {{}}, request.stop);
    if (request.strategy == Strategy::Free) return freeCandidates(step, stages, request, budget);
    if (request.strategy != Strategy::Dtr) {
        return scorePlans(step, stages, markerSets(step, stages, request), request.stop);
    }
    auto candidates = scorePlans(step, stages, {{}}, request.stop);
    addOrders(candidates, step, evictionLadder(problemOf(step), 24, request.stop), request.stop);
    return candidates;
}

std::vector<Candidate> revolveCandidates(const Step& step, const Stages& stages, int slotCount,
                                         const std::stop_token& stop) {
    if (step.backward.empty()) return scorePlans(step, stages, {{}}, stop);
    const StageRevolver revolver(step, stages);
    slotCount = std::max(slotCount, revolver.fewestSlots());
    // Stages differ, so fewer slots are now and then faster.
    StretchSets sets = revolveSets(stages, revolver, slotCount);
    if (sets.empty()) sets.push_back(revolver.stretches(slotCount));
    constexpr std::int64_t mostRuns = 3'000'000;
    if (const auto runs = repeatedKernels(stages, sets[0]); runs > mostRuns) {
        refuse("revolve would repeat {} kernels with so few slots, and the limit is {}; give it more", runs, mostRuns);
    }
    return scorePlans(step, stages, sets, stop);
}

}  // namespace tidemark
