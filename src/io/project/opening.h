#pragma once

#include <filesystem>
#include <stop_token>

#include "analysis/simulation/simulation.h"
#include "src/io/config/config_capture.h"
#include "src/io/project/project.h"
#include "src/io/setup_options.h"

// How the command and the window alike get from a file and options to a simulation.
namespace tidemark {

struct OpenRequest {
    std::filesystem::path file;  ///< A model, a config or its folder, or a project.
    Setup setup;                 ///< For a model. A project has its own, and so may a plan.
    std::filesystem::path plan;  ///< A plan file, a project's named plan, a `LayerRule`, or "none". May be empty.
    std::filesystem::path trace;
    std::optional<Budget> budget;
    SetupOptions overrides;           ///< Applied to either setup.
    std::filesystem::path newExport;  ///< A model to take the place of the file's own.
    std::filesystem::path pins;       ///< A plan file that only gives its setup.
    std::int64_t globalBatch = 0;     ///< For the window's search for layouts; 0 leaves it as it is.
    CaptureRequest capture;           ///< For a config, or a project that was made from one.
};

struct Opened : Simulation {
    Project project;  ///< Its present scenario is the one that was asked for.
    bool isProject = false;
    std::vector<std::string> unmatched;  ///< By the new export.
};

/// An InputError names the file and the cause.
Opened openFile(const OpenRequest& request, const std::stop_token& stop = {});

/// Makes a plan file's plan, or a planner's, the scenario's own.
void replacePlan(SavedScenario& scenario, Plan plan, bool edited);

}  // namespace tidemark
