#include "analysis/buffers/block_pool.h"

#include <algorithm>

namespace tidemark {

int BlockPool::allocate(Bytes bytes) {
    const Bytes size = blockSizeOf(bytes);
    const bool small = size <= largestSmall;
    const FreeList& list = listOf(small);
    int block = 0;
    if (const auto smallest = std::ranges::lower_bound(list, size, {}, &FreeBlock::size); smallest != list.end()) {
        block = choose(smallest, list.end());
        uncache(block);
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
}

Bytes BlockPool::largestFreeBlock() const {
    Bytes largest = 0;
    for (const FreeList& list : free_) largest = std::max(largest, list.empty() ? 0 : list.back().size);
    return largest;
}

std::uint64_t BlockPool::fingerprint() const {
    constexpr std::uint64_t fnvPrime = 0x100000001b3;
    auto hash = static_cast<std::uint64_t>(reserved);
    for (const FreeList& list : free_) {
        for (const FreeBlock& entry : list) hash = hash * fnvPrime + static_cast<std::uint64_t>(entry.size);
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
    std::vector<int> idle;
    for (FreeList& list : free_) {
        for (const FreeBlock& entry : list) {
            if (entry.releasable > 0) idle.push_back(entry.block);
        }
        std::erase_if(list, [](const FreeBlock& entry) { return entry.releasable > 0; });
    }
    reserved -= releasable_;
    releasable_ = 0;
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
    const FreeBlock entry{freed.size, freed.address, block, releasableOf(freed)};
    FreeList& list = listOf(freed.small);
    list.insert(std::lower_bound(list.begin(), list.end(), entry), entry);
    releasable_ += entry.releasable;
}

void BlockPool::uncache(int block) {
    const Block& taken = blocks_[block];
    FreeList& list = listOf(taken.small);
    auto entry = std::lower_bound(list.begin(), list.end(), FreeBlock{taken.size, taken.address});
    while (entry->block != block) ++entry;  // A replay that has strayed may have two segments at one address.
    releasable_ -= entry->releasable;
    list.erase(entry);
}

}  // namespace tidemark
