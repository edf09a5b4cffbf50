// Treating stages as others are treated.
#include <algorithm>
#include <cmath>
#include <map>

#include "analysis/checkpoint/plan_draft.h"
#include "analysis/checkpoint/planner/search_space.h"
#include "analysis/checkpoint/planner/tradeoff.h"
#include "analysis/checkpoint/rules.h"

namespace tidemark {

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

}  // namespace tidemark
