#include "analysis/memory/compiled_runs.h"

#include <algorithm>
#include <utility>

namespace tidemark {

BoundPlan dropsUnderCompile(const Step& step, const BoundPlan& plan, Range forward) {
    const Compilation& compilation = *step.compilation;
    std::vector<char> dropped(forward.size(), 0);
    const auto set = [&](int kernel, bool value) {
        if (forward.contains(kernel)) dropped[kernel - forward.begin] = static_cast<char>(value);
    };
    const std::vector<int>& own = compilation.repeated;
    for (auto kernel = std::ranges::lower_bound(own, forward.begin); kernel != own.end() && *kernel < forward.end;
         ++kernel)
        set(*kernel, true);
    int covered = 0;
    for (const BoundPlan::Region& region : plan.regions) {
        const Range kernels = kernelsOf(step, region);
        if (kernels.begin < covered) continue;
        covered = kernels.end;
        const auto leaves = [&](StorageId id) { return step.storages[id].lastUse >= kernels.end; };
        for (int kernel = kernels.begin; kernel < kernels.end; ++kernel) {
            set(kernel,
                compilation.of(kernel).repeatable && std::ranges::none_of(step.kernels[kernel].outputs, leaves));
            for (const StorageId read : step.kernels[kernel].reads) {
                if (step.storages[read].creator < kernels.begin) set(step.storages[read].creator, false);
            }
        }
        for (const int kept : region.kept) set(kept, false);
    }
    for (const int kernel : plan.dropped) set(kernel, true);
    BoundPlan drops;
    for (int kernel = forward.begin; kernel < forward.end; ++kernel) {
        if (dropped[kernel - forward.begin] != 0) drops.dropped.push_back(kernel);
    }
    return drops;
}

BoundPlan withAssumedDrops(const Step& step, BoundPlan plan) {
    if (!step.compilation) return plan;
    std::vector<char> assumed(step.kernels.size(), 0), named(step.kernels.size(), 0);
    for (const int kernel : step.compilation->repeated) assumed[kernel] = 1;
    for (const BoundPlan::Region& region : plan.regions) {
        const Range kernels = kernelsOf(step, region);
        std::fill_n(assumed.begin() + kernels.begin, kernels.size(), 0);
    }
    // A region holds its inputs.
    const std::vector<int> all = dropsUnderCompile(step, plan, step.forward).dropped;
    const auto name = [&](int kernel) {
        if (kernel >= 0 && assumed[kernel] != 0 && std::ranges::binary_search(all, kernel)) named[kernel] = 1;
    };
    const auto isFromNamed = [&](StorageId id) {
        return step.storages[id].creator >= 0 && named[step.storages[id].creator] != 0;
    };
    for (const int kernel : plan.dropped) named[kernel] = 1;
    for (int kernel = 0; kernel < step.forward.end; ++kernel) {
        if (std::ranges::any_of(step.kernels[kernel].reads, isFromNamed)) name(kernel);
    }
    plan.dropped.clear();
    for (int kernel = step.forward.end - 1; kernel >= 0; --kernel) {
        if (named[kernel] == 0) continue;
        plan.dropped.push_back(kernel);
        for (const StorageId read : step.kernels[kernel].reads) name(step.storages[read].creator);
    }
    std::ranges::reverse(plan.dropped);
    return plan;
}

BufferPlanner::BufferPlanner(const Step& step, const Compilation& compilation)
    : step_(step), compilation_(compilation), uses_(step.storages.size()) {}

void BufferPlanner::place(Schedule& schedule, Range forward) {
    std::vector<Lifetime>& lifetimes = schedule.lifetimes;
    earlierCopies_.assign(lifetimes.size(), -1);
    for (int copy = 0; copy < std::ssize(lifetimes); ++copy) {
        if (const StorageId id = lifetimes[copy].storage) earlierCopies_[copy] = std::exchange(uses_[id].copy, copy);
    }
    results_.assign(schedule.runs.size(), 0);
    for (int index = static_cast<int>(schedule.runs.size()) - 1; index >= 0; --index) {
        const Run run = schedule.runs[index];
        const Kernel& kernel = step_.kernels[run.kernel];
        const int whole = kernel.name == "cat" && !kernel.outputs.empty() ? uses_[kernel.outputs.front()].copy : -1;
        const int done = placeOutputs(schedule, index, forward);
        const bool isLibrary = !compilation_.of(run.kernel).isFused();
        for (const StorageId read : kernel.reads) {
            Use& use = uses_[read];
            use.last = std::max(use.last, done);
            use.byLibrary |= isLibrary;
            if (whole >= 0 && !isLibrary) use.whole = whole;
            use.byBackward |= run.repeat || kernel.phase != Phase::Forward;
        }
    }
    // What is left was made before the first run.
    for (Lifetime& lifetime : lifetimes) {
        if (!lifetime.storage || uses_[lifetime.storage].copy < 0) continue;
        const Use use = std::exchange(uses_[lifetime.storage], {});
        lifetimes[use.copy].last = std::max(lifetimes[use.copy].last, use.last);
    }
    for (const Run run : schedule.runs) {
        for (const StorageId read : step_.kernels[run.kernel].reads) uses_[read] = {};
    }
    overwriteOperands(schedule);
}

int BufferPlanner::placeOutputs(Schedule& schedule, int run, Range forward) {
    Run& current = schedule.runs[run];
    const Kernel& kernel = step_.kernels[current.kernel];
    const Compilation::Part part = compilation_.of(current.kernel);
    current.byCompiler = current.repeat && part.repeated;
    current.fused = current.repeat ? part.isFused() : !part.launches;
    const bool mayOverwrite =
        !part.overwrites && (part.lowering == Lowering::Pointwise || part.lowering == Lowering::Normalisation);
    int done = run;
    for (const StorageId output : kernel.outputs) {
        const Storage& storage = step_.storages[output];
        const Compilation::Value value = compilation_.of(output);
        const Use use = std::exchange(uses_[output], {});
        const bool inForward = !current.repeat && kernel.phase == Phase::Forward;
        const bool readLater = inForward && storage.lastUse >= forward.end;
        const bool buffered =
            !value.deferred && (value.buffered || use.byLibrary || readLater || (inForward && use.byBackward));
        if (!buffered) {
            done = std::max(done, use.last);
        } else if (output == kernel.outputs.front()) {
            if (current.repeat) current.fused = false;
            if (mayOverwrite) results_[run] = storage.bytes;
        }
        if (use.copy < 0) continue;
        uses_[output].copy = earlierCopies_[use.copy];
        Lifetime& lifetime = schedule.lifetimes[use.copy];
        if (!buffered) lifetime.bytes = 0;
        lifetime.last = std::max(value.internal && !readLater ? run : lifetime.last, use.last);
        if (use.whole >= 0 && part.isFused() && output == kernel.outputs.front())
            placeWithin(schedule, use.copy, use.whole);
    }
    return done;
}

/// Generated code writes a part of a concatenation straight into it, which then lasts as long as that part. In forward,
/// a part that is needed later has a layout of its own.
void BufferPlanner::placeWithin(Schedule& schedule, int part, int whole) {
    Lifetime &own = schedule.lifetimes[part], &all = schedule.lifetimes[whole];
    if (all.bytes <= own.bytes || !schedule.runs[own.first].repeat || !schedule.runs[all.first].repeat) return;
    all.bytes -= own.bytes;
    all.last = std::max(all.last, own.last);
    if (own.bytes > 0) own.last = all.last;
}

/// Saved tensors count too: they are donated to the backward graph.
void BufferPlanner::overwriteOperands(Schedule& schedule) {
    overwriters_.assign(schedule.lifetimes.size(), -1);
    for (std::size_t index = 0; index < schedule.lifetimes.size(); ++index) {
        Lifetime& lifetime = schedule.lifetimes[index];
        if (lifetime.bytes == 0 || lifetime.last <= lifetime.first || lifetime.last >= std::ssize(results_)) continue;
        if (results_[lifetime.last] != lifetime.bytes || !compilation_.of(lifetime.storage).internal) continue;
        const StorageId result = step_.kernels[schedule.runs[lifetime.last].kernel].outputs.front();
        if (step_.storages[result].dtype != step_.storages[lifetime.storage].dtype) continue;
        results_[lifetime.last] = 0;
        overwriters_[index] = lifetime.last--;
    }
}

}  // namespace tidemark
