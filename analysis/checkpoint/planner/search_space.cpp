#include "analysis/checkpoint/planner/search_space.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "analysis/checkpoint/rules.h"

namespace tidemark {
namespace {

/// By forward kernel: the bytes of activations that cross from before it to it or beyond.
std::vector<Bytes> crossingBytes(const Step& step) {
    std::vector<Bytes> crossing(step.forward.end + 1, 0);
    for (const Storage& storage : step.storages) {
        if (storage.role != StorageRole::Activation) continue;
        crossing[storage.creator + 1] += storage.bytes;
        crossing[storage.lastUse + 1] -= storage.bytes;
    }
    std::partial_sum(crossing.begin(), crossing.end(), crossing.begin());
    return crossing;
}

/// Code without modules is cut where least crosses, into pieces the size of a transformer layer.
Stages splitPlainCode(const Step& step, const Stages& stages) {
    constexpr int shortest = 20;
    constexpr int longest = 64;
    const std::vector<Bytes> crossing = crossingBytes(step);
    Stages units;
    for (Stage rest : stages) {
        while (!rest.recomputable() && rest.kernels.size() > longest + shortest) {
            int cut = -1;
            for (int kernel = rest.kernels.begin + shortest; kernel <= rest.kernels.begin + longest; ++kernel) {
                const bool betweenOps = step.kernels[kernel].op != step.kernels[kernel - 1].op;
                if (betweenOps && (cut < 0 || crossing[kernel] < crossing[cut])) cut = kernel;
            }
            if (cut < 0) break;
            units.push_back({.kernels = {rest.kernels.begin, cut}, .kind = -1});
            rest.kernels.begin = cut;
            rest.kind = -1;
        }
        units.push_back(std::move(rest));
    }
    return units;
}

void absorb(Stage& unit, const Stage& next) {
    if (unit.recomputable() && next.joinsPrevious) {
        unit.members.insert(unit.members.end(), next.members.begin(), next.members.end());
    } else {
        unit.members.clear();
        unit.joinsPrevious = false;
    }
    unit.kernels.end = next.kernels.end;
    unit.kind = -1;
}

}  // namespace

SearchSpace::SearchSpace(const Step& step, const Stages& stages, const SearchOptions& options)
    : step(step), limiter(step, options.target) {
    constexpr std::size_t mostUnits = 1000;
    lock(stages, options.pins);
    const Stages pieces = splitPlainCode(step, stages);
    const std::size_t together = (pieces.size() + mostUnits - 1) / mostUnits;
    for (std::size_t i = 0; i < pieces.size(); ++i) {
        const bool locked = isLocked(pieces[i].kernels);
        if (i > 0 && locked == isLocked(units.back().kernels) && (locked || i % together != 0)) {
            absorb(units.back(), pieces[i]);
        } else {
            units.push_back(pieces[i]);
            units.back().joinsPrevious &= i > 0 && units[units.size() - 2].recomputable();
        }
    }
    placeSavesAndBackward(step, units);
    for (int kernel = 0; kernel < step.forward.end; ++kernel) {
        ticks.push_back(
            std::llround(std::min(step.kernels[kernel].seconds / tickSeconds, 1e18 / 64 / step.forward.end)));
        droppable_.push_back(static_cast<char>(target().kernels && !step.kernels[kernel].outputs.empty() &&
                                               !isLocked({kernel, kernel + 1}) && whyNotDrop(step, kernel).empty()));
    }
    measureFixedBytes();
    if (options.candidatesOnly) updatePeak = 0;
    findCrossings();
}

void SearchSpace::lock(const Stages& stages, const Pins& pins) {
    std::vector<int> locked(step.forward.end, 0);
    const auto mark = [&](Range kernels) {
        std::fill(locked.begin() + kernels.begin, locked.begin() + kernels.end, 1);
    };
    for (const int stage : pins.stages) mark(stages.at(stage).kernels);
    // A region cannot be pinned in part, nor can a stage.
    const auto spreadOver = [&](Range kernels) {
        const auto count = std::count(locked.begin() + kernels.begin, locked.begin() + kernels.end, 1);
        if (count > 0) mark(kernels);
        return count > 0 && count < kernels.size();
    };
    for (bool grew = !pins.stages.empty(); grew;) {
        grew = false;
        for (const BoundPlan::Region& region : pins.plan.regions) grew |= spreadOver(kernelsOf(step, region));
        for (const Stage& stage : stages) grew |= spreadOver(stage.kernels);
    }
    lockedBefore_.assign(1, 0);
    std::partial_sum(locked.begin(), locked.end(), std::back_inserter(lockedBefore_));
    pinned = pins.plan;
    std::erase_if(pinned.regions, [&](const BoundPlan::Region& region) { return !isLocked(kernelsOf(step, region)); });
    std::erase_if(pinned.dropped, [&](int kernel) { return locked[kernel] == 0; });
    pinned.offloaded.clear();
    pinned = limiter.limit(std::move(pinned));
}

void SearchSpace::measureFixedBytes() {
    FixedBytes fixed = fixedBytesOf(step);
    fixedAt = std::move(fixed.at);
    fixedBefore = std::move(fixed.before);
    for (int kernel = step.update.begin; kernel < step.update.end; ++kernel)
        updatePeak = std::max(updatePeak, fixedAt[kernel]);
}

void SearchSpace::findCrossings() {
    Table<StorageId, int> takers(step.storages.size(), 0);
    Table<StorageId, int> lastTaker(step.storages.size(), -1);
    lastRead_.assign(step.storages.size(), -1);
    std::vector<int> unitOf(step.forward.end);
    for (int unit = 0; unit < std::ssize(units); ++unit) {
        const Range kernels = units[unit].kernels;
        const auto take = [&](StorageId storage) {
            takers[storage] += static_cast<int>(std::exchange(lastTaker[storage], unit) != unit);
        };
        for (int kernel = kernels.begin; kernel < kernels.end; ++kernel) {
            unitOf[kernel] = unit;
            for (const StorageId read : step.kernels[kernel].reads) {
                lastRead_[read] = kernel;
                if (step.storages[read].creator < kernels.begin) take(read);
            }
        }
        for (int save = units[unit].saves.begin; save < units[unit].saves.end; ++save) take(step.saves[save].storage);
    }
    shared_.assign(step.storages.size(), 0);
    entering_.resize(units.size());
    for (const StorageId id : step.storages.ids()) {
        const Storage& storage = step.storages[id];
        if (storage.role != StorageRole::Activation) continue;
        shared_[id] = static_cast<char>(takers[id] > 1);
        for (int unit = unitOf[storage.creator] + 1; !isShared(id) && unit <= unitOf[storage.lastUse]; ++unit)
            entering_[unit].push_back(id);
    }
}

bool SearchSpace::touchesPins(std::span<const CallId> members) const {
    const auto isPinned = [&](CallId call) { return isLocked(step.calls[call].kernels); };
    return isLocked({step.calls[members.front()].kernels.begin, step.calls[members.back()].kernels.end}) ||
           std::ranges::any_of(limiter.boundTo(members.front()), isPinned);
}

bool SearchSpace::canRecompute(std::span<const CallId> members) const {
    const CallExtent& first = step.calls[members.front()];
    const CallExtent& last = step.calls[members.back()];
    if (members.size() > 1 && !target().spans) return false;
    return first.saves.begin < last.saves.end && !first.kernels.empty() && !touchesPins(members) &&
           whyNotRecompute(step, members).empty();
}

Window SearchSpace::windowOf(Range stretch) const {
    const Stage& first = units[stretch.begin];
    const Stage& last = units[stretch.end - 1];
    return {kernelsOf(units, stretch), {first.saves.begin, last.saves.end}, {last.backward.begin, first.backward.end}};
}

BoundPlan partOf(const Step& step, const BoundPlan& plan, Range kernels) {
    BoundPlan part;
    std::ranges::copy_if(plan.regions, std::back_inserter(part.regions),
                         [&](const BoundPlan::Region& region) { return kernels.contains(kernelsOf(step, region)); });
    part.dropped.assign(std::ranges::lower_bound(plan.dropped, kernels.begin),
                        std::ranges::lower_bound(plan.dropped, kernels.end));
    return part;
}

void append(BoundPlan& plan, const BoundPlan& later) {
    plan.regions.insert(plan.regions.end(), later.regions.begin(), later.regions.end());
    plan.dropped.insert(plan.dropped.end(), later.dropped.begin(), later.dropped.end());
}

}  // namespace tidemark
