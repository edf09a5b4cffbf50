#include "src/document/state.h"

#include <algorithm>

#include "analysis/step/sizes.h"

namespace tidemark {

Model::Model(std::filesystem::path file, std::optional<ModelConfig> config, BaselinePtr base)
    : file(std::move(file)),
      config(std::move(config)),
      baseline(std::move(base)),
      step(baseline->step()),
      stages(baseline->stages()),
      plain(baseline->plain()),
      plainNeededBytes(baseline->plainNeed()),
      costs(costsOf(step, plain)),
      outline(outlineOf(step, costs)),
      names(*step.graph) {
    baseline->unplanned();

    int end = step.forward.begin;
    for (int kernel = step.forward.begin; kernel < step.forward.end; ++kernel) {
        const OpId op = step.kernels[kernel].op;
        if (!op || !step.isForward(kernel)) continue;
        if (op.value >= firstKernel_.size()) firstKernel_.resize(op.value + 1, kernel);
        end = kernel + 1;
    }
    firstKernel_.resize(step.graph->ops.size() + 1, end);
}

bool Model::sharesSetupWith(const Model& other) const {
    Setup own = step.setup;
    own.dims = other.step.setup.dims;
    own.inputs = other.step.setup.inputs;
    return own == other.step.setup && step.symbols == other.step.symbols &&
           baseline->trace() == other.baseline->trace() && sizesBesideSymbols(step) == sizesBesideSymbols(other.step);
}

Range Model::kernelsOf(Range ops) const {
    return {firstKernel_[ops.begin], firstKernel_[ops.end]};
}

Part Model::partOf(Range stretch) const {
    if (const auto& members = stages[stretch.begin].members; stretch.size() == 1 && members.size() == 1)
        return {step.graph->calls[members[0]].ops, members[0]};
    const Range kernels = tidemark::kernelsOf(stages, stretch);
    const auto opAt = [&](int kernel) {
        return std::max<int>(0, std::ranges::upper_bound(firstKernel_, kernel) - firstKernel_.begin() - 1);
    };
    return {{opAt(kernels.begin), std::min(opAt(kernels.end - 1) + 1, step.graph->ops.count())}};
}

Range Model::stagesOf(const Part& part) const {
    const Range kernels = kernelsOf(part.ops);
    if (kernels.empty() || stages.empty()) return {};
    return stagesOver(stages, kernels);
}

Simulation State::simulate() const {
    return schedule ? Simulation::ofOrder(model->baseline, *schedule, budget)
                    : Simulation(model->baseline, marked.plan, budget);
}

State State::withPlan(MarkedPlan plan, Origin from) const {
    State next = *this;
    next.marked = std::move(plan);
    next.origin = from;
    next.schedule = nullptr;
    next.intended = nullptr;
    return next;
}

State State::carriedTo(ModelPtr other) const {
    const Plan named = intended ? *intended : namePlan(model->step, marked.plan);
    State next = withPlan(other->editor().mark(bindWhatFits(other->step, named)), origin);
    const bool whole = namePlan(other->step, next.marked.plan) == named;
    if (!whole) next.intended = std::make_shared<Plan>(named);
    if (std::ranges::equal(model->stages, other->stages, {}, &Stage::label, &Stage::label)) {
        if (whole && !intended) next.marked = other->editor().withMarkers(next.marked.plan, marked.markers);
    } else {
        next.pinned.clear();
        for (int stage : pinned) {
            const auto same = std::ranges::find(other->stages, model->stages[stage].members, &Stage::members);
            if (same != other->stages.end() && same->recomputable())
                next.pinned.push_back(static_cast<int>(same - other->stages.begin()));
        }
    }
    next.model = std::move(other);
    return next;
}

bool State::sameAs(const State& other) const {
    return model == other.model && marked == other.marked && schedule == other.schedule && budget == other.budget &&
           pinned == other.pinned && regionsOnly == other.regionsOnly && plans == other.plans && notes == other.notes;
}

NamedPlan NamedPlan::of(std::string name, State state) {
    state.plans.clear();
    state.notes.clear();
    if (state.origin == Origin::Best) state.origin = Origin::Frontier;
    const auto result = std::make_shared<const Result>(state);
    return {std::move(name), std::make_shared<const State>(std::move(state)), result};
}

Result::Result(const State& state)
    : Simulation(state.simulate()),
      model(state.model),
      planInWords(description()),
      repeats(model->step.forward.end),
      offloaded(model->step.forward.end),
      cuts(cutBytesOf(model->step, model->stages, evaluation)) {
    // Here, in a job, and not when a view first asks.
    deviceUse();
    baseline->unplannedNeed();
    measured();
    estimatedSeconds();
    for (const Run& run : evaluation.schedule.runs)
        if (run.repeat && !run.byCompiler) ++repeats[run.kernel];
    for (const Lifetime& life : evaluation.schedule.lifetimes)
        if (life.isOffloaded()) offloaded[model->step.storages[life.storage].creator] = life.bytes;
}

bool Result::recomputesWhole(Range kernels) const {
    return !kernels.empty() && std::ranges::any_of(plan.regions, [&](const BoundPlan::Region& region) {
        const Range own = kernelsOf(model->step, region);
        return own.contains(kernels) &&
               std::any_of(repeats.begin() + own.begin, repeats.begin() + own.end, [](int n) { return n > 0; }) &&
               std::ranges::none_of(region.kept, [&](int kernel) { return kernels.contains(kernel); });
    });
}

double Result::recomputedShare(Range kernels) const {
    // A byte more each, so that kernels which save nothing still count where none does.
    double all = 0, again = 0;
    for (int kernel = kernels.begin; kernel < kernels.end; ++kernel) {
        all += model->costs.savedByKernel[kernel] + 1;
        if (repeats[kernel] > 0) again += model->costs.savedByKernel[kernel] + 1;
    }
    return all > 0 ? again / all : 0;
}

double Result::offloadedShare(Range kernels) const {
    if (plan.offloaded.empty()) return 0;
    double all = 1, away = 0;
    for (int kernel = kernels.begin; kernel < kernels.end; ++kernel) {
        all += model->costs.savedByKernel[kernel];
        away += offloaded[kernel];
    }
    // A checkpoint need not be among what is saved without a plan.
    return std::min(away / all, std::max(1 - recomputedShare(kernels), away > 0 ? 0.1 : 0));
}

int Result::runOf(const std::optional<Run>& instant) const {
    if (!instant) return evaluation.peakRun;
    const auto& runs = evaluation.schedule.runs;
    const auto found = std::ranges::find_if(
        runs, [&](const Run& run) { return run.kernel == instant->kernel && run.repeat == instant->repeat; });
    return found == runs.end() ? evaluation.peakRun : static_cast<int>(found - runs.begin());
}

}  // namespace tidemark
