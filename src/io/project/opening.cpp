#include "src/io/project/opening.h"

#include <fmt/format.h>

#include "analysis/checkpoint/rules.h"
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

Project projectOfModel(const OpenRequest& request, const std::stop_token& stop) {
    return {readModel(request.file, stop), request.file.filename().string(), {.setup = request.setup}};
}

/// Sizes that the options give win, whether either side gives them by input, by label or by the file's own name.
Setup overridden(const Graph& graph, const Setup& saved, const SetupOptions& options) {
    Setup unsized = saved;
    unsized.dims.clear();
    unsized.inputs.clear();
    Setup setup = parseSetup(options, unsized);
    const auto given = sizesByLabel(graph, setup);
    if (given.empty() && setup.inputs.empty()) {
        setup.dims = saved.dims;
        setup.inputs = saved.inputs;
        return setup;
    }
    for (const auto& [label, size] : sizesByLabel(graph, saved))
        if (!given.contains(label)) setup.dims.emplace(label, size);
    return setup;
}

/// Gives the plan file that is left to read, if the request names one.
std::filesystem::path choosePlan(Project& project, const std::filesystem::path& asked) {
    if (asked.empty()) return {};
    const auto typed = [](const Scenario& plan) { return squeezed(plan.name); };
    auto named = std::ranges::find(project.plans, asked.string(), &Scenario::name);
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
    } else if (project.plans.empty()) {
        return asked;
    } else {
        std::vector<std::string> names;
        names.reserve(project.plans.size());
        for (const Scenario& plan : project.plans) names.push_back(plan.name);
        refuse("'{}' is neither a plan file nor one of the project's plans ('{}')", asked.string(),
               fmt::join(names, "', '"));
    }
    return {};
}

void takeTimes(BoundScenario& bound, const Trace& trace) {
    Step timed = withMeasuredTimes(bound.step, trace);
    bound.measured = alignTrace(bound.step, evaluate(bound.step, bound.plan), trace);
    bound.step = std::move(timed);
}

void bindToStep(BoundScenario& bound, const Scenario& scenario, const std::stop_token& stop) {
    throwIfStopped(stop);
    if (scenario.plan != Plan()) bound.plan = bindWhatFits(bound.step, scenario.plan, bound.leftOut);
    try {
        if (scenario.trace) takeTimes(bound, *scenario.trace);
    } catch (const InputError& error) {
        bound.leftOut.emplace_back(error.what());
    }
    try {
        if (!scenario.scheduleOnly || !scenario.strategy) return;
        StrategyRequest request = *scenario.strategy;
        request.stop = stop;
        Proposal proposal = propose(bound.step, findStages(bound.step), request);
        throwIfStopped(stop);
        bound.plan = proposal.plan.value_or(BoundPlan());
        if (!proposal.plan) bound.schedule = std::move(proposal.evaluation);
    } catch (const InputError& error) {
        bound.leftOut.emplace_back(error.what());
    }
}

}  // namespace

void replacePlan(Scenario& scenario, Plan plan, bool edited) {
    scenario.plan = std::move(plan);
    scenario.edited = edited;
    scenario.strategy.reset();
    scenario.scheduleOnly = false;
    scenario.markers.reset();
}

BoundScenario bindScenario(const std::shared_ptr<const Graph>& graph, const Scenario& scenario,
                           const std::stop_token& stop) {
    BoundScenario bound{buildStep(graph, scenario.setup)};
    bindToStep(bound, scenario, stop);
    return bound;
}

Opened openFile(const OpenRequest& request, const std::stop_token& stop) {
    const bool saved = isProject(request.file);
    Project project = saved ? readProject(request.file, stop) : projectOfModel(request, stop);
    std::vector<std::string> unmatched;
    if (!request.newExport.empty())
        unmatched = takeNewExport(project, request.newExport, parseSetup(request.overrides).dims, stop);
    const auto planFile = namingFile(request.file, [&] { return choosePlan(project, request.plan); });
    Scenario& present = project.present;
    const Setup before = present.setup;
    if (!planFile.empty()) {
        replacePlan(present, {}, true);
        const int chunks = readLossChunks(planFile);
        if (saved || present.setup.lossChunks == 0) present.setup.lossChunks = chunks;
    }
    present.setup =
        namingFile(request.file, [&] { return overridden(*project.graph, present.setup, request.overrides); });
    // A trace measured one setup.
    if (present.setup != before || !request.trace.empty()) present.trace.reset();
    if (request.budget) present.budget = request.budget;

    BoundScenario bound{namingFile(request.file, [&] { return buildStep(project.graph, present.setup); })};
    // Unlike a saved plan, one that was asked for must fit whole.
    if (!planFile.empty()) present.plan = namePlan(bound.step, readPlan(planFile, bound.step));
    bindToStep(bound, present, stop);
    if (!request.trace.empty()) {
        present.trace = std::make_shared<const Trace>(readTrace(request.trace, stop));
        takeTimes(bound, *present.trace);
    }
    return {std::move(bound), std::move(project), saved, std::move(unmatched)};
}

}  // namespace tidemark
