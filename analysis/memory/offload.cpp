#include "analysis/memory/offload.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

namespace tidemark {
namespace {

/// `follows` is kept pointing at the same side run.
void sortByPlace(std::vector<SideRun>& sides) {
    std::vector<int> order(sides.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](int index) { return sides[index].at; });
    std::vector<int> movedTo(sides.size());
    std::vector<SideRun> sorted;
    for (const int index : order) {
        movedTo[index] = static_cast<int>(sorted.size());
        SideRun& side = sorted.emplace_back(sides[index]);
        if (side.follows >= 0) side.follows = movedTo[side.follows];
    }
    sides = std::move(sorted);
}

}  // namespace

HeldTensors::HeldTensors(const Step& step, const Schedule& schedule)
    : step_(step),
      held_(step.storages.size()),
      entries_(step.graph->ops.size() + 1, static_cast<int>(schedule.runs.size())) {
    const std::vector<Run>& runs = schedule.runs;
    // What is recomputed for a kernel takes all its inputs as it starts.
    std::vector<int> leadIn(runs.size());
    for (int run = 0; run < std::ssize(runs); ++run)
        leadIn[run] = run > 0 && runs[run - 1].repeat ? leadIn[run - 1] : run;

    for (int index = 0; index < std::ssize(schedule.lifetimes); ++index) {
        const Lifetime& life = schedule.lifetimes[index];
        const bool isActivation = life.storage && step.storages[life.storage].role == StorageRole::Activation;
        if (isActivation && life.first < step.forward.end && life.last >= step.forward.end)
            held_[life.storage] = {index, leadIn[life.last]};
    }
    for (int run = step.forward.end; run < std::ssize(runs); ++run) {
        const Kernel& kernel = step.kernels[runs[run].kernel];
        for (const StorageId read : kernel.reads) held_[read].neededAt = std::min(held_[read].neededAt, leadIn[run]);
        if (runs[run].repeat || !kernel.op) continue;
        int& entry = entries_[kernel.op.value + 1];
        entry = std::min(entry, leadIn[run]);
    }
    std::partial_sum(entries_.begin(), entries_.end(), entries_.begin(), [](int a, int b) { return std::min(a, b); });
}

const HeldTensors::Held* HeldTensors::of(int kernel) const {
    const std::vector<StorageId>& outputs = step_.kernels[kernel].outputs;
    return outputs.empty() || held_[outputs.front()].lifetime < 0 ? nullptr : &held_[outputs.front()];
}

Bytes offloadedBytes(const Schedule& schedule) {
    Bytes bytes = 0;
    for (const Lifetime& life : schedule.lifetimes) bytes += life.isOffloaded() ? life.bytes : 0;
    return bytes;
}

std::vector<Bytes> offloadedByRun(const Schedule& schedule) {
    std::vector<Bytes> bytes;
    for (const Lifetime& life : schedule.lifetimes) {
        if (life.away.empty()) continue;
        bytes.resize(schedule.runs.size());
        bytes[life.away.begin] += life.bytes;
        bytes[life.away.end] -= life.bytes;
    }
    std::partial_sum(bytes.begin(), bytes.end(), bytes.begin());
    return bytes;
}

double secondsOverHostLink(const Device& device, Bytes bytes) {
    const double seconds = device.launchSeconds + static_cast<double>(bytes) / device.hostLinkBytesPerSecond;
    return std::round(seconds / tickSeconds) * tickSeconds;
}

void addOffloads(const Step& step, const BoundPlan& plan, Schedule& schedule) {
    if (plan.offloaded.empty()) return;
    const HeldTensors tensors(step, schedule);
    std::vector<SideRun> returns;
    for (const auto& [kernel, during] : plan.offloaded) {
        const HeldTensors::Held* held = tensors.of(kernel);
        if (held == nullptr) continue;
        Lifetime& life = schedule.lifetimes[held->lifetime];
        const int released = step.calls[during].kernels.end;
        const int fetched = std::min(tensors.entryOf(during), held->neededAt);
        life.away = {std::max(released, step.storages[life.storage].lastUse + 1), fetched};
        SideRun copy{.name = "offload",
                     .lane = LaneKind::Copy,
                     .seconds = secondsOverHostLink(step.setup.device, life.bytes),
                     .bytes = life.bytes,
                     .call = step.callOf(kernel),
                     .at = kernel + 1,
                     .before = released,
                     .planned = true};
        schedule.sideRuns.push_back(copy);
        copy.name = "prefetch";
        copy.at = fetched;
        copy.before = held->neededAt;
        returns.push_back(copy);
    }
    schedule.sideRuns.insert(schedule.sideRuns.end(), returns.rbegin(), returns.rend());
    sortByPlace(schedule.sideRuns);
}

BoundPlan withoutIdleOffloads(const Step& step, BoundPlan plan, const Schedule& schedule) {
    if (plan.offloaded.empty()) return plan;
    const HeldTensors tensors(step, schedule);
    std::erase_if(plan.offloaded, [&](const BoundPlan::Offloaded& each) { return tensors.of(each.kernel) == nullptr; });
    return plan;
}

}  // namespace tidemark
