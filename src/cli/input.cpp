#include "src/cli/input.h"

#include "analysis/checkpoint/markers.h"
#include "analysis/support/error.h"
#include "src/io/devices.h"
#include "src/io/plan_file.h"
#include "src/io/project/places.h"

namespace tidemark {

OpenRequest requestOf(const Options& options) {
    OpenRequest request{options.file, defaultSetup(), options.plan, options.trace};
    if (!options.budget.empty()) request.budget = parseBudget(options.budget);
    if (const int chunks = options.pin.empty() ? 0 : readLossChunks(options.pin); chunks > 0)
        request.overrides.emplace_back("loss-chunks", std::to_string(chunks));
    request.overrides.insert(request.overrides.end(), options.setup.begin(), options.setup.end());
    request.newExport = options.model;
    return request;
}

Opened openInput(const Options& options) {
    Opened input = openFile(requestOf(options));
    if (!input.leftOut.empty()) {
        input.step.assumptions.push_back(
            fmt::format("Left out of the project, as it does not apply under this setup: {}{}.", input.leftOut.front(),
                        input.leftOut.size() > 1 ? fmt::format("; and {} more", input.leftOut.size() - 1) : ""));
    }
    return input;
}

Evaluation evaluate(const Opened& input) {
    return input.schedule ? *input.schedule : evaluate(input.step, input.plan);
}

std::optional<Bytes> budgetInBytes(const Options& options, const Opened& input) {
    const std::optional<Budget>& budget = input.project.present.budget;
    if (!budget) return std::nullopt;
    if (budget->unit == Budget::Unit::Bytes) return budget->bytes;
    if (budget->unit == Budget::Unit::Share) return budget->limit(evaluate(input.step, BoundPlan()).peakBytes);
    if (!options.budget.empty()) refuse("the budget '{}' must be bytes or a share here", options.budget);
    return std::nullopt;
}

SearchOptions searchOptionsOf(const Options& options, const Opened& input, const Stages& stages) {
    const Scenario& saved = input.project.present;
    SearchOptions search{.regionsOnly = options.regionsOnly || saved.regionsOnly, .timeLimit = options.timeLimit};
    if (!options.pin.empty()) {
        search.pins = pinAll(input.step, stages, readPlan(options.pin, input.step));
    } else if (!saved.pinned.empty()) {
        search.pins.stages = stagesNamed(input.step, stages, saved.pinned);
        search.pins.plan = MarkerEditor(input.step, stages).within(input.plan, search.pins.stages);
    }
    return search;
}

}  // namespace tidemark
