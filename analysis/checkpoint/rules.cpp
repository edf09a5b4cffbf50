#include "analysis/checkpoint/rules.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/checkpoint/plan_limiter.h"
#include "analysis/memory/replay.h"
#include "analysis/step/compilation.h"
#include "analysis/step/framework.h"
#include "analysis/step/pipeline_run.h"

namespace tidemark {
namespace {

std::string quotedPath(const Step& step, CallId call) {
    const std::string& path = step.graph->calls[call].path;
    return path.empty() ? "the whole model" : fmt::format("'{}'", path);
}

bool changedFrom(const Step& step, StorageId storage, int kernel) {
    const std::vector<int>& writers = step.storages[storage].writers;
    return !writers.empty() && writers.back() >= kernel;
}

bool crossesStages(const Step& step, Range kernels) {
    return step.pipeline && !kernels.empty() &&
           step.pipeline->stageOf(kernels.begin) != step.pipeline->stageOf(kernels.end - 1);
}

std::string whyNotJoin(const Step& step, CallId before, CallId after) {
    const auto& calls = step.graph->calls;
    if (!step.target.spans) return onlyWholeModules(step.target);
    bool adjacent = calls[before].ops.end == calls[after].ops.begin;
    for (CallId call = after; adjacent && call && calls[call].ops.begin == calls[after].ops.begin;
         call = calls[call].parent) {
        adjacent = !calls[call].codeBefore;
    }
    if (adjacent) return {};
    return fmt::format("{} does not directly follow {}: other code runs between them", quotedPath(step, after),
                       quotedPath(step, before));
}

std::string whyNotSingleOut(const Step& step, int index) {
    const Kernel& kernel = step.kernels[index];
    if (!step.target.kernels) return onlyWholeModules(step.target);
    if (kernel.phase != Phase::Forward || kernel.outputs.empty() || !kernel.op)
        return "it makes no tensor of the forward pass";
    if (crossesStages(step, step.calls[step.callOf(index)].kernels)) return "its module runs in several stages";
    if (kernel.opaque) return "it is not known what kernels it runs";
    const auto isActivation = [&](StorageId output) { return step.storages[output].role == StorageRole::Activation; };
    return std::ranges::all_of(kernel.outputs, isActivation) ? "" : "it makes the loss";
}

std::string kernelName(const Step& step, int kernel) {
    return fmt::format("{} in {}", step.kernels[kernel].family, quotedPath(step, step.callOf(kernel)));
}

std::string whyNotNest(const Step& step, const BoundPlan& plan) {
    std::vector<const BoundPlan::Region*> open;
    for (const BoundPlan::Region& region : plan.regions) {
        const Range kernels = kernelsOf(step, region);
        while (!open.empty() && !kernelsOf(step, *open.back()).overlaps(kernels)) open.pop_back();
        const auto name = [&] { return quotedPath(step, region.members.front()); };
        if (!open.empty()) {
            if (!kernelsOf(step, *open.back()).contains(kernels)) {
                return fmt::format("the regions at {} and {} overlap, and neither lies within the other",
                                   quotedPath(step, open.back()->members.front()), name());
            }
            if (!region.kept.empty())
                return fmt::format("the region at {} is nested, so it cannot keep operators", name());
            if (std::ranges::any_of(open.front()->kept, [&](int kept) { return kernels.contains(kept); })) {
                return fmt::format("an operator cannot be kept inside the nested region at {}", name());
            }
        }
        const auto dropped = std::ranges::lower_bound(plan.dropped, kernels.begin);
        if (dropped != plan.dropped.end() && kernels.contains(*dropped)) {
            return fmt::format("cannot drop {}: it lies in a region that is recomputed as a whole",
                               kernelName(step, *dropped));
        }
        open.push_back(&region);
    }
    return {};
}

/// A region is run again once, so one backward pass must be all that it serves.
bool crossesRounds(const Step& step, std::span<const CallId> members) {
    const CallExtent& first = step.calls[members.front()];
    const CallExtent& last = step.calls[members.back()];
    int served = 0;
    for (const Range pass : step.backwardPasses) {
        if (pass.overlaps({first.kernels.begin, last.kernels.end})) return true;
        served += static_cast<int>(
            std::any_of(step.saves.begin() + first.saves.begin, step.saves.begin() + last.saves.end,
                        [&](const Save& save) { return !save.use.empty() && pass.contains(save.use); }));
    }
    return served > 1;
}

std::string whyNotOnTarget(const Step& step, const BoundPlan& plan, const Target& target) {
    const auto keeps = [](const BoundPlan::Region& region) { return !region.kept.empty(); };
    if (!target.kernels && (!plan.dropped.empty() || std::ranges::any_of(plan.regions, keeps)))
        return "it keeps or drops operators, and " + onlyWholeModules(target);
    if (!target.kernels && !plan.offloaded.empty()) return "it offloads tensors, and " + onlyWholeModules(target);
    const PlanLimiter limiter(step, target);
    Table<CallId, char> recomputed(step.calls.size(), 0);
    for (const BoundPlan::Region& region : plan.regions) {
        if (region.members.size() == 1) {
            recomputed[region.members.front()] = 1;
        } else if (!target.spans) {
            return fmt::format("the region at {} is a span, and {}", quotedPath(step, region.members.front()),
                               onlyWholeModules(target));
        }
    }
    for (const CallId call : recomputed.ids()) {
        const auto isLeftOut = [&](CallId other) {
            return recomputed[other] == 0 && !step.calls[other].kernels.empty();
        };
        if (recomputed[call] != 0 && std::ranges::any_of(limiter.boundTo(call), isLeftOut))
            return fmt::format("{} must be recomputed in all its calls or none {}", quotedPath(step, call),
                               target.when);
    }
    return {};
}

}  // namespace

std::string onlyWholeModules(const Target& target) {
    return fmt::format("only whole modules can be recomputed {}", target.when);
}

std::string whyNotRecompute(const Step& step, std::span<const CallId> members) {
    const auto& calls = step.graph->calls;
    const int begin = step.calls[members.front()].kernels.begin;
    if (!step.hasOneRound() && crossesRounds(step, members))
        return fmt::format("cannot recompute {}: it reaches across a backward pass", quotedPath(step, members.front()));
    if (crossesStages(step, {begin, step.calls[members.back()].kernels.end})) {
        return fmt::format("cannot recompute {}: the region reaches into the pipeline's next stage",
                           quotedPath(step, members.front()));
    }
    for (std::size_t i = 0; i < members.size(); ++i) {
        const CallId member = members[i];
        if (i > 0) {
            if (std::string reason = whyNotJoin(step, members[i - 1], member); !reason.empty()) return reason;
        }
        // Calls are in preorder, so its descendants follow it.
        for (CallId call = member; call.value < calls.count() && (call == member || calls[call].parent >= member);
             ++call.value) {
            if (calls[call].cannotRecompute.empty()) continue;
            return fmt::format("cannot recompute {}: {}", quotedPath(step, call), calls[call].cannotRecompute);
        }
        for (const StorageId input : step.calls[member].inputs) {
            if (step.storages[input].creator >= begin || !changedFrom(step, input, begin)) continue;
            return fmt::format("cannot recompute {}: its input ({}) is changed in place", quotedPath(step, member),
                               step.label(input));
        }
        for (int kernel = step.calls[member].kernels.begin; kernel < step.calls[member].kernels.end; ++kernel) {
            if (step.setup.compile == Compile::Layers && compiledPart(step, kernel).graph < 0)
                return fmt::format("cannot recompute {}: it does not lie within a compiled layer",
                                   quotedPath(step, member));
            for (const StorageId read : step.kernels[kernel].reads) {
                if (step.storages[read].role != StorageRole::Input || !changedFrom(step, read, begin)) continue;
                return fmt::format("cannot recompute {}: the model's {} is changed in place", quotedPath(step, member),
                                   step.label(read));
            }
        }
    }
    return {};
}

std::string whyNotDrop(const Step& step, int kernel) {
    std::string reason = whyNotSingleOut(step, kernel);
    if (!reason.empty()) return reason;
    if (step.compilation && !step.compilation->of(kernel).repeatable)
        return step.compilation->of(kernel).graph < 0
                   ? "it lies outside the compiled layers"
                   : "its compiled graph returns its output, or cannot make it again";
    if (step.kernels[kernel].crossesUnits) return "it would be recomputed while its layer's weights are not gathered";
    forKernelAndWriters(step, kernel, [&](int part) {
        if (step.kernels[part].opaque) reason = "an unknown operator changes its output";
        const auto comesBetween = [&](Range pass) { return kernel < pass.begin && pass.end <= part; };
        if (std::ranges::any_of(step.backwardPasses, comesBetween))
            reason = "a later forward stretch changes its output";
        for (const StorageId read : step.kernels[part].reads) {
            if (step.storages[read].creator != kernel && changedFrom(step, read, part))
                reason = "its input is changed in place afterwards";
        }
    });
    return reason;
}

std::string whyNotKeep(const Step& step, int kernel) {
    if (std::string reason = whyNotSingleOut(step, kernel); !reason.empty()) return reason;
    if (step.kernels[kernel].random) return "it draws random numbers";
    if (step.compilation && !step.compilation->of(kernel).repeatable) return "its compiled graph holds it anyway";
    const auto changed = [&](StorageId output) { return changedFrom(step, output, kernel); };
    return std::ranges::any_of(step.kernels[kernel].outputs, changed) ? "its output is changed in place afterwards"
                                                                      : "";
}

std::string whyNotOffload(const Step& step) {
    if (std::string reason = whyNotUseHost(step.setup.device); !reason.empty()) return reason;
    if (step.compilation) return "a compiled graph's tensors cannot be offloaded";
    if (step.pipeline) return "offloading is not modelled in a pipeline";
    return step.hasOneRound() ? "" : "the step has several backward passes";
}

const Storage& offloadedResultOf(const Step& step, int kernel) {
    return step.storages[step.kernels[kernel].outputs.front()];
}

std::string whyNotOffload(const Step& step, int kernel) {
    if (std::string reason = whyNotOffload(step); !reason.empty()) return reason;
    if (std::string reason = whyNotSingleOut(step, kernel); !reason.empty()) return reason;
    return changedFrom(step, step.kernels[kernel].outputs.front(), kernel) ? "it is changed in place afterwards" : "";
}

std::string whyNotOffload(const Step& step, const BoundPlan::Offloaded& offloaded) {
    if (step.calls[offloaded.during].kernels.end <= offloaded.kernel)
        return fmt::format("{} has returned before it is made", quotedPath(step, offloaded.during));
    return whyNotOffload(step, offloaded.kernel);
}

std::string whyNotFitHost(const Step& step, const BoundPlan& plan) {
    Bytes bytes = step.hostBytes;
    for (const BoundPlan::Offloaded& each : plan.offloaded)
        bytes += step.setup.device.pinnedBytes(offloadedResultOf(step, each.kernel).bytes);
    if (step.setup.hostMemory == 0 || bytes <= step.setup.hostMemory) return {};
    return fmt::format("it needs {} on the host, and may take {}", formatBytes(bytes),
                       formatBytes(step.setup.hostMemory));
}

std::string whyNotApply(const Step& step, const BoundPlan& plan, const Target& target) {
    for (const BoundPlan::Region& region : plan.regions) {
        if (std::string reason = whyNotRecompute(step, region.members); !reason.empty()) return reason;
        for (const int kept : region.kept) {
            const std::string reason =
                kernelsOf(step, region).contains(kept) ? whyNotKeep(step, kept) : "it lies outside the region";
            if (!reason.empty()) return fmt::format("cannot keep {}: {}", kernelName(step, kept), reason);
        }
    }
    for (const int dropped : plan.dropped) {
        const std::string reason = whyNotDrop(step, dropped);
        if (!reason.empty()) return fmt::format("cannot drop {}: {}", kernelName(step, dropped), reason);
    }
    for (const BoundPlan::Offloaded& each : plan.offloaded) {
        const std::string reason = whyNotOffload(step, each);
        if (!reason.empty()) return fmt::format("cannot offload {}: {}", kernelName(step, each.kernel), reason);
    }
    if (std::string reason = whyNotFitHost(step, plan); !reason.empty()) return reason;
    const std::string reason = whyNotNest(step, plan);
    const Target both = step.target & target;
    return !reason.empty() || both.allowsAll() ? reason : whyNotOnTarget(step, plan, both);
}

bool isUnverified(const Step& step, const BoundPlan& plan) {
    return !step.graph->captured && !plan.regions.empty();
}

}  // namespace tidemark
