#pragma once

#include <optional>
#include <span>

#include "analysis/buffers/block_pool.h"

namespace tidemark {

/// Each segment is one allocation from the driver, and can go back only when all of it is free.
class CachingAllocator final : public BlockPool {
public:
    explicit CachingAllocator(Bytes limit) : BlockPool(limit, false) {}

    /// Takes over a segment of a real process, as blocks of these sizes that are all in use. Gives their handles.
    std::vector<int> adopt(Bytes address, bool small, std::span<const Bytes> sizes);

    /// Where the driver puts the next segment, if that is known.
    std::optional<Bytes> nextSegment;

private:
    FreeList::Place choose(const FreeList& /*list*/, FreeList::Place smallest) const override { return smallest; }
    int obtain(Bytes size, bool small) override;
    Bytes releasableOf(const Block& block) const override {
        return block.previous < 0 && block.next < 0 ? block.size : 0;
    }
    void giveBack(int block) override { discard(block); }

    Bytes lowestAddress_ = 0;
};

}  // namespace tidemark
