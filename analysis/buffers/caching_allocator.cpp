// The rules are those of c10/cuda/CUDACachingAllocator.cpp in PyTorch.
#include <algorithm>
#include <array>
#include <limits>
#include <set>
#include <vector>

#include "analysis/buffers/allocator.h"

namespace tidemark {
namespace {

class CachingAllocator final : public Allocator {
public:
    explicit CachingAllocator(Bytes limit) : limit_(limit) {}

    int allocate(Bytes bytes) override {
        const Bytes size = roundedUp(bytes, smallestBlock);
        const bool small = size <= largestSmall;
        FreeList& list = free_[small ? 1 : 0];
        int block = 0;
        if (const auto best = list.lower_bound({size, std::numeric_limits<Bytes>::min()}); best != list.end()) {
            block = best->block;
            list.erase(best);
        } else {
            block = newSegment(size, small);
        }
        const Bytes rest = blocks_[block].size - size;
        if (small ? rest >= smallestBlock : rest > largestSmall) split(block, size);
        blocks_[block].inUse = true;
        allocated += blocks_[block].size;
        return block;
    }

    void release(int handle) override {
        allocated -= blocks_[handle].size;
        blocks_[handle].inUse = false;
        if (const int next = blocks_[handle].next; takeIfFree(next)) absorbNext(handle);
        if (const int previous = blocks_[handle].previous; takeIfFree(previous)) absorbNext(handle = previous);
        cache(handle);
    }

    Bytes largestFreeBlock() const override {
        Bytes largest = 0;
        for (const FreeList& list : free_) largest = std::max(largest, list.empty() ? 0 : list.rbegin()->size);
        return largest;
    }

private:
    static constexpr Bytes mebibyte = 1 << 20;
    static constexpr Bytes smallestBlock = 512;
    static constexpr Bytes largestSmall = mebibyte;

    struct FreeBlock {
        Bytes size = 0;
        Bytes address = 0;
        int block = 0;

        bool operator<(const FreeBlock& other) const {
            return size != other.size ? size < other.size : address < other.address;
        }
    };
    using FreeList = std::set<FreeBlock>;

    /// A stretch of one segment, linked to its neighbours there.
    struct Block {
        Bytes address = 0;
        Bytes size = 0;
        bool small = false;
        bool inUse = false;
        int previous = -1;
        int next = -1;
        FreeList::iterator listed;
    };

    static Bytes roundedUp(Bytes size, Bytes unit) { return (size + unit - 1) / unit * unit; }

    int newSegment(Bytes size, bool small) {
        const Bytes segment = small                  ? 2 * mebibyte
                              : size < 10 * mebibyte ? 20 * mebibyte
                                                     : roundedUp(size, 2 * mebibyte);
        if (reserved + segment > limit_) flush();
        ++misses;
        reserved += segment;
        // The driver maps each segment below the one before, and among equal blocks the lowest is taken.
        lowestAddress_ -= segment;
        return add({lowestAddress_, segment, small});
    }

    /// Only a segment that is wholly free can go back to the device.
    void flush() {
        if (idleSegments_ == 0) return;
        ++flushes;
        for (FreeList& list : free_) {
            std::erase_if(list, [&](const FreeBlock& entry) {
                if (!isWhole(entry.block)) return false;
                reserved -= entry.size;
                spare_.push_back(entry.block);
                return true;
            });
        }
        idleSegments_ = 0;
    }

    bool isWhole(int block) const { return blocks_[block].previous < 0 && blocks_[block].next < 0; }

    int add(const Block& block) {
        if (spare_.empty()) {
            blocks_.push_back(block);
            return static_cast<int>(blocks_.size()) - 1;
        }
        const int index = spare_.back();
        spare_.pop_back();
        blocks_[index] = block;
        return index;
    }

    void split(int block, Bytes size) {
        const Block whole = blocks_[block];
        const int rest = add({whole.address + size, whole.size - size, whole.small, false, block, whole.next});
        if (whole.next >= 0) blocks_[whole.next].previous = rest;
        blocks_[block].next = rest;
        blocks_[block].size = size;
        cache(rest);
    }

    void cache(int index) {
        Block& block = blocks_[index];
        block.listed = free_[block.small ? 1 : 0].insert({block.size, block.address, index}).first;
        if (isWhole(index)) ++idleSegments_;
    }

    bool takeIfFree(int index) {
        if (index < 0 || blocks_[index].inUse) return false;
        free_[blocks_[index].small ? 1 : 0].erase(blocks_[index].listed);
        return true;
    }

    void absorbNext(int index) {
        Block& block = blocks_[index];
        spare_.push_back(block.next);
        block.size += blocks_[block.next].size;
        block.next = blocks_[block.next].next;
        if (block.next >= 0) blocks_[block.next].previous = index;
    }

    Bytes limit_;
    Bytes lowestAddress_ = 0;
    int idleSegments_ = 0;  ///< At least as many as are wholly free: it spares a flush its search.
    std::vector<Block> blocks_;
    std::vector<int> spare_;
    std::array<FreeList, 2> free_;  ///< Large, then small.
};

}  // namespace

std::unique_ptr<Allocator> makeCachingAllocator(Bytes limit) {
    return std::make_unique<CachingAllocator>(limit);
}

}  // namespace tidemark
