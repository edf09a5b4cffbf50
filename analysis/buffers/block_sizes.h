#pragma once

#include <algorithm>

#include "analysis/support/units.h"

// The sizes by which PyTorch's CUDA caching allocator works, from c10/cuda/CUDACachingAllocator.cpp.
namespace tidemark {

inline constexpr Bytes smallestBlock = 512;
inline constexpr Bytes largestSmall = Bytes{1} << 20;
inline constexpr Bytes smallBuffer = Bytes{2} << 20;
inline constexpr Bytes largeBuffer = Bytes{20} << 20;

constexpr Bytes wholeUnits(Bytes size, Bytes unit) {
    return (size + unit - 1) / unit * unit;
}

constexpr Bytes blockSizeOf(Bytes requested) {
    return std::max(smallestBlock, wholeUnits(requested, smallestBlock));
}

/// What is asked of the driver for a block that the cache cannot serve.
constexpr Bytes segmentSizeOf(Bytes block) {
    return block <= largestSmall ? smallBuffer : block < largeBuffer / 2 ? largeBuffer : wholeUnits(block, smallBuffer);
}

/// A block is not split if that would leave less.
constexpr Bytes smallestRemainder(bool small, bool expandable) {
    return small || expandable ? smallestBlock : largestSmall + 1;
}

/// Of an expandable segment.
constexpr Bytes pageOf(bool small) {
    return small ? smallBuffer : largeBuffer;
}

constexpr Bytes wholePagesIn(Bytes offset, Bytes size, bool small) {
    const Bytes page = pageOf(small);
    return size < page ? 0 : (offset + size) / page * page - wholeUnits(offset, page);
}

}  // namespace tidemark
