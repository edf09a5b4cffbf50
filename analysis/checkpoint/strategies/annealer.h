#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <stop_token>

#include "analysis/checkpoint/strategies/remat_problem.h"

namespace tidemark {

/// When a search must return what it has.
struct Cutoff {
    std::optional<std::chrono::steady_clock::time_point> deadline;
    std::stop_token stop;

    static Cutoff after(std::optional<double> seconds, std::stop_token stop);
    bool reached() const;
};

struct Annealing {
    Bytes budget = 0;
    std::int64_t moves = 0;
    double heat = 1;  ///< The first temperature, as a multiple of what a repeat typically costs.
    std::uint64_t seed = 0;
};

/// One run of simulated annealing. The result is never worse than the start.
RematSchedule anneal(const RematProblem& problem, const RematSchedule& start, const Annealing& annealing,
                     const Cutoff& cutoff);

/// The cheapest order found within the budget, or else the one with the lowest peak, by many runs on all cores.
/// Without a deadline the effort is fixed and the result does not depend on the machine.
RematSchedule searchOrder(const RematProblem& problem, const RematSchedule& start, Bytes budget, const Cutoff& cutoff);

}  // namespace tidemark
