#include <algorithm>
#include <map>
#include <ranges>

#include "analysis/buffers/block_pool.h"
#include "analysis/support/error.h"

namespace tidemark {
namespace {

/// One range of addresses for small blocks and one for large. Pages are mapped into it as needed, and any page that
/// is wholly free can go back.
class ExpandableAllocator final : public BlockPool {
public:
    explicit ExpandableAllocator(Bytes limit) : BlockPool(limit, true) {
        // PyTorch opens another range when one is used up, so addresses never run out.
        constexpr Bytes endless = largeBuffer << 38;
        for (const bool small : {false, true}) listGap(add({0, endless, small}));
    }

private:
    /// For best fit, a block counts as large as it could grow.
    FreeList::Place choose(const FreeList& list, FreeList::Place smallest) const override {
        const auto reach = [&](const FreeList::Entry& entry) {
            const int next = blocks_[entry.block].next;
            return entry.size + (is(next, State::Unmapped) ? blocks_[next].size : 0);
        };
        for (;; smallest = list.after(smallest)) {
            const FreeList::Entry* next = list.at(list.after(smallest));
            if (next == nullptr || reach(*next) >= reach(*list.at(smallest))) return smallest;
        }
    }

    int obtain(Bytes size, bool small) override {
        Place place = lowestPlaceFor(size, small);
        if (flushIfShortOf(place.unmapped)) place = lowestPlaceFor(size, small);
        const int block = place.first;
        claim(block, size);
        while (blocks_[block].size < size || is(blocks_[block].next, State::Free)) {
            claim(blocks_[block].next, size - blocks_[block].size);
            absorbNext(block);
        }
        return block;
    }

    Bytes releasableOf(const Block& block) const override {
        return wholePagesIn(block.address, block.size, block.small);
    }

    void giveBack(int block) override {
        const Block whole = blocks_[block];
        const Bytes pages = releasableOf(whole);
        if (const Bytes head = wholeUnits(whole.address, pageOf(whole.small)) - whole.address; head > 0) {
            const int rest = split(block, head);
            cache(block);
            block = rest;
        }
        if (blocks_[block].size > pages) cache(split(block, pages));
        if (const int next = blocks_[block].next; is(next, State::Unmapped)) {
            gapsOf(whole.small).erase(blocks_[next].address);
            absorbNext(block);
        }
        if (const int previous = blocks_[block].previous; is(previous, State::Unmapped)) absorbNext(block = previous);
        listGap(block);
    }

    /// Free blocks and gaps in a row.
    struct Place {
        int first = 0;
        Bytes unmapped = 0;
    };

    /// For a size, an address below which no place of that size begins. Both rise, and searches start there.
    using Searched = std::map<Bytes, Bytes>;

    static void noteSearch(Searched& searched, Bytes size, Bytes address) {
        auto larger = std::next(searched.insert_or_assign(size, address).first);
        while (larger != searched.end() && larger->second <= address) larger = searched.erase(larger);
    }

    /// Only a release makes a place longer.
    void noteRelease(int block) override {
        Searched& searched = searched_[blocks_[block].small ? 1 : 0];
        const auto isOpen = [this](int each) { return each >= 0 && !is(each, State::InUse); };
        int first = block, last = block;
        while (isOpen(blocks_[first].previous)) first = blocks_[first].previous;
        const Bytes start = blocks_[first].address;
        if (searched.empty() || searched.rbegin()->second <= start) return;
        while (isOpen(blocks_[last].next)) last = blocks_[last].next;
        const auto tooLarge = searched.upper_bound(blocks_[last].address + blocks_[last].size - start);
        for (auto entry = std::reverse_iterator(tooLarge); entry != searched.rend() && entry->second > start; ++entry)
            entry->second = start;
    }

    Place lowestPlaceFor(Bytes size, bool small) {
        Place place;
        Searched& searched = searched_[small ? 1 : 0];
        const auto known = searched.upper_bound(size);
        const Bytes from = known == searched.begin() ? 0 : std::prev(known)->second;
        for (const auto& [address, gap] : std::ranges::subrange(gapsOf(small).lower_bound(from), gapsOf(small).end())) {
            place = {is(blocks_[gap].previous, State::Free) ? blocks_[gap].previous : gap};
            Bytes missing = size;
            for (int block = place.first; missing > 0 && block >= 0 && !is(block, State::InUse);
                 block = blocks_[block].next) {
                if (is(block, State::Unmapped))
                    place.unmapped += std::min(blocks_[block].size, wholeUnits(missing, pageOf(small)));
                missing -= blocks_[block].size;
            }
            if (missing > 0) continue;
            noteSearch(searched, size, blocks_[place.first].address);
            return place;
        }
        refuse("the step's tensors are too large for any device");
    }

    /// Takes a free block whole, or maps as much of a gap as `wanted` needs.
    void claim(int block, Bytes wanted) {
        if (is(block, State::Free)) return uncache(block);
        const bool small = blocks_[block].small;
        gapsOf(small).erase(blocks_[block].address);
        if (const Bytes pages = wholeUnits(wanted, pageOf(small)); pages < blocks_[block].size)
            listGap(split(block, pages));
        reserved += blocks_[block].size;
    }

    void listGap(int block) {
        blocks_[block].state = State::Unmapped;
        gapsOf(blocks_[block].small)[blocks_[block].address] = block;
    }

    std::map<Bytes, int>& gapsOf(bool small) { return gaps_[small ? 1 : 0]; }

    std::array<std::map<Bytes, int>, 2> gaps_;  ///< Unmapped blocks by address.
    std::array<Searched, 2> searched_;
};

}  // namespace

std::unique_ptr<BlockPool> makeExpandablePool(Bytes limit) {
    return std::make_unique<ExpandableAllocator>(limit);
}

std::unique_ptr<Allocator> makeExpandableAllocator(Bytes limit) {
    return makeExpandablePool(limit);
}

}  // namespace tidemark
