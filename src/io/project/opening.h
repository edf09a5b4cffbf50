#pragma once

#include <filesystem>
#include <stop_token>

#include "src/io/project/project.h"
#include "src/io/setup_options.h"

// How the command and the window alike get from a file and options to a step under a plan.
namespace tidemark {

struct OpenRequest {
    std::filesystem::path file;  ///< A model or a project.
    Setup setup;                 ///< For a model. A project has its own.
    std::filesystem::path plan;  ///< A plan file, a project's named plan, or "none". May be empty, as may the trace.
    std::filesystem::path trace;
    std::optional<Budget> budget;
    SetupOptions overrides;           ///< Applied to either setup.
    std::filesystem::path newExport;  ///< A model to take the place of the file's own.
};

/// A scenario in terms of its step.
struct BoundScenario {
    Step step;  ///< With the trace's times.
    BoundPlan plan;
    std::optional<Evaluation> schedule;   ///< In place of the plan, where PyTorch cannot apply the result.
    std::optional<MeasuredRun> measured;  ///< The trace against the estimate.
    std::vector<std::string> leftOut;     ///< What of the scenario does not fit this step, a sentence each.
};

struct Opened : BoundScenario {
    Project project;  ///< Its present scenario is the one that was asked for.
    bool isProject = false;
    std::vector<std::string> unmatched;  ///< By the new export.
};

/// An InputError names the file and the cause.
Opened openFile(const OpenRequest& request, const std::stop_token& stop = {});

/// Throws InputError only if the setup is impossible.
BoundScenario bindScenario(const std::shared_ptr<const Graph>& graph, const Scenario& scenario,
                           const std::stop_token& stop = {});

/// Makes a plan file's plan, or a planner's, the scenario's own.
void replacePlan(Scenario& scenario, Plan plan, bool edited);

}  // namespace tidemark
