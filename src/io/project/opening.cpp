#include "src/io/project/opening.h"

#include <fmt/format.h>

#include "analysis/layouts/layer_rule.h"
#include "analysis/step/sizes.h"
#include "analysis/support/text.h"
#include "src/io/files.h"
#include "src/io/model_file.h"
#include "src/io/plan_file.h"
#include "src/io/project/new_export.h"
#include "src/io/project/project_file.h"
#include "src/io/trace_file.h"

namespace tidemark {
namespace {

Project projectOfConfig(const OpenRequest& request, const std::stop_token& stop) {
    Project project{.modelFile = fileWithin(request.file).filename().string(),
                    .present = {{.setup = request.setup}},
                    .config = readConfig(request.file)};
    const auto sizes = parseSetup(request.overrides, request.setup).dims;
    project.graph =
        namingFile(request.file, [&] { return captureConfig(*project.config, request.capture, sizes, stop); });
    // The user did not choose the example's sizes, so every result names them.
    Setup& setup = project.present.setup;
    const auto given = namingFile(request.file, [&] { return sizesByLabel(*project.graph, setup); });
    for (const auto& [label, size] : exampleSizesOf(*project.config))
        if (!given.contains(label)) setup.dims[label] = size;
    return project;
}

/// Gives what no longer matches, if the request needs another graph than the file's.
std::vector<std::string> takeAskedGraph(Project& project, const OpenRequest& request, const std::stop_token& stop) {
    const auto sizes = parseSetup(request.overrides).dims;
    if (!request.newExport.empty()) return takeNewExport(project, request.newExport, sizes, stop, request.capture);
    return namingFile(request.file, [&] {
        const std::optional<ModelConfig>& config = project.config;
        if (!config) refuseChoices(request.capture.choices);
        const bool differs = config && (withChoices(config->asked, request.capture.choices) != config->asked ||
                                        needsAnotherCapture(*config, *project.graph, sizes));
        return differs ? captureAgain(project, sizes, request.capture, stop) : std::vector<std::string>();
    });
}

Project projectOfModel(const OpenRequest& request, const std::stop_token& stop) {
    if (isConfig(request.file)) return projectOfConfig(request, stop);
    std::shared_ptr<const Graph> graph = readModel(request.file, stop);
    SetupOptions recorded;
    for (const SetupDefault& each : graph->defaults) {
        // A device may be a file to read.
        if (each.option != "device") recorded.emplace_back(each.option, each.value);
    }
    Setup setup = namingFile(request.file, [&] { return parseSetup(recorded, request.setup); });
    return {std::move(graph), request.file.filename().string(), {{.setup = std::move(setup)}}};
}

/// Gives the plan file that is left to read, if the request names one, or else sets `rule` if it names that.
std::filesystem::path choosePlan(Project& project, const std::filesystem::path& asked, std::optional<LayerRule>& rule) {
    if (asked.empty()) return {};
    const auto typed = [](const SavedScenario& plan) { return squeezed(plan.name); };
    auto named = std::ranges::find(project.plans, asked.string(), &SavedScenario::name);
    std::error_code absent;
    if (named == project.plans.end() && std::filesystem::exists(asked, absent)) return asked;
    if (named == project.plans.end() && std::ranges::count(project.plans, squeezed(asked.string()), typed) == 1)
        named = std::ranges::find(project.plans, squeezed(asked.string()), typed);
    if (named != project.plans.end()) {
        project.present = *named;
        project.present.name.clear();
    } else if (squeezed(asked.string()) == "none") {
        replacePlan(project.present, {}, false);
        project.present.setup.lossChunks = 0;
    } else if (rule = layerRuleNamed(asked.string()); rule) {
        replacePlan(project.present, {}, true);
    } else if (project.plans.empty()) {
        return asked;
    } else {
        std::vector<std::string> names;
        names.reserve(project.plans.size());
        for (const SavedScenario& plan : project.plans) names.push_back(plan.name);
        refuse("'{}' is neither a plan file nor one of the project's plans ('{}')", asked.string(),
               fmt::join(names, "', '"));
    }
    return {};
}

}  // namespace

void replacePlan(SavedScenario& scenario, Plan plan, bool edited) {
    scenario.plan = std::move(plan);
    scenario.edited = edited;
    scenario.strategy.reset();
    scenario.scheduleOnly = false;
    scenario.markers.reset();
}

Opened openFile(const OpenRequest& request, const std::stop_token& stop) {
    const bool saved = isProject(request.file);
    Project project = saved ? readProject(request.file, stop) : projectOfModel(request, stop);
    std::vector<std::string> unmatched = takeAskedGraph(project, request, stop);
    std::optional<LayerRule> rule;
    const auto planFile = namingFile(request.file, [&] { return choosePlan(project, request.plan, rule); });
    SavedScenario& present = project.present;
    const Setup before = present.setup;
    PlanSetup planned{before};
    if (!planFile.empty()) {
        replacePlan(present, {}, true);
        planned = readPlanSetup(planFile, project.graph, before, request.overrides);
    } else if (!request.pins.empty()) {
        planned = readPlanSetup(request.pins, project.graph, before, request.overrides);
        if (planned.setup.lossChunks == 0) planned.setup.lossChunks = before.lossChunks;
    }
    present.setup =
        namingFile(request.file, [&] { return overridden(*project.graph, planned.setup, request.overrides); });
    // A trace measured one setup.
    if (present.setup != before) present.trace.reset();
    if (!request.trace.empty()) present.trace = std::make_shared<const Trace>(readTrace(request.trace, stop));
    if (request.budget) present.budget = request.budget;

    Step step = namingFile(request.file, [&] { return buildStep(project.graph, present.setup); });
    step.assumptions.insert(step.assumptions.begin(), planned.notes.begin(), planned.notes.end());
    // Unlike a saved plan or trace, one that was asked for must fit whole.
    if (!planFile.empty()) present.plan = namePlan(step, readPlan(planFile, step));
    if (rule) present.plan = namePlan(step, namingFile(request.file, [&] { return planOf(*rule, step); }));
    Simulation simulation = simulate(std::move(step), present, stop);
    if (!request.trace.empty() && !simulation.baseline->trace()) refuse("{}", simulation.leftOut.front());
    return {std::move(simulation), std::move(project), saved, std::move(unmatched)};
}

}  // namespace tidemark
