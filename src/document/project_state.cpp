#include "src/document/project_state.h"

#include <algorithm>

#include "analysis/support/error.h"
#include "src/io/files.h"
#include "src/io/project/places.h"

namespace tidemark {
namespace {

/// Plans under one setup share their model.
class StateMaker {
public:
    StateMaker(std::filesystem::path file, std::optional<ModelConfig> config)
        : file_(std::move(file)), config_(std::move(config)) {}

    State make(const SavedScenario& scenario, Simulation bound) {
        State state{.model = modelFor(bound.baseline), .budget = scenario.budget, .regionsOnly = scenario.regionsOnly};
        const Model& model = *state.model;
        state.marked = model.editor().mark(std::move(bound.plan));
        state.pinned = stagesNamed(model.step, model.stages, scenario.pinned);
        if (!bound.applicable) state.schedule = std::make_shared<const Evaluation>(std::move(bound.evaluation));
        if (!bound.leftOut.empty() && namePlan(model.step, state.marked.plan) != scenario.plan)
            state.intended = std::make_shared<const Plan>(scenario.plan);
        else if (scenario.markers)
            state.marked =
                model.editor().withMarkers(state.marked.plan, stagesNamed(model.step, model.stages, *scenario.markers));
        state.request = scenario.strategy.value_or(StrategyRequest());
        // A saved plan stays as it was saved, so it does not go on following the budget.
        state.origin = scenario.strategy         ? Origin::Strategy
                       : scenario.edited         ? Origin::File
                       : scenario.plan == Plan() ? Origin::Nowhere
                                                 : Origin::Frontier;
        return state;
    }

private:
    ModelPtr modelFor(const BaselinePtr& baseline) {
        for (const ModelPtr& model : models_)
            if (model->step.setup == baseline->step().setup && model->baseline->trace() == baseline->trace())
                return model;
        return models_.emplace_back(std::make_shared<const Model>(file_, config_, baseline));
    }

    std::filesystem::path file_;
    std::optional<ModelConfig> config_;
    std::vector<ModelPtr> models_;
};

SavedScenario scenarioOf(const State& state, std::string name) {
    const Model& model = *state.model;
    SavedScenario saved{{.setup = model.step.setup,
                         .plan = state.intended ? *state.intended : namePlan(model.step, state.marked.plan),
                         .budget = state.budget,
                         .trace = model.baseline->trace(),
                         .strategy = state.origin == Origin::Strategy ? std::optional(state.request) : std::nullopt,
                         .scheduleOnly = state.schedule != nullptr}};
    saved.name = std::move(name);
    saved.edited = state.origin == Origin::Hand || state.origin == Origin::File;
    saved.markers = nameStages(model.step, model.stages, state.marked.markers);
    saved.pinned = nameStages(model.step, model.stages, state.pinned);
    saved.regionsOnly = state.regionsOnly;
    return saved;
}

}  // namespace

State stateOf(Opened opened, const std::filesystem::path& modelFile, const std::stop_token& stop) {
    Project project = std::move(opened.project);
    StateMaker maker(modelFile, project.config);
    State state = maker.make(project.present, std::move(opened));
    for (const SavedScenario& plan : project.plans) {
        Simulation bound = namingFile("plan '" + plan.name + "'", [&] { return simulate(project.graph, plan, stop); });
        state.plans.push_back(NamedPlan::of(plan.name, maker.make(plan, std::move(bound))));
    }
    state.notes = std::move(project.notes);
    return state;
}

Project projectOf(const State& state) {
    Project project{state.model->step.graph, state.model->file.filename().string(), scenarioOf(state, "")};
    for (const NamedPlan& plan : state.plans) project.plans.push_back(scenarioOf(*plan.state, plan.name));
    project.notes = state.notes;
    project.config = state.model->config;
    return project;
}

bool sameWork(const State& a, const State& b) {
    if (!a.model || !b.model) return a.model == b.model;
    State other = b;
    other.model = a.model;
    return a.model->step.graph == b.model->step.graph && a.model->step.setup == b.model->step.setup &&
           a.model->baseline->trace() == b.model->baseline->trace() && a.sameAs(other);
}

}  // namespace tidemark
