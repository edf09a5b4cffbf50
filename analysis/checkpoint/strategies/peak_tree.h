#pragma once

#include <algorithm>
#include <bit>
#include <vector>

#include "analysis/support/units.h"

namespace tidemark {

/// The greatest running sum of a row of changes. An edit is constant time, and a query logarithmic in each edit since.
class PeakTree {
public:
    void reset(int size) {
        leaves_ = static_cast<int>(std::bit_ceil(static_cast<unsigned>(size / block + 1)));
        changes_.assign(static_cast<std::size_t>(leaves_) * block, 0);
        spans_.assign(2 * static_cast<std::size_t>(leaves_), {});
        stale_.clear();
    }

    void add(int position, Bytes change) {
        changes_[position] += change;
        markStale(leaves_ + position / block);
    }

    Bytes peak() {
        // A queue: each level is done before the one above it, so every span is summed once.
        for (std::size_t next = 0; next < stale_.size();) {
            const int index = stale_[next++];
            spans_[index] =
                index >= leaves_ ? sumBlock(index - leaves_) : join(spans_[2 * index], spans_[2 * index + 1]);
            if (index > 1) markStale(index / 2);
        }
        stale_.clear();
        return spans_[1].peak;
    }

    /// The first position at which the peak is reached.
    int peakPosition() {
        Bytes wanted = peak();
        int index = 1;
        while (index < leaves_) {
            index *= 2;
            if (spans_[index].peak != wanted) wanted -= spans_[index++].sum;
        }
        int position = (index - leaves_) * block;
        while ((wanted -= changes_[position]) != 0) ++position;
        return position;
    }

private:
    static constexpr int block = 8;

    struct Span {
        Bytes sum = 0;
        Bytes peak = 0;
        bool stale = false;
    };

    static Span join(const Span& left, const Span& right) {
        return {left.sum + right.sum, std::max(left.peak, left.sum + right.peak)};
    }

    Span sumBlock(int leaf) const {
        const Bytes* change = &changes_[static_cast<std::size_t>(leaf) * block];
        Span span{change[0], change[0]};
        for (int offset = 1; offset < block; ++offset) span.peak = std::max(span.peak, span.sum += change[offset]);
        return span;
    }

    void markStale(int index) {
        if (spans_[index].stale) return;
        spans_[index].stale = true;
        stale_.push_back(index);
    }

    int leaves_ = 0;
    std::vector<Bytes> changes_;
    std::vector<Span> spans_;
    std::vector<int> stale_;
};

}  // namespace tidemark
