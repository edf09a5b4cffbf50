#include "analysis/buffers/caching_allocator.h"

#include <utility>

namespace tidemark {

int CachingAllocator::obtain(Bytes size, bool small) {
    const Bytes segment = segmentSizeOf(size);
    flushIfShortOf(segment);
    reserved += segment;
    // Linux's driver maps each segment below the one before, and among equal blocks the lowest is taken.
    lowestAddress_ -= segment;
    return add({std::exchange(nextSegment, std::nullopt).value_or(lowestAddress_), segment, small});
}

std::vector<int> CachingAllocator::adopt(Bytes address, bool small, std::span<const Bytes> sizes) {
    std::vector<int> handles;
    for (const Bytes size : sizes) {
        const int previous = handles.empty() ? -1 : handles.back();
        handles.push_back(add({address, size, small, State::InUse, previous}));
        if (previous >= 0) blocks_[previous].next = handles.back();
        address += size;
        reserved += size;
        allocated += size;
    }
    return handles;
}

std::unique_ptr<Allocator> makeCachingAllocator(Bytes limit) {
    return std::make_unique<CachingAllocator>(limit);
}

}  // namespace tidemark
