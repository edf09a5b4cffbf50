#include "analysis/checkpoint/strategies/step_orders.h"

#include <algorithm>
#include <cmath>

#include "analysis/checkpoint/strategies/dtr.h"
#include "analysis/memory/evaluation.h"
#include "analysis/support/error.h"
#include "analysis/support/parallel.h"

namespace tidemark {
namespace {

/// Rung 0 of `count` is `low`, and one past the last would be `high`. They are closer together at the low end.
Bytes rungBudget(Bytes low, Bytes high, int rung, int count) {
    return low + std::llround(static_cast<double>(high - low) * std::pow(static_cast<double>(rung) / count, 1.5));
}

/// No order goes below the peak of what cannot be made again.
Bytes peakFloor(RematProblem problem) {
    for (auto& buffer : problem.buffers) {
        if (problem.nodes[buffer.makers[0]].repeatable) buffer.bytes = 0;
    }
    return plainSchedule(problem).peak;
}

void dropMissing(std::vector<RematSchedule>& schedules) {
    std::erase_if(schedules, [](const RematSchedule& schedule) { return schedule.order.empty(); });
}

}  // namespace

std::vector<RematSchedule> evictionLadder(const RematProblem& problem, int fewestRungs, const std::stop_token& stop) {
    const Bytes low = peakFloor(problem), high = plainSchedule(problem).peak;
    const int rungs = low < high ? std::clamp(100'000 / static_cast<int>(problem.nodes.size()), fewestRungs, 128) : 0;
    std::vector<RematSchedule> results(rungs);
    forEachInParallel(rungs, [&](int rung) {
        throwIfStopped(stop);
        results[rung] = evictOnline(problem, rungBudget(low, high, rung + 1, rungs + 1)).value_or(RematSchedule());
    });
    dropMissing(results);
    return results;
}

RematSchedule seedFor(const Step& step, const RematProblem& problem, const Frontier& frontier, Bytes budget) {
    if (frontier.points.empty()) return plainSchedule(problem);
    const FrontierPoint* point = frontier.within(budget);
    std::vector<int> order;
    for (const Run& run : schedulePlan(step, (point ? *point : frontier.points.front()).plan).runs) {
        if (!run.repeat || problem.nodes[run.kernel].repeatable) order.push_back(run.kernel);
    }
    order = withoutIdleRepeats(problem, order);
    return canRun(problem, order) ? measureOrder(problem, std::move(order)) : plainSchedule(problem);
}

std::vector<RematSchedule> annealingLadder(const Step& step, const RematProblem& problem, const Frontier& frontier,
                                           const Cutoff& cutoff) {
    constexpr int lanes = 8;
    constexpr std::int64_t allMoves = 3'000'000;
    const int perLane = std::clamp(60'000 / static_cast<int>(problem.nodes.size()), 3, 12);
    const std::int64_t moves = std::min(allMoves / (2 * lanes * perLane), 100 * std::ssize(problem.nodes));
    std::vector<RematSchedule> evicting = evictionLadder(problem, 0, cutoff.stop);
    const auto bestSeed = [&](Bytes budget) {
        const RematSchedule planned = seedFor(step, problem, frontier, budget);
        const RematSchedule* best = &planned;
        for (const RematSchedule& other : evicting) best = other.betterThan(*best, budget) ? &other : best;
        return *best;
    };
    // The first lane's rungs lie below every seed.
    const Bytes floor = peakFloor(problem), low = bestSeed(0).peak, high = plainSchedule(problem).peak;
    if (floor >= high) return {};
    const auto budgetOf = [&](int rung) {
        return rung < perLane ? low - rungBudget(0, (low - floor) / 2, perLane - rung, perLane)
                              : rungBudget(low, high, rung - perLane, (lanes - 1) * perLane);
    };

    // A lane goes down its rungs, so that each can also start from the one above.
    std::vector<RematSchedule> results(lanes * perLane);
    forEachInParallel(lanes, [&](int lane) {
        const int top = (lane + 1) * perLane - 1;
        for (int rung = top; rung >= lane * perLane && !cutoff.reached(); --rung) {
            const Annealing annealing{budgetOf(rung), moves, 0.5, static_cast<std::uint64_t>(rung)};
            RematSchedule best = anneal(problem, bestSeed(annealing.budget), annealing, cutoff);
            RematSchedule other = anneal(problem, rung == top ? best : results[rung + 1], annealing, cutoff);
            results[rung] = std::move(other.betterThan(best, annealing.budget) ? other : best);
        }
    });
    dropMissing(results);
    std::ranges::move(evicting, std::back_inserter(results));
    return results;
}

}  // namespace tidemark
