#pragma once

#include "analysis/simulation/account.h"

namespace tidemark {

/// A simulation in plain sentences, for the command, the window, the report and the slide alike.
struct Story {
    std::string verdict;  ///< To follow the model's name: "fits on H100 80 GB for 6.1% more time".
    std::string problem;  ///< Whether the step fits without a plan.
    std::string cause;    ///< What takes its memory; empty if the model cannot run at all.
    std::string plan;     ///< This and the cost are empty without a plan.
    std::string cost;     ///< What it frees, what that costs, and whether the step then fits.

    /// Those that are not empty, in order.
    std::vector<std::string> sentences() const;
};

Story storyOf(const Simulation& simulation);

}  // namespace tidemark
