#include "src/document/document.h"
#include "src/io/files.h"
#include "src/io/model_file.h"
#include "src/io/plan_file.h"
#include "src/io/trace_file.h"

namespace tidemark {
namespace {

QString reading(const std::filesystem::path& file) {
    return "Reading " + QString::fromStdString(file.filename().string());
}

ModelPtr measuredModel(const std::filesystem::path& file, Step step, const std::filesystem::path& traceFile,
                       const Job& job) {
    const auto trace = std::make_shared<const Trace>(readTrace(traceFile, job.stop));
    return namingFile(traceFile, [&] { return std::make_shared<const Model>(file, std::move(step), trace); });
}

State initialState(const OpenRequest& request, const Job& job) {
    const auto graph = readModel(request.file, job.stop);
    job.rename("Simulating the step");
    Step step = namingFile(request.file, [&] { return buildStep(graph, request.setup); });
    throwIfStopped(job.stop);
    State state{.budget = request.budget};
    state.model = request.trace.empty() ? std::make_shared<const Model>(request.file, std::move(step))
                                        : measuredModel(request.file, std::move(step), request.trace, job);
    if (request.plan.empty()) return state;
    return state.withPlan(state.model->editor().mark(readPlan(request.plan, state.model->step)), Origin::File);
}

}  // namespace

void Document::open(const OpenRequest& request) {
    loadLane_.replace(reading(request.file), [this, request](const Job& job) {
        State state;
        try {
            state = initialState(request, job);
        } catch (const UnboundSizes& unbound) {
            return job.deliver([this, request, unbound] { openWithSizes(request, unbound.names, unbound.what()); });
        }
        const auto result = std::make_shared<const Result>(state);
        throwIfStopped(job.stop);
        job.deliver([this, state, result] {
            if (hasUnsavedPlan() && mayDiscard && !mayDiscard()) return;
            setupLane_.cancel();
            evaluateLane_.cancel();
            search_.clear();
            history_.clear();
            wantedSetup_.reset();
            savedPlan_ = namePlan(state.model->step, state.marked.plan);
            selection_ = {};
            instant_.reset();
            result_ = result;
            enter(state);
            if (state.budget && state.origin == Origin::Nowhere) {
                adoptBest();
                history_.clear();
            }
            Q_EMIT opened();
            Q_EMIT resultChanged();
            Q_EMIT selectionChanged();
            views_.restore({});
        });
    });
}

void Document::openWithSizes(OpenRequest request, const std::vector<std::string>& names, const QString& refusal) {
    if (!askSizes)
        Q_EMIT jobs_.failed(refusal);
    else if (askSizes(names, request.setup.dims))
        open(request);
}

void Document::importPlan(const std::filesystem::path& file) {
    proposalLane_.replace(reading(file), [this, file, model = state_.model](const Job& job) {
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
        return measuredModel(model->file, buildStep(model->step.graph, setup), file, job);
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

bool Document::hasUnsavedPlan() const {
    if (state_.origin != Origin::Hand && state_.pinned.empty()) return false;
    const Plan plan = state_.intended ? *state_.intended : namePlan(model().step, state_.marked.plan);
    return plan != savedPlan_ && plan != Plan{};
}

void Document::savePlan(const std::filesystem::path& file) {
    writeFile(file, planText(model().step, state_.marked.plan));
    savedPlan_ = namePlan(model().step, state_.marked.plan);
    Q_EMIT stateChanged();
}

}  // namespace tidemark
