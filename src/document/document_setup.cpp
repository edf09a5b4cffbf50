#include "src/document/document.h"
#include "src/document/paths.h"
#include "src/io/files.h"
#include "src/io/plan_file.h"
#include "src/io/trace_file.h"

namespace tidemark {

void Document::importPlan(const std::filesystem::path& file) {
    proposalLane_.replace("Reading " + textOf(file.filename()), [this, file, model = state_.model](const Job& job) {
        job.deliver([this, marked = model->editor().mark(readPlan(file, model->step))] {
            change("Import plan", state_.withPlan(marked, Origin::File));
        });
    });
}

void Document::rebuild(const QString& title, std::function<ModelPtr(const Job&)> build,
                       const std::optional<Plan>& plan) {
    setupLane_.replace("Simulating the step", [this, title, plan, build = std::move(build)](const Job& job) {
        const ModelPtr built = build(job);
        throwIfStopped(job.stop);
        job.deliver([this, title, plan, built] {
            wantedSetup_.reset();
            State next = state_.carriedTo(built);
            if (plan) {
                // A share of another step's peak would not be the budget that the trial was held to.
                if (next.budget && next.budget->unit == Budget::Unit::Share && built != state_.model)
                    next.budget = Budget{.bytes = state_.limit()};
                // The user was promised this plan's figures, so it must not go on following the budget.
                BoundPlan bound = bindWhatFits(built->step, *plan);
                if (bound != next.marked.plan || next.origin == Origin::Best || next.origin == Origin::Strategy)
                    next = next.withPlan(built->editor().mark(std::move(bound)), Origin::Frontier);
            }
            const Gesture gesture = beginGesture();
            change(title, std::move(next), gesture);
            if (state_.origin == Origin::Strategy) adoptStrategy(state_.request, gesture);
        });
    });
}

void Document::importTrace(const std::filesystem::path& file) {
    rebuild("Import trace", [file, setup = setup(), model = state_.model](const Job& job) {
        const auto trace = std::make_shared<const Trace>(readTrace(file, job.stop));
        Step step = namingFile(file, [&] { return withMeasuredTimes(buildStep(model->step.graph, setup), *trace); });
        return std::make_shared<const Model>(model->file, std::move(step), trace);
    });
}

void Document::useSetup(const Setup& setup, const QString& title, const std::optional<Plan>& plan) {
    wantedSetup_ = setup;
    const auto build = [setup, model = state_.model](const Job&) {
        if (setup == model->step.setup) return model;
        return std::make_shared<const Model>(model->file, buildStep(model->step.graph, setup));
    };
    rebuild(title, build, plan);
}

void Document::changeSetup(const Setup& setup, const QString& title) {
    useSetup(setup, title, {});
}

void Document::apply(const Trial& trial, const QString& title) {
    useSetup(trial.setup, title, trial.plan);
}

}  // namespace tidemark
