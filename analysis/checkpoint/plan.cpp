#include "analysis/checkpoint/plan.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "analysis/checkpoint/rules.h"
#include "analysis/support/error.h"

namespace tidemark {
namespace {

void sortUnique(std::vector<int>& kernels) {
    std::ranges::sort(kernels);
    kernels.erase(std::unique(kernels.begin(), kernels.end()), kernels.end());
}

/// Translates between a plan's names and a step's indices.
class PlanNames {
public:
    explicit PlanNames(const Step& step) : step_(step) {
        for (const CallId id : step.graph->calls.ids()) calls_[step.graph->calls[id].path].push_back(id);
        for (int kernel = step.forward.begin; kernel < step.forward.end; ++kernel) {
            if (step.isForward(kernel) && !step.kernels[kernel].outputs.empty())
                families_[step.kernels[kernel].family].push_back(kernel);
        }
    }

    std::vector<CallId> calls(const CallRef& ref) const {
        const auto found = calls_.find(ref.module);
        if (found == calls_.end())
            refuse("the model does not call a module named '{}'{}", ref.module, hintFor(ref.module));
        if (!ref.call) return found->second;
        if (*ref.call < 0 || *ref.call >= std::ssize(found->second)) {
            refuse("'{}' has no call {}: it is called {} time(s), counted from 0", ref.module, *ref.call,
                   found->second.size());
        }
        return {found->second[*ref.call]};
    }

    std::vector<int> kernels(const KernelRef& ref) const {
        std::vector<int> found;
        for (const CallId call : calls(ref.in)) {
            const std::vector<int> own = kernelsIn(call, ref.op, ref.ownOnly);
            if (ref.index >= 0 && ref.index < std::ssize(own)) found.push_back(own[ref.index]);
        }
        if (found.empty())
            refuse("'{}' runs no kernel '{}' with index {} in this setup", ref.in.module, ref.op, ref.index);
        return found;
    }

    CallRef name(CallId id) const {
        const ModuleCall& call = step_.graph->calls[id];
        return {call.path, calls_.at(call.path).size() > 1 ? std::optional(call.ordinal) : std::nullopt};
    }

    KernelRef name(int kernel) const {
        const CallId call = step_.callOf(kernel);
        const std::string_view family = step_.kernels[kernel].family;
        const bool ownOnly = step_.compilation != nullptr;
        const std::vector<int> alike = kernelsIn(call, family, ownOnly);
        const auto index = static_cast<int>(std::ranges::lower_bound(alike, kernel) - alike.begin());
        return {name(call), std::string(family), index, ownOnly};
    }

private:
    std::vector<int> kernelsIn(CallId call, std::string_view family, bool ownOnly) const {
        const auto found = families_.find(family);
        if (found == families_.end()) return {};
        const Range kernels = step_.calls[call].kernels;
        std::vector<int> within(std::ranges::lower_bound(found->second, kernels.begin),
                                std::ranges::lower_bound(found->second, kernels.end));
        if (ownOnly) std::erase_if(within, [&](int kernel) { return step_.callOf(kernel) != call; });
        return within;
    }

    std::string hintFor(const std::string& path) const {
        for (const ModuleCall& call : step_.graph->calls) {
            if (call.path.ends_with("." + path)) return fmt::format("; did you mean '{}'?", call.path);
            if (call.path.starts_with(path + "."))
                return fmt::format("; it is a container: name its members, such as '{}'", call.path);
        }
        return {};
    }

    const Step& step_;
    std::unordered_map<std::string_view, std::vector<CallId>> calls_;
    std::unordered_map<std::string_view, std::vector<int>> families_;
};

std::vector<BoundPlan::Region> bindRegion(const Step& step, const PlanNames& names, const Plan::Region& region) {
    if (region.members.empty()) refuse("a span has no members");
    std::vector<BoundPlan::Region> bound;
    if (region.members.size() == 1) {
        for (const CallId call : names.calls(region.members.front())) bound.push_back({{call}});
    } else {
        bound.emplace_back();
        for (const CallRef& member : region.members) bound.back().members.push_back(names.calls(member).front());
    }
    for (const BoundPlan::Region& each : bound) {
        if (const std::string reason = whyNotRecompute(step, each.members); !reason.empty()) throw InputError(reason);
    }
    for (const KernelRef& keep : region.keep) {
        bool inside = false;
        for (const int kernel : names.kernels(keep)) {
            for (BoundPlan::Region& each : bound) {
                if (!kernelsOf(step, each).contains(kernel)) continue;
                each.kept.push_back(kernel);
                inside = true;
            }
        }
        if (!inside) refuse("cannot keep {} in '{}': it lies outside the region", keep.op, keep.in.module);
    }
    return bound;
}

/// `attempt` runs the binding of each element, and decides what a failure means.
template <class Attempt>
BoundPlan bindElements(const Step& step, const Plan& plan, Attempt attempt) {
    const PlanNames names(step);
    BoundPlan bound;
    for (const Plan::Region& region : plan.recompute) {
        attempt([&] { std::ranges::move(bindRegion(step, names, region), std::back_inserter(bound.regions)); });
    }
    for (const KernelRef& drop : plan.drop) {
        attempt([&] { std::ranges::copy(names.kernels(drop), std::back_inserter(bound.dropped)); });
    }
    for (const Plan::Offloaded& each : plan.offload) {
        attempt([&] {
            const std::vector<CallId> calls = names.calls(each.during);
            for (const int kernel : names.kernels(each.kernel)) {
                const auto isOver = [&](CallId call) { return step.calls[call].kernels.end <= kernel; };
                bound.offloaded.push_back({kernel, *std::find_if_not(calls.begin(), calls.end() - 1, isOver)});
            }
        });
    }
    normalize(step, bound);
    return bound;
}

/// The modules with several calls that the plan recomputes in each, keeping nothing. One entry then says it all, in the
/// only form that `torch.compile` takes.
std::unordered_set<std::string_view> modulesInAllCalls(const Step& step, const PlanNames& names,
                                                       const BoundPlan& plan) {
    Table<CallId, char> plain(step.calls.size(), 0);
    std::unordered_set<std::string_view> paths;
    for (const BoundPlan::Region& region : plan.regions) {
        const CallId call = region.members.front();
        if (region.members.size() > 1 || !region.kept.empty() || !names.name(call).call) continue;
        plain[call] = 1;
        paths.insert(step.graph->calls[call].path);
    }
    const auto isCovered = [&](CallId call) {
        return plain[call] != 0 || (step.calls[call].kernels.empty() && whyNotRecompute(step, {&call, 1}).empty());
    };
    std::erase_if(paths, [&](std::string_view path) {
        return !std::ranges::all_of(names.calls({std::string(path)}), isCovered);
    });
    return paths;
}

}  // namespace

void normalize(const Step& step, BoundPlan& plan) {
    const auto extent = [&](const BoundPlan::Region& region) {
        const Range kernels = kernelsOf(step, region);
        return std::pair(kernels.begin, -kernels.end);
    };
    std::erase_if(plan.regions, [&](const BoundPlan::Region& region) { return kernelsOf(step, region).empty(); });
    std::ranges::stable_sort(plan.regions, {}, [&](const BoundPlan::Region& region) {
        return std::pair(extent(region), region.members.front().value);
    });
    const auto repeats = std::ranges::unique(plan.regions, {}, &BoundPlan::Region::members);
    plan.regions.erase(repeats.begin(), repeats.end());
    for (BoundPlan::Region& region : plan.regions) sortUnique(region.kept);
    sortUnique(plan.dropped);
    std::ranges::stable_sort(plan.offloaded, {}, &BoundPlan::Offloaded::kernel);
    plan.offloaded.erase(std::ranges::unique(plan.offloaded, {}, &BoundPlan::Offloaded::kernel).begin(),
                         plan.offloaded.end());
}

BoundPlan bindPlan(const Step& step, const Plan& plan) {
    BoundPlan bound = bindElements(step, plan, [](const auto& bind) { bind(); });
    if (const std::string reason = whyNotApply(step, bound); !reason.empty()) throw InputError(reason);
    return bound;
}

BoundPlan bindWhatFits(const Step& step, const Plan& plan) {
    std::vector<std::string> reasons;
    return bindWhatFits(step, plan, reasons);
}

BoundPlan bindWhatFits(const Step& step, const Plan& plan, std::vector<std::string>& leftOut) {
    const auto omits = [&](const std::string& reason) {
        if (!reason.empty()) leftOut.push_back(reason);
        return !reason.empty();
    };
    BoundPlan bound = bindElements(step, plan, [&](const auto& bind) {
        try {
            bind();
        } catch (const InputError& error) {
            omits(error.what());
        }
    });
    std::erase_if(bound.dropped, [&](int kernel) { return omits(whyNotDrop(step, kernel)); });
    for (BoundPlan::Region& region : bound.regions)
        std::erase_if(region.kept, [&](int kernel) { return omits(whyNotKeep(step, kernel)); });
    std::erase_if(bound.offloaded, [&](const BoundPlan::Offloaded& each) { return omits(whyNotOffload(step, each)); });
    if (omits(whyNotFitHost(step, bound))) bound.offloaded.clear();
    return omits(whyNotApply(step, bound)) ? BoundPlan() : bound;
}

Plan namePlan(const Step& step, const BoundPlan& plan) {
    const PlanNames names(step);
    Plan named;
    const std::unordered_set<std::string_view> whole = modulesInAllCalls(step, names, plan);
    std::unordered_set<std::string_view> listed;
    for (const BoundPlan::Region& region : plan.regions) {
        const std::string& path = step.graph->calls[region.members.front()].path;
        if (region.members.size() == 1 && whole.contains(path)) {
            if (listed.insert(path).second) named.recompute.push_back({{{path}}});
            continue;
        }
        Plan::Region& entry = named.recompute.emplace_back();
        for (const CallId member : region.members) entry.members.push_back(names.name(member));
        for (const int kernel : region.kept) entry.keep.push_back(names.name(kernel));
    }
    for (const int kernel : plan.dropped) named.drop.push_back(names.name(kernel));
    for (const auto& [kernel, during] : plan.offloaded)
        named.offload.push_back({names.name(kernel), names.name(during)});
    return named;
}

}  // namespace tidemark
