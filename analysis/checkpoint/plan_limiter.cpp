#include "analysis/checkpoint/plan_limiter.h"

#include <algorithm>
#include <functional>
#include <set>
#include <unordered_map>

#include "analysis/checkpoint/rules.h"

namespace tidemark {

PlanLimiter::PlanLimiter(const Step& step, const Target& target) : step_(step), target_(step.target & target) {
    const Table<CallId, ModuleCall>& calls = step.graph->calls;
    if (target_.singleCalls) return;
    std::unordered_map<std::string_view, int> byPath;
    for (const ModuleCall& call : calls) {
        if (call.ordinal > 0) byPath.try_emplace(call.path, static_cast<int>(byPath.size()));
    }
    if (byPath.empty()) return;
    modules_.resize(byPath.size());
    moduleOf_.assign(calls.size(), -1);
    for (const CallId id : calls.ids()) {
        const auto found = byPath.find(calls[id].path);
        if (found == byPath.end()) continue;
        Module& module = modules_[moduleOf_[id] = found->second];
        module.calls.push_back(id);
        module.recomputable = module.recomputable && whyNotRecompute(step, {&id, 1}).empty();
    }
}

std::span<const CallId> PlanLimiter::boundTo(CallId call) const {
    if (modules_.empty() || moduleOf_[call] < 0) return {};
    return modules_[moduleOf_[call]].calls;
}

std::vector<BoundPlan::Region> PlanLimiter::withoutSpans(std::vector<BoundPlan::Region> regions) const {
    if (target_.spans) return regions;
    std::vector<BoundPlan::Region> single;
    for (BoundPlan::Region& region : regions) {
        if (region.members.size() == 1) {
            single.push_back(std::move(region));
            continue;
        }
        for (const CallId member : region.members) {
            if (!step_.calls[member].kernels.empty() && whyNotRecompute(step_, {&member, 1}).empty())
                single.push_back({{member}});
        }
    }
    return single;
}

BoundPlan PlanLimiter::limit(BoundPlan plan) const {
    if (target_.allowsAll()) return plan;
    if (!target_.kernels) {
        plan.dropped.clear();
        plan.offloaded.clear();
        for (BoundPlan::Region& region : plan.regions) region.kept.clear();
    }
    const auto isLegal = [&](const BoundPlan::Region& region) {
        return region.members.size() == 1 ? boundTo(region.members.front()).empty() : target_.spans;
    };
    if (std::ranges::all_of(plan.regions, isLegal)) return plan;
    plan.regions = withoutSpans(std::move(plan.regions));
    std::set<int> reached;
    for (const BoundPlan::Region& region : plan.regions) {
        if (!isLegal(region)) reached.insert(moduleOf_[region.members.front()]);
    }
    std::erase_if(plan.regions, std::not_fn(isLegal));
    for (const int module : reached) {
        if (!modules_[module].recomputable) continue;
        for (const CallId call : modules_[module].calls) plan.regions.push_back({{call}});
    }
    normalize(step_, plan);
    return plan;
}

BoundPlan PlanLimiter::limitEdit(BoundPlan edited, const BoundPlan& before) const {
    if (modules_.empty()) return limit(std::move(edited));
    edited.regions = withoutSpans(std::move(edited.regions));
    for (const BoundPlan::Region& old : before.regions) {
        const std::span<const CallId> together = boundTo(old.members.front());
        if (together.empty() || std::ranges::count(edited.regions, old.members, &BoundPlan::Region::members) > 0)
            continue;
        std::erase_if(edited.regions, [&](const BoundPlan::Region& region) {
            return std::ranges::binary_search(together, region.members.front());
        });
    }
    normalize(step_, edited);
    return limit(std::move(edited));
}

}  // namespace tidemark
