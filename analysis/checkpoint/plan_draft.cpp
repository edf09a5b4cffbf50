#include "analysis/checkpoint/plan_draft.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "analysis/checkpoint/rules.h"
#include "analysis/memory/replay.h"

namespace tidemark {
namespace {

bool makesAny(const Kernel& kernel, const Table<StorageId, char>& storages) {
    return std::ranges::any_of(kernel.outputs, [&](StorageId id) { return storages[id] != 0; });
}

}  // namespace

int outerRegionOf(const Step& step, const BoundPlan& plan, int kernel) {
    const auto found = std::ranges::find_if(
        plan.regions, [&](const auto& region) { return kernelsOf(step, region).contains(kernel); });
    return found == plan.regions.end() ? -1 : static_cast<int>(found - plan.regions.begin());
}

bool holdsOutputs(const Step& step, const BoundPlan& plan, int kernel) {
    const int region = outerRegionOf(step, plan, kernel);
    return region >= 0 ? std::ranges::binary_search(plan.regions[region].kept, kernel)
                       : !std::ranges::binary_search(plan.dropped, kernel);
}

Table<StorageId, char> neededByBackward(const Step& step, const BoundPlan& plan) {
    Table<StorageId, char> needed(step.storages.size(), 0);
    for (const Save& save : step.saves)
        if (!save.use.empty()) needed[save.storage] = 1;
    for (const BoundPlan::Region& region : plan.regions) {
        for (const CallId member : region.members) {
            for (const StorageId input : step.calls[member].inputs)
                if (!kernelsOf(step, region).contains(step.storages[input].creator)) needed[input] = 1;
        }
    }
    std::vector<int> repeated = plan.dropped;
    if (step.compilation) {
        repeated.clear();
        std::ranges::set_union(plan.dropped, step.compilation->repeated, std::back_inserter(repeated));
    }
    for (const int kernel : std::views::reverse(repeated)) {
        if (makesAny(step.kernels[kernel], needed))
            forRecipeInputs(step, kernel, [&](StorageId input) { needed[input] = 1; });
        if (compiledPart(step, kernel).repeated) needed[step.kernels[kernel].outputs.front()] = 0;
    }
    return needed;
}

void PlanDraft::cutOut(Range stretch) {
    std::vector<BoundPlan::Region> left;
    for (const auto& region : plan.regions) {
        const Range over = stagesOver(stages_, kernelsOf(step_, region));
        if (!over.overlaps(stretch)) {
            left.push_back(region);
            continue;
        }
        // A region that is cut goes on recomputing the stages that it still has.
        for (const Range rest : {Range{over.begin, stretch.begin}, Range{stretch.end, over.end}}) {
            for (auto& piece : regionsOver(step_, stages_, rest)) {
                std::ranges::copy_if(region.kept, std::back_inserter(piece.kept),
                                     [&](int kernel) { return kernelsOf(step_, piece).contains(kernel); });
                left.push_back(std::move(piece));
            }
        }
    }
    plan.regions = std::move(left);
    normalize(step_, plan);
}

void PlanDraft::cutAt(int place) {
    cutOut({place, place});
}

void PlanDraft::keep(Range stretch) {
    if (stretch.empty()) return;
    cutOut(stretch);
    std::erase_if(plan.dropped, [&](int kernel) { return kernelsOf(stages_, stretch).contains(kernel); });
}

void PlanDraft::recompute(Range stretch) {
    std::vector<BoundPlan::Region> nested;
    Range outer;
    for (const auto& region : plan.regions) {
        if (outer.contains(kernelsOf(step_, region)))
            nested.push_back(region);
        else
            outer = kernelsOf(step_, region);
    }
    keep(stretch);
    for (const auto& region : regionsOver(step_, stages_, stretch)) {
        const Range kernels = kernelsOf(step_, region);
        plan.regions.push_back(region);
        std::ranges::copy_if(nested, std::back_inserter(plan.regions), [&](const auto& inner) {
            return kernels.contains(kernelsOf(step_, inner)) && kernels != kernelsOf(step_, inner);
        });
    }
    normalize(step_, plan);
}

bool PlanDraft::joinRegionsAt(int place) {
    const int border = stages_[place].kernels.begin;
    const int before = outerRegionOf(step_, plan, border - 1), after = outerRegionOf(step_, plan, border);
    if (before < 0 || after < 0 || !target_.spans) return false;
    const Range kernels{kernelsOf(step_, plan.regions[before]).begin, kernelsOf(step_, plan.regions[after]).end};
    auto joined = regionsOver(step_, stages_, stagesOver(stages_, kernels));
    if (joined.size() != 1 || kernelsOf(step_, joined[0]) != kernels) return false;
    for (const int part : {before, after})
        std::ranges::copy(plan.regions[part].kept, std::back_inserter(joined[0].kept));
    plan.regions[before] = std::move(joined[0]);
    plan.regions.erase(plan.regions.begin() + after);
    return true;
}

void PlanDraft::releaseAt(int place, Range stretch) {
    if (joinRegionsAt(place) || !target_.kernels) return;
    Table<StorageId, char> needed = neededByBackward(step_, plan);
    // What a dropped kernel reads is dropped in turn, unless it is held already.
    Table<StorageId, char> unwanted(step_.storages.size(), 0);
    for (const StorageId id : step_.storages.ids())
        unwanted[id] = static_cast<char>(needed[id] != 0 && crossings_.placesOf(id).contains(place));
    for (int kernel = stages_[place].kernels.begin - 1; kernel >= stages_[stretch.begin].kernels.begin; --kernel) {
        if (!makesAny(step_.kernels[kernel], unwanted) || crossings_.placesOf(kernel).contains(stretch.end) ||
            outerRegionOf(step_, plan, kernel) >= 0 || !whyNotDrop(step_, kernel).empty())
            continue;
        plan.dropped.push_back(kernel);
        forRecipeInputs(step_, kernel, [&](StorageId input) {
            if (std::exchange(needed[input], 1) == 0) unwanted[input] = 1;
        });
    }
    normalize(step_, plan);
}

void PlanDraft::holdAt(std::span<const int> places, Range touched) {
    const Range kernels = kernelsOf(stages_, touched);
    std::erase_if(plan.dropped, [&](int kernel) {
        const Range crossed = crossings_.placesOf(kernel);
        const auto next = std::ranges::lower_bound(places, crossed.begin);
        return kernels.contains(kernel) && next != places.end() && crossed.contains(*next);
    });
    const Table<StorageId, char> needed = neededByBackward(step_, plan);
    std::erase_if(plan.dropped,
                  [&](int kernel) { return kernels.contains(kernel) && !makesAny(step_.kernels[kernel], needed); });
}

}  // namespace tidemark
