#include "analysis/buffers/stream_pools.h"

#include <bit>
#include <limits>

#include "analysis/buffers/caching_allocator.h"

namespace tidemark {

StreamPools::StreamPools(Segments segments, Bytes limit) : limit_(limit) {
    constexpr Bytes any = std::numeric_limits<Bytes>::max();
    for (std::unique_ptr<BlockPool>& pool : pools_)
        pool = segments == Segments::Expandable ? makeExpandablePool(any) : std::make_unique<CachingAllocator>(any);
}

int StreamPools::allocate(Bytes bytes) {
    const int index = static_cast<int>(stream);
    const Bytes before = reserved;
    const int handle = pools_[index]->allocate(bytes);
    addUp();
    if (reserved > before) ++misses;
    if (reserved > std::max(before, limit_) && held() < reserved) {
        ++flushes;
        for (const std::unique_ptr<BlockPool>& pool : pools_) pool->emptyCache();
        addUp();
    }
    return handle * count + index;
}

void StreamPools::release(int handle) {
    pools_[handle % count]->release(handle / count);
    addUp();
}

void StreamPools::addUp() {
    reserved = allocated = 0;
    for (const std::unique_ptr<BlockPool>& pool : pools_) {
        reserved += pool->reserved;
        allocated += pool->allocated;
    }
}

Bytes StreamPools::held() const {
    Bytes bytes = 0;
    for (const std::unique_ptr<BlockPool>& pool : pools_) bytes += pool->held();
    return bytes;
}

std::uint64_t StreamPools::fingerprint() const {
    std::uint64_t all = 0;
    for (const std::unique_ptr<BlockPool>& pool : pools_) all = std::rotl(all, 21) ^ pool->fingerprint();
    return all;
}

}  // namespace tidemark
