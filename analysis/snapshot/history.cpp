#include "analysis/snapshot/history.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <unordered_map>

#include "analysis/buffers/block_sizes.h"

namespace tidemark::snapshot {

Bytes reservedBy(const Event& event) {
    if (event.action == Action::Reserve || event.action == Action::Map) return event.size;
    return event.action == Action::Unreserve || event.action == Action::Unmap ? -event.size : 0;
}

History::History(const Gpu& gpu, const Sites& sites)
    : gpu(gpu),
      sites(sites),
      allocationOf(gpu.events.size(), -1),
      requested(gpu.events.size() + 1),
      reserved(gpu.events.size() + 1),
      clock(gpu.events.size() + 1) {
    pairEvents();
    findOldRests();
    sumBytes();
    setClock();
}

void History::pairEvents() {
    // Recording can be told to skip either kind of free.
    const bool completes = std::ranges::find(gpu.events, Action::Free, &Event::action) != gpu.events.end();
    const Action ending = completes ? Action::Free : Action::RequestFree;
    std::unordered_map<Bytes, int> holders;  // The latest allocation at each address.
    const auto add = [&](const Allocation& allocation) {
        allocations.push_back(allocation);
        allocations.back().blockBytes = blockSizeOf(allocation.requested);
        return static_cast<int>(allocations.size()) - 1;
    };
    for (int moment = 1; moment < moments(); ++moment) {
        const Event& event = gpu.events[moment - 1];
        if (event.action == Action::Fail) failures.push_back(moment);
        if (event.action != Action::Allocate && event.action != ending) continue;
        int& holder = holders.try_emplace(event.address, -1).first->second;
        const bool held = holder >= 0 && allocations[holder].end == moments();
        if (held) allocations[holder].end = moment;
        if (event.action == Action::Allocate) {
            holder = add({event.address, event.size, sites.of(event.stack, false), event.pool, moment, moments()});
        } else if (holder < 0) {
            // The event's stack is that of the free, which says nothing of what the tensor was.
            holder = add({event.address, event.size, sites.of(0, true), event.pool, 0, moment});
        } else if (!held) {
            continue;
        }
        allocationOf[moment - 1] = holder;
    }
    std::vector<Segment> segments = gpu.segments;
    std::ranges::sort(segments, {}, &Segment::address);
    for (const Block& block : gpu.blocks) {
        const auto holder = holders.find(block.address);
        if (holder != holders.end()) {
            if (allocations[holder->second].end == moments()) allocations[holder->second].blockBytes = block.size;
            continue;
        }
        const auto after = std::ranges::upper_bound(segments, block.address, {}, &Segment::address);
        const int pool = after == segments.begin() ? 0 : std::prev(after)->pool;
        add({block.address, block.requested, sites.of(block.stack, true), pool, 0, moments()});
        allocations.back().blockBytes = block.size;
    }
}

/// A large block begins where its neighbour ends, which shows the rest of one that is older than the history.
void History::findOldRests() {
    std::map<Bytes, Allocation*> old;
    for (Allocation& each : allocations) {
        if (each.first == 0 && each.end < moments() && each.requested > largestSmall) old[each.address] = &each;
    }
    for (const Allocation& later : allocations) {
        const auto after = old.lower_bound(later.address);
        if (after == old.begin() || later.requested <= largestSmall) continue;
        Allocation& neighbour = *std::prev(after)->second;
        const Bytes rest = later.address - neighbour.address - neighbour.blockBytes;
        if (neighbour.aliveAt(later.first) && rest > 0 && rest <= largestSmall) neighbour.blockBytes += rest;
    }
}

void History::sumBytes() {
    for (const Allocation& allocation : allocations) {
        requested[allocation.first] += allocation.requested;
        if (allocation.end < moments()) requested[allocation.end] -= allocation.requested;
    }
    std::partial_sum(requested.begin(), requested.end(), requested.begin());
    peak = static_cast<int>(std::ranges::max_element(requested) - requested.begin());

    Bytes level = 0;
    for (const Segment& segment : gpu.segments) level += segment.size;
    for (int moment = moments() - 1; moment >= 0; --moment) {
        reserved[moment] = std::max(level, requested[moment]);
        mostReserved = std::max(mostReserved, reserved[moment]);
        if (moment > 0) level -= reservedBy(gpu.events[moment - 1]);
    }
}

void History::setClock() {
    const auto& events = gpu.events;
    timed =
        !events.empty() && events.front().microseconds > 0 && events.back().microseconds > events.front().microseconds;
    if (!timed) return std::iota(clock.begin(), clock.end(), 0.0);
    // Threads read the time before they take the allocator's lock, so it may step back.
    for (int moment = 1; moment < moments(); ++moment) {
        const auto since = static_cast<double>(events[moment - 1].microseconds - events.front().microseconds);
        clock[moment] = std::max(clock[moment - 1], since / 1e6);
    }
}

int History::momentAt(double place) const {
    return std::max(0, static_cast<int>(std::ranges::upper_bound(clock, place) - clock.begin()) - 1);
}

std::vector<int> History::aliveAt(int moment) const {
    std::vector<int> alive;
    for (int index = 0; index < std::ssize(allocations); ++index) {
        if (allocations[index].aliveAt(moment)) alive.push_back(index);
    }
    return alive;
}

std::vector<SiteBytes> History::bySite(std::span<const int> chosen) const {
    std::vector<SiteBytes> groups(sites.all.size());
    for (const int index : chosen) {
        const Allocation& allocation = allocations[index];
        SiteBytes& group = groups[allocation.site];
        group = {allocation.site, group.count + 1, group.bytes + allocation.requested};
    }
    std::erase_if(groups, [](const SiteBytes& group) { return group.count == 0; });
    std::ranges::stable_sort(groups, std::greater(), &SiteBytes::bytes);
    return groups;
}

std::vector<Levels> History::levelsAt(std::span<const int> when, int site) const {
    std::vector<Levels> levels(when.size() + 1);
    for (const Allocation& allocation : allocations) {
        const auto from = std::ranges::lower_bound(when, allocation.first);
        if (from == when.end() || *from >= allocation.end) continue;
        const auto to = std::lower_bound(from, when.end(), allocation.end);
        for (const auto& [edge, bytes] : {std::pair(from, allocation.requested), {to, -allocation.requested}}) {
            Levels& change = levels[edge - when.begin()];
            change.byActivity[static_cast<std::size_t>(sites.all[allocation.site].activity)] += bytes;
            if (allocation.site == site) change.ofSite += bytes;
        }
    }
    levels.pop_back();
    for (std::size_t i = 1; i < levels.size(); ++i) {
        for (int band = 0; band < activityCount; ++band) levels[i].byActivity[band] += levels[i - 1].byActivity[band];
        levels[i].ofSite += levels[i - 1].ofSite;
    }
    return levels;
}

}  // namespace tidemark::snapshot
