#pragma once

#include <optional>
#include <stop_token>
#include <vector>

#include "analysis/options/change.h"
#include "analysis/simulation/simulation.h"

namespace tidemark {

/// As `Simulation::fits`, but without replaying the allocator where the tensors alone are too many.
bool fitsAtAll(const Simulation& simulation);

/// Simulates the present scenario with changes made to its setup.
struct ChangeTrials {
    enum class Replan : std::uint8_t { Never, ToFitAtAll, ToFitCheaply };

    ChangeTrials(const Simulation& base, std::stop_token token, const Target& forPlans);

    /// How many to run side by side. Each takes as much memory as the present one.
    static int atOnce();

    Setup setupAfter(const std::vector<Change>& changes) const;
    /// Under the present plan, or if that does not fit, under a quick one. Nothing if it is impossible.
    std::optional<Simulation> run(const std::vector<Change>& changes, Replan replan = Replan::Never) const;

    const Simulation& present;
    Scenario scenario;  ///< Its budget is in bytes, since a share of another setup's peak would be another budget.
    std::stop_token stop;
    Target target;
};

}  // namespace tidemark
