#include "analysis/snapshot/allocator_replay.h"

#include <algorithm>
#include <map>

#include "analysis/buffers/caching_allocator.h"
#include "analysis/buffers/pool.h"
#include "analysis/snapshot/occupancy.h"
#include "analysis/support/error.h"

namespace tidemark::snapshot {
namespace {

constexpr std::size_t mostReplayEffort = 4'000'000'000;

/// An allocator for each of a GPU's pools.
template <class Pool>
class Pools {
public:
    using Make = std::unique_ptr<Pool> (*)(Bytes limit);

    Pools(const History& history, Make make)
        : handles(history.allocations.size(), -1), history_(history), make_(make) {}

    Pool& at(int pool) {
        std::unique_ptr<Pool>& entry = pools_[pool];
        if (!entry) entry = make_(unlimitedBytes);
        effort_ += entry->freeBlocks();
        return *entry;
    }

    /// Gives the block's address.
    Bytes allocate(int index) {
        Pool& pool = at(history_.allocations[index].pool);
        const Bytes before = pool.reserved;
        handles[index] = pool.allocate(history_.allocations[index].requested);
        reserved += pool.reserved - before;
        mostReserved = std::max(mostReserved, reserved);
        return pool.addressOf(handles[index]);
    }

    Bytes held() {
        Bytes sum = 0;
        for (const auto& [index, pool] : pools_) sum += pool->held();
        effort_ += visitEffort * pools_.size();
        return sum;
    }

    bool exhausted() const { return effort_ >= mostReplayEffort; }

    /// Leaves requests to `serve`. False if it gave up.
    template <class Serve>
    bool run(const std::stop_token& stop, Serve serve) {
        for (int index = 0; index < std::ssize(handles); ++index) {
            if (history_.allocations[index].first == 0 && handles[index] < 0) allocate(index);
        }
        bool emptied = false;
        for (int step = 0; step < std::ssize(history_.gpu.events) && !exhausted(); ++step) {
            throwIfStopped(stop);
            const Event& event = history_.gpu.events[step];
            const int index = history_.allocationOf[step];
            // PyTorch gives segments back all at once: when told to, or when the device is full.
            if (reservedBy(event) < 0 && !emptied) emptyCaches();
            emptied = reservedBy(event) < 0;
            if (index >= 0 && event.action != Action::Allocate)
                at(history_.allocations[index].pool).release(handles[index]);
            else
                serve(event, index);
        }
        return !exhausted();
    }

    std::vector<int> handles;  ///< By allocation.
    Bytes reserved = 0, mostReserved = 0;

private:
    static constexpr std::size_t visitEffort = 16;

    void emptyCaches() {
        reserved = 0;
        for (const auto& [index, pool] : pools_) {
            effort_ += visitEffort * (1 + pool->freeBlocks());
            pool->emptyCache();
            reserved += pool->reserved;
        }
    }

    const History& history_;
    Make make_;
    std::map<int, std::unique_ptr<Pool>> pools_;
    std::size_t effort_ = 0;
};

void adoptSegments(const History& history, Pools<CachingAllocator>& pools) {
    for (const SegmentUse& segment : occupancyAt(history, 0).segments) {
        std::vector<Bytes> sizes;
        for (const Piece& piece : segment.pieces) sizes.push_back(piece.size);
        const std::vector<int> handles = pools.at(segment.pool).adopt(segment.address, segment.small, sizes);
        for (std::size_t i = 0; i < handles.size(); ++i) {
            const int index = segment.pieces[i].allocation;
            if (index >= 0 && history.allocations[index].pool == segment.pool)
                pools.handles[index] = handles[i];
            else if (!pools.exhausted())
                pools.at(segment.pool).release(handles[i]);
        }
        pools.mostReserved = pools.reserved += segment.size;
    }
}

bool canReplay(const History& history) {
    return !history.gpu.events.empty() && !usesExpandableSegments(history.gpu);
}

}  // namespace

bool usesExpandableSegments(const Gpu& gpu) {
    return std::ranges::any_of(gpu.segments, &Segment::expandable) ||
           std::ranges::find(gpu.events, Action::Map, &Event::action) != gpu.events.end();
}

std::optional<DefaultReplay> replayDefault(const History& history, const std::stop_token& stop) {
    if (!canReplay(history)) return {};
    Pools<CachingAllocator> pools(history, [](Bytes limit) { return std::make_unique<CachingAllocator>(limit); });
    adoptSegments(history, pools);
    DefaultReplay replay;
    const bool done = pools.run(stop, [&](const Event& event, int index) {
        if (event.action == Action::Reserve) pools.at(event.pool).nextSegment = event.address;
        if (event.action != Action::Allocate) return;
        ++replay.requests;
        replay.sameAddress += pools.allocate(index) == event.address ? 1 : 0;
    });
    replay.mostReserved = pools.mostReserved;
    return done ? std::optional(replay) : std::nullopt;
}

std::optional<ExpandableReplay> replayExpandable(const History& history, const std::stop_token& stop) {
    if (!canReplay(history)) return {};
    Pools<BlockPool> pools(history, makeExpandablePool);
    ExpandableReplay replay;
    const bool done = pools.run(stop, [&](const Event& event, int index) {
        if (event.action == Action::Allocate) pools.allocate(index);
        if (event.action != Action::Fail) return;
        // At worst the request shares no page with another.
        replay.neededAtFailure.push_back(pools.held() + wholeUnits(event.size, pageOf(event.size <= largestSmall)));
    });
    replay.mostReserved = pools.mostReserved;
    return done ? std::optional(replay) : std::nullopt;
}

}  // namespace tidemark::snapshot
