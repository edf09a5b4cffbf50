#include "analysis/buffers/block_pool.h"

#include <algorithm>
#include <limits>
#include <ranges>

namespace tidemark {

int BlockPool::allocate(Bytes bytes) {
    const Bytes size = blockSizeOf(bytes);
    const bool small = size <= largestSmall;
    FreeList& list = listOf(small);
    int block = 0;
    if (size <= list.largest()) {
        block = take(list, choose(list, list.find({size, std::numeric_limits<Bytes>::min()})));
    } else {
        ++misses;
        block = obtain(size, small);
    }
    if (blocks_[block].size - size >= smallestRemainder(small, expandable_)) cache(split(block, size));
    blocks_[block].state = State::InUse;
    allocated += blocks_[block].size;
    return block;
}

void BlockPool::release(int handle) {
    allocated -= blocks_[handle].size;
    if (const int next = blocks_[handle].next; is(next, State::Free)) {
        uncache(next);
        absorbNext(handle);
    }
    if (const int previous = blocks_[handle].previous; is(previous, State::Free)) {
        uncache(previous);
        absorbNext(handle = previous);
    }
    cache(handle);
    noteRelease(handle);
}

Bytes BlockPool::largestFreeBlock() const {
    return std::max(free_[0].largest(), free_[1].largest());
}

std::uint64_t BlockPool::fingerprint() const {
    constexpr std::uint64_t fnvPrime = 0x100000001b3;
    auto hash = static_cast<std::uint64_t>(reserved);
    for (const FreeList& list : free_) {
        for (const FreeList::Entry& entry : std::views::join(list.rows()))
            hash = hash * fnvPrime + static_cast<std::uint64_t>(entry.size);
    }
    return hash;
}

bool BlockPool::flushIfShortOf(Bytes bytes) {
    if (reserved + bytes <= limit_ || releasable_ == 0) return false;
    ++flushes;
    emptyCache();
    return true;
}

void BlockPool::emptyCache() {
    const std::vector<int> idle = idle_;
    reserved -= releasable_;
    for (const int block : idle) uncache(block);
    for (const int block : idle) giveBack(block);
}

int BlockPool::add(const Block& block) {
    if (spare_.empty()) {
        blocks_.push_back(block);
        return static_cast<int>(blocks_.size()) - 1;
    }
    const int index = spare_.back();
    spare_.pop_back();
    blocks_[index] = block;
    return index;
}

int BlockPool::split(int block, Bytes size) {
    const Block whole = blocks_[block];
    const int rest = add({whole.address + size, whole.size - size, whole.small, whole.state, block, whole.next});
    if (whole.next >= 0) blocks_[whole.next].previous = rest;
    blocks_[block].next = rest;
    blocks_[block].size = size;
    return rest;
}

void BlockPool::absorbNext(int block) {
    Block& first = blocks_[block];
    discard(first.next);
    first.size += blocks_[first.next].size;
    first.next = blocks_[first.next].next;
    if (first.next >= 0) blocks_[first.next].previous = block;
}

void BlockPool::cache(int block) {
    Block& freed = blocks_[block];
    freed.state = State::Free;
    freed.releasable = releasableOf(freed);
    if (freed.releasable > 0) {
        releasable_ += freed.releasable;
        freed.idlePlace = static_cast<int>(idle_.size());
        idle_.push_back(block);
    }
    listOf(freed.small).insert({freed.size, freed.address, block});
}

void BlockPool::uncache(int block) {
    const Block& taken = blocks_[block];
    FreeList& list = listOf(taken.small);
    take(list, list.find({taken.size, taken.address, block}));
}

int BlockPool::take(FreeList& list, FreeList::Place place) {
    const int block = list.at(place)->block;
    list.erase(place);
    if (const Block& taken = blocks_[block]; taken.releasable > 0) {
        releasable_ -= taken.releasable;
        idle_[taken.idlePlace] = idle_.back();
        blocks_[idle_.back()].idlePlace = taken.idlePlace;
        idle_.pop_back();
    }
    return block;
}

}  // namespace tidemark
