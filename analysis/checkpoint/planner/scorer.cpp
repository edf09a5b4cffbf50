#include "analysis/checkpoint/planner/scorer.h"

#include <algorithm>

namespace tidemark {

void Scorer::replay(Scored& scored, const Window& window) {
    const int firstStretch = std::min(window.forward.end, window.backward.begin) - window.forward.begin;
    std::size_t needless = 0;
    do {
        schedule_ = &replay_.run(scored.plan, window);
        repeated_.assign(window.forward.size(), 0);
        scored.ticks = 0;
        for (const Run run : std::span(schedule_->runs).subspan(firstStretch)) {
            if (!run.repeat) continue;
            scored.ticks += run.byCompiler ? 0 : space_.ticks[run.kernel];
            if (window.forward.contains(run.kernel)) repeated_[run.kernel - window.forward.begin] = 1;
        }
        needless = std::erase_if(scored.plan.dropped, [&](int kernel) {
            return repeated_[kernel - window.forward.begin] == 0 && space_.canDrop(kernel);
        });
    } while (needless > 0);
    change_.assign(schedule_->runs.size() + 1, 0);
}

void Scorer::count(Bytes bytes, int first, int last) {
    change_[first] += bytes;
    change_[last + 1] -= bytes;
}

Bytes Scorer::highestPoint() {
    Bytes peak = 0;
    Bytes alive = 0;
    int next = 0;  // The backward kernel that repeats come before.
    for (int index = static_cast<int>(schedule_->runs.size()) - 1; index >= 0; --index) {
        const Run run = schedule_->runs[index];
        alive -= change_[index + 1];
        if (!run.repeat) next = run.kernel;
        const Bytes total = alive + (run.repeat ? space_.fixedBefore[next] : space_.fixedAt[next]);
        if (total >= peak) std::tie(peak, peakRun_) = std::pair(total, index);
    }
    return peak;
}

Scored Scorer::score(BoundPlan plan) {
    plan.offloaded.clear();
    Scored scored{space_.limiter.limit(std::move(plan))};
    replay(scored, wholeStep(space_.step));
    for (const Lifetime& lifetime : schedule_->lifetimes) count(lifetime.bytes, lifetime.first, lifetime.last);
    scored.peak = std::max(highestPoint(), space_.updatePeak);
    return scored;
}

Option Scorer::score(BoundPlan plan, Range stretch) {
    const Step& step = space_.step;
    const Window window = space_.windowOf(stretch);
    if (!space_.target().allowsAll()) plan = partOf(step, space_.limiter.limit(std::move(plan)), window.forward);
    Option option{{std::move(plan)}, stretch.end};
    replay(option, window);
    const auto forwardEnd = [&](StorageId id) {
        return std::min(step.storages[id].lastUse, window.forward.end - 1) - window.forward.begin;
    };
    for (const StorageId id : space_.entering(stretch.begin)) count(step.storages[id].bytes, 0, forwardEnd(id));
    for (const Lifetime& lifetime : schedule_->lifetimes) {
        const StorageId id = lifetime.storage;
        const bool earlier = id && step.storages[id].creator < window.forward.begin;
        const bool shared = id && space_.isShared(id);
        if (earlier && shared) continue;
        count(lifetime.bytes, earlier ? std::max(forwardEnd(id) + 1, 0) : lifetime.first, lifetime.last);
        if (lifetime.first >= window.forward.size()) continue;
        if (lifetime.last >= window.forward.size() || (shared && space_.isReadFrom(id, window.forward.end)))
            option.held += lifetime.bytes;
    }
    option.peak = highestPoint();
    return option;
}

std::vector<Lifetime> Scorer::aliveAtPeak() const {
    std::vector<Lifetime> alive;
    std::ranges::copy_if(schedule_->lifetimes, std::back_inserter(alive), [&](const Lifetime& lifetime) {
        return lifetime.storage && lifetime.bytes > 0 && lifetime.first <= peakRun_ && peakRun_ <= lifetime.last;
    });
    return alive;
}

int Scorer::peakKernel() const {
    return std::find_if(schedule_->runs.begin() + peakRun_, schedule_->runs.end(), [](Run run) { return !run.repeat; })
        ->kernel;
}

}  // namespace tidemark
