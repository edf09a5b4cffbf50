#include "analysis/checkpoint/plan_draft.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "analysis/checkpoint/planner/search_space.h"
#include "analysis/checkpoint/planner/tradeoff.h"
#include "analysis/checkpoint/rules.h"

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
    for (auto kernel = plan.dropped.rbegin(); kernel != plan.dropped.rend(); ++kernel) {
        if (makesAny(step.kernels[*kernel], needed))
            forRecipeInputs(step, *kernel, [&](StorageId input) { needed[input] = 1; });
    }
    return needed;
}

BoundPlan transposed(const Step& step, const BoundPlan& plan, const Stage& source, const Stage& target) {
    const int shift = target.kernels.begin - source.kernels.begin;
    BoundPlan copy;
    for (auto kernel = std::ranges::lower_bound(plan.dropped, source.kernels.begin);
         kernel != plan.dropped.end() && *kernel < source.kernels.end; ++kernel)
        copy.dropped.push_back(*kernel + shift);
    if (!source.recomputable() || !target.recomputable()) return copy;
    for (const auto& region : plan.regions) {
        const Range kernels = kernelsOf(step, region);
        if (!source.kernels.contains(kernels)) continue;
        BoundPlan::Region moved = region;
        for (CallId& member : moved.members) member.value += target.members[0].value - source.members[0].value;
        for (int& kernel : moved.kept) kernel += shift;
        const bool exists = moved.members.front() && moved.members.back().value < step.calls.count();
        if (exists && kernelsOf(step, moved) == Range{kernels.begin + shift, kernels.end + shift})
            copy.regions.push_back(std::move(moved));
    }
    return copy;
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

double PlanDraft::recomputedShare(Range stretch) const {
    const Range kernels = kernelsOf(stages_, stretch);
    const Table<StorageId, char> saved = neededByBackward(step_, {});
    double all = 0, again = 0;
    for (int kernel = kernels.begin; kernel < kernels.end; ++kernel) {
        for (const StorageId output : step_.kernels[kernel].outputs) {
            const double bytes = saved[output] != 0 ? static_cast<double>(step_.storages[output].bytes) : 0;
            all += bytes;
            if (bytes > 0 && !holdsOutputs(step_, plan, kernel)) again += bytes;
        }
    }
    return all > 0 ? again / all : 1;
}

BoundPlan PlanDraft::solve(Range stretch, double share) const {
    constexpr int cuts = 12;
    if (!target_.kernels) return {regionsOver(step_, stages_, stretch)};
    const Range kernels = kernelsOf(stages_, stretch);
    const auto canRepeat = [&](int kernel) {
        return !crossings_.placesOf(kernel).contains(stretch.end) && whyNotDrop(step_, kernel).empty();
    };
    const auto isCheckpoint = [&](StorageId id) {
        return step_.storages[id].creator < kernels.begin || crossings_.placesOf(id).contains(stretch.end);
    };
    const std::span saves(step_.saves.begin() + stages_[stretch.begin].saves.begin,
                          step_.saves.begin() + stages_[stretch.end - 1].saves.end);
    Tradeoffs tradeoffs;
    const auto& curve = tradeoffs.of(holdProblem(step_, kernels, saves, canRepeat, isCheckpoint), cuts);
    const auto all = static_cast<double>(curve.front().held);
    // Some recomputation, however little the examples have: the user asked for it.
    const Tradeoff& nearest = *std::ranges::min_element(curve, {}, [&](const Tradeoff& choice) {
        return choice.held < curve.front().held ? std::abs(1 - static_cast<double>(choice.held) / all - share) : 2.0;
    });
    BoundPlan solved;
    for (const int kernel : nearest.repeated) solved.dropped.push_back(kernels.begin + kernel);
    return solved;
}

void PlanDraft::imitate(Range examples, Range stretch) {
    std::map<int, std::pair<int, BoundPlan>> byKind;
    for (int stage = examples.begin; stage < examples.end; ++stage) {
        if (stage >= stretch.begin && byKind.contains(stages_[stage].kind)) continue;
        if (BoundPlan own = transposed(step_, plan, stages_[stage], stages_[stage]); !own.empty())
            byKind[stages_[stage].kind] = {stage, std::move(own)};
    }
    std::optional<double> share;
    BoundPlan added;
    for (Range next{stretch.begin, stretch.begin + 1}; next.begin < stretch.end; next = {next.end, next.end + 1}) {
        const Stage& stage = stages_[next.begin];
        if (const auto known = byKind.find(stage.kind); known != byKind.end()) {
            append(added, transposed(step_, known->second.second, stages_[known->second.first], stage));
            continue;
        }
        // Stages of a kernel or two have nothing to drop but what passes between them, so they are solved together.
        while (!stage.isBlock && next.end < stretch.end && !stages_[next.end].isBlock) ++next.end;
        if (!share) share = recomputedShare(examples);
        const BoundPlan solved = solve(next, *share);
        if (next.size() == 1) byKind[stage.kind] = {next.begin, solved};
        append(added, solved);
    }
    std::erase_if(added.dropped, [&](int kernel) { return !whyNotDrop(step_, kernel).empty(); });
    keep(stretch);
    append(plan, added);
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
