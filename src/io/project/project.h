#pragma once

#include <memory>

#include "analysis/checkpoint/strategy.h"
#include "analysis/step/measured_run.h"
#include "src/io/project/note.h"

namespace tidemark {

inline constexpr int mostNamedPlans = 200;

/// One way to run the model. It holds names and no figures, so a later simulator or export can read it.
struct Scenario {
    std::string name;
    Setup setup;
    Plan plan;
    std::optional<Budget> budget;
    std::shared_ptr<const Trace> trace;
    bool edited = false;                        ///< The plan is the user's own work, not a planner's.
    std::optional<StrategyRequest> strategy;    ///< The named strategy that made the plan.
    bool scheduleOnly = false;                  ///< PyTorch cannot apply that strategy's result: it is found again.
    std::optional<std::vector<OpRef>> markers;  ///< Stages. If absent, they follow from the plan.
    std::vector<OpRef> pinned;
    bool regionsOnly = false;
};

/// All that a project file holds.
struct Project {
    std::shared_ptr<const Graph> graph;
    std::string modelFile;  ///< Without folders.
    Scenario present;
    std::vector<Scenario> plans;
    std::vector<Note> notes;
    std::string view = "{}";  ///< A JSON object that only the window reads.
};

}  // namespace tidemark
