#pragma once

#include <array>
#include <vector>

#include "analysis/buffers/allocator.h"
#include "analysis/buffers/block_sizes.h"
#include "analysis/buffers/free_list.h"

namespace tidemark {

/// What both kinds of PyTorch's CUDA caching allocator share: blocks that split and merge within their segment, and
/// free lists for best fit. The rules are those of c10/cuda/CUDACachingAllocator.cpp.
class BlockPool : public Allocator {
public:
    int allocate(Bytes bytes) final;
    void release(int handle) final;
    Bytes largestFreeBlock() const final;
    Bytes held() const final { return reserved - releasable_; }
    std::uint64_t fingerprint() const final;

    Bytes addressOf(int handle) const { return blocks_[handle].address; }
    /// At worst, a request takes time in proportion to this.
    std::size_t freeBlocks() const { return free_[0].size() + free_[1].size(); }
    /// As `torch.cuda.empty_cache`.
    void emptyCache();

protected:
    enum class State : std::uint8_t { Free, InUse, Unmapped };

    /// A stretch of one segment, linked to its neighbours there.
    struct Block {
        Bytes address = 0;
        Bytes size = 0;
        bool small = false;
        State state = State::Free;
        int previous = -1;
        int next = -1;
        Bytes releasable = 0;  ///< While it is on a free list.
        int idlePlace = 0;     ///< In `idle_`, if some of it is releasable.
    };

    BlockPool(Bytes limit, bool expandable) : limit_(limit), expandable_(expandable) {}

    /// The free block to use, given the smallest that is large enough.
    virtual FreeList::Place choose(const FreeList& list, FreeList::Place smallest) const = 0;
    /// A block of at least this size from the device, on no free list.
    virtual int obtain(Bytes size, bool small) = 0;
    /// How much of a free block could go back to the device.
    virtual Bytes releasableOf(const Block& block) const = 0;
    /// Does that with a block that is on no free list.
    virtual void giveBack(int block) = 0;
    /// Hears of each block that a release leaves free.
    virtual void noteRelease(int /*block*/) {}

    bool is(int block, State state) const { return block >= 0 && blocks_[block].state == state; }

    /// Gives back all that it can if the device lacks `bytes` more, and says whether it did.
    bool flushIfShortOf(Bytes bytes);
    int add(const Block& block);
    void discard(int block) { spare_.push_back(block); }
    /// Cuts a block down to `size`, and returns the rest.
    int split(int block, Bytes size);
    void absorbNext(int block);
    void cache(int block);
    void uncache(int block);

    std::vector<Block> blocks_;

private:
    FreeList& listOf(bool small) { return free_[small ? 1 : 0]; }
    int take(FreeList& list, FreeList::Place place);

    Bytes limit_;
    bool expandable_;
    Bytes releasable_ = 0;
    std::vector<int> spare_;
    std::vector<int> idle_;  ///< The free blocks of which some could go back.
    std::array<FreeList, 2> free_;
};

/// With `expandable_segments:True`.
std::unique_ptr<BlockPool> makeExpandablePool(Bytes limit);

}  // namespace tidemark
