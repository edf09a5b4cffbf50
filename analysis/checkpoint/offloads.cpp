#include "analysis/checkpoint/offloads.h"

#include <algorithm>
#include <iterator>

#include "analysis/checkpoint/rules.h"

namespace tidemark {
namespace {

BoundPlan withNothingOffloaded(BoundPlan plan) {
    plan.offloaded.clear();
    return plan;
}

}  // namespace

OffloadPacer::OffloadPacer(const Step& step, const Stages& stages, BoundPlan plan)
    : step_(step),
      plan_(withNothingOffloaded(std::move(plan))),
      evaluation_(evaluate(step, plan_)),
      held_(step, evaluation_.schedule) {
    for (const Stage& stage : stages) {
        if (stage.recomputable() && !stage.backward.empty()) stages_.push_back(&stage);
    }
}

std::vector<int> OffloadPacer::candidates() const {
    const auto bytesOf = [&](int kernel) {
        const HeldTensors::Held* held = held_.of(kernel);
        return held != nullptr ? evaluation_.schedule.lifetimes[held->lifetime].bytes : 0;
    };
    Bytes total = 0;
    for (int kernel = 0; kernel < step_.forward.end; ++kernel) total += bytesOf(kernel);
    // A copy below 1 MiB takes the host longer to start than the link to carry, and a trifle only lengthens the plan.
    const Bytes smallest = std::max(Bytes{1} << 20, total / 8192);
    std::vector<int> kernels;
    for (int kernel = 0; kernel < step_.forward.end; ++kernel) {
        if (bytesOf(kernel) >= smallest && whyNotOffload(step_, kernel).empty()) kernels.push_back(kernel);
    }
    return kernels;
}

const Stage* OffloadPacer::stageFor(int kernel, double copiedAt, double seconds) const {
    const int needed = held_.of(kernel)->neededAt;
    const int lastUse = offloadedResultOf(step_, kernel).lastUse;
    const auto found = std::ranges::partition_point(stages_, [&](const Stage* stage) {
        const int entry = held_.entryOf(stage->members.back());
        return stage->kernels.end <= lastUse || evaluation_.endSeconds[stage->kernels.end - 1] < copiedAt ||
               entry >= needed || evaluation_.startSeconds[entry] + seconds > evaluation_.startSeconds[needed];
    });
    return found == stages_.end() ? nullptr : *found;
}

BoundPlan OffloadPacer::fill(std::span<const int> fixed, std::span<const int> optional, double haste,
                             Bytes most) const {
    const Setup& setup = step_.setup;
    const auto bytesOf = [&](int kernel) { return offloadedResultOf(step_, kernel).bytes; };
    Bytes room = setup.hostMemory > 0 ? setup.hostMemory - step_.hostBytes : INT64_MAX;
    for (const int kernel : fixed) room -= setup.device.pinnedBytes(bytesOf(kernel));
    std::vector<int> kernels;
    std::ranges::set_union(fixed, optional, std::back_inserter(kernels));

    BoundPlan plan = plan_;
    double linkFreeAt = 0;
    for (const int kernel : kernels) {
        if (held_.of(kernel) == nullptr || stages_.empty()) continue;
        const bool required = std::ranges::binary_search(fixed, kernel);
        const Bytes pinned = setup.device.pinnedBytes(bytesOf(kernel));
        if (!required && (pinned > room || most <= 0)) continue;
        const double seconds = secondsOverHostLink(setup.device, bytesOf(kernel)) / haste;
        const double copiedAt = std::max(linkFreeAt, evaluation_.endSeconds[kernel]) + seconds;
        const Stage* stage = stageFor(kernel, copiedAt, seconds);
        if (stage == nullptr && required && stages_.back()->kernels.end > kernel) stage = stages_.back();
        if (stage == nullptr) continue;
        plan.offloaded.push_back({kernel, stage->members.back()});
        linkFreeAt = copiedAt;
        if (!required) room -= pinned;
        most -= bytesOf(kernel);
    }
    return plan;
}

BoundPlan offloading(const Step& step, const Stages& stages, const BoundPlan& plan, Range kernels) {
    if (!whyNotOffload(step).empty()) return plan;
    const OffloadPacer pacer(step, stages, plan);
    std::vector<int> chosen = pacer.candidates();
    std::erase_if(chosen, [&](int kernel) { return !kernels.contains(kernel); });
    for (const BoundPlan::Offloaded& each : plan.offloaded) chosen.push_back(each.kernel);
    std::ranges::sort(chosen);
    chosen.erase(std::ranges::unique(chosen).begin(), chosen.end());
    return pacer.fill(chosen, {});
}

}  // namespace tidemark
