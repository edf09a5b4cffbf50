#pragma once

#include "analysis/checkpoint/frontier.h"
#include "analysis/checkpoint/strategies/annealer.h"

// Orders for a fixed ladder of budgets. Choosing among them is what keeps a looser budget from being slower.
namespace tidemark {

/// The larger the problem, the fewer rungs.
std::vector<RematSchedule> evictionLadder(const RematProblem& problem, int fewestRungs, const std::stop_token& stop);

/// Each rung starts from the frontier's plan for its budget, or from eviction's order if that is better.
std::vector<RematSchedule> annealingLadder(const Step& step, const RematProblem& problem, const Frontier& frontier,
                                           const Cutoff& cutoff);

/// The kernel order of the frontier's plan for a budget, or of its lowest.
RematSchedule seedFor(const Step& step, const RematProblem& problem, const Frontier& frontier, Bytes budget);

}  // namespace tidemark
