#include "analysis/snapshot/occupancy.h"

#include <algorithm>
#include <map>

#include "analysis/buffers/block_sizes.h"

namespace tidemark::snapshot {
namespace {

using SegmentMap = std::map<Bytes, Segment>;

/// A range may be any part of an expandable segment.
void removeRange(SegmentMap& segments, Bytes from, Bytes to) {
    auto entry = segments.upper_bound(from);
    if (entry != segments.begin()) --entry;
    while (entry != segments.end() && entry->first < to) {
        Segment head = entry->second, tail = head;
        const Bytes end = head.address + head.size;
        if (end <= from) {
            ++entry;
            continue;
        }
        entry = segments.erase(entry);
        head.size = from - head.address;
        tail.address = to;
        tail.size = end - to;
        for (const Segment& rest : {head, tail}) {
            if (rest.size > 0) segments[rest.address] = rest;
        }
    }
}

void addRange(SegmentMap& segments, const Segment& added) {
    if (added.size == 0) return;
    removeRange(segments, added.address, added.address + added.size);
    auto entry = segments.emplace(added.address, added).first;
    const auto joins = [](const Segment& first, const Segment& second) {
        return first.expandable && second.expandable && first.pool == second.pool &&
               first.address + first.size == second.address;
    };
    if (const auto next = std::next(entry); next != segments.end() && joins(added, next->second)) {
        entry->second.size += next->second.size;
        entry->second.small = next->second.small;
        segments.erase(next);
    }
    if (entry != segments.begin() && joins(std::prev(entry)->second, added)) {
        std::prev(entry)->second.size += entry->second.size;
        segments.erase(entry);
    }
}

/// Undoes the later events.
SegmentMap segmentsAt(const Gpu& gpu, int moment) {
    SegmentMap segments;
    for (const Segment& segment : gpu.segments) addRange(segments, segment);
    for (auto event = gpu.events.rbegin(); event != gpu.events.rend() - moment; ++event) {
        const Bytes change = reservedBy(*event);
        if (change > 0) removeRange(segments, event->address, event->address + event->size);
        if (change >= 0) continue;
        const bool expandable = event->action == Action::Unmap;
        const bool small = expandable ? event->size % largeBuffer != 0 : event->size == smallBuffer;
        addRange(segments, {event->address, event->size, event->pool, small, expandable});
    }
    return segments;
}

/// A gap that is too small to be a block belongs to the one before.
void coverUpTo(SegmentUse& segment, Bytes address) {
    const Bytes end =
        segment.pieces.empty() ? segment.address : segment.pieces.back().address + segment.pieces.back().size;
    const Bytes gap = address - end;
    if (!segment.pieces.empty() && gap < smallestRemainder(segment.small, segment.expandable)) {
        segment.pieces.back().size += gap;
    } else if (gap > 0) {
        // Pages count from the segment's start.
        const Bytes idle = segment.expandable    ? wholePagesIn(end - segment.address, gap, segment.small)
                           : gap == segment.size ? gap
                                                 : 0;
        segment.pieces.push_back({end, gap, -1, idle});
        segment.freeBytes += gap;
        segment.idleBytes += idle;
        segment.largestFree = std::max(segment.largestFree, gap);
    }
}

}  // namespace

Occupancy occupancyAt(const History& history, int moment) {
    std::vector<int> alive = history.aliveAt(moment);
    const auto addressOf = [&](int index) { return history.allocations[index].address; };
    std::ranges::sort(alive, {}, addressOf);
    Occupancy occupancy;
    for (const auto& [address, whole] : segmentsAt(history.gpu, moment)) {
        SegmentUse segment{whole};
        for (auto next = std::ranges::lower_bound(alive, address, {}, addressOf);
             next != alive.end() && addressOf(*next) < address + whole.size; ++next) {
            const Bytes size = history.allocations[*next].blockBytes;
            if (whole.expandable) segment.small = size <= largestSmall;
            coverUpTo(segment, addressOf(*next));
            segment.pieces.push_back({addressOf(*next), size, *next});
        }
        coverUpTo(segment, address + whole.size);
        occupancy.freeBytes += segment.freeBytes;
        occupancy.idleBytes += segment.idleBytes;
        occupancy.largestFree = std::max(occupancy.largestFree, segment.largestFree);
        occupancy.segments.push_back(std::move(segment));
    }
    return occupancy;
}

}  // namespace tidemark::snapshot
