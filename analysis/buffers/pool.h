#pragma once

#include <limits>

#include "analysis/memory/evaluation.h"

namespace tidemark {

enum class PoolKind : std::uint8_t {
    Caching,           ///< PyTorch's CUDA caching allocator.
    Expandable,        ///< The same with expandable segments.
    ClassesForSpeed,   ///< Powers of two, and every released block is kept.
    ClassesForMemory,  ///< Sixteen classes a doubling, and the cache is held to 1/16 of the step's peak.
};
inline constexpr std::array poolKinds{PoolKind::Caching, PoolKind::Expandable, PoolKind::ClassesForSpeed,
                                      PoolKind::ClassesForMemory};

std::string_view labelOf(PoolKind kind);
/// The one that PyTorch uses under this setup.
PoolKind poolKindOf(const Setup& setup);

/// The blocks that cuBLAS takes from the pool and keeps.
std::vector<Bytes> libraryWorkspacesOf(const Step& step, const Schedule& schedule);

inline constexpr Bytes unlimitedBytes = std::numeric_limits<Bytes>::max();

/// What a pool does over the first steps of a run: until its cache is as it was after an earlier one.
struct PoolReport {
    Bytes reservedBytes = 0;   ///< The most taken from the device: `max_memory_reserved`.
    Bytes allocatedBytes = 0;  ///< The most handed out, in whole blocks: `max_memory_allocated`.
    bool fits = true;          ///< If not, a real run is out of memory; `reservedBytes` is what it went on to need.
    /// During each run, the most that it could not have given back. It fits exactly if all of these do.
    std::vector<Bytes> held;
    Bytes libraryBytes = 0;  ///< Workspace that cuBLAS takes from it and keeps.

    // Of the last step.
    double hitRate = 0;           ///< The share of requests served from the cache.
    int flushes = 0;              ///< Times that the limit emptied the cache, each of which stalls a real device.
    Bytes freeBytes = 0;          ///< Cached at the step's peak.
    Bytes largestFreeBlock = 0;   ///< At the step's peak.
    std::vector<Bytes> reserved;  ///< At the end of each run.

    /// The share of the cached bytes at the peak that lie outside the largest free block.
    double fragmentation() const {
        return freeBytes > 0 ? 1 - static_cast<double>(largestFreeBlock) / static_cast<double>(freeBytes) : 0;
    }
};

/// Replays the schedule's allocations as a new process makes them: weights first, optimizer state at the first update,
/// gradients released after each step, each kernel's workspace while it runs. At `limit` a pool gives back what it can
/// before it fails, so a step may fit in less than it reserves without one. To ask whether it fits, pass what the
/// device has for the pool.
PoolReport simulatePool(const Step& step, const Schedule& schedule, PoolKind kind = PoolKind::Caching,
                        Bytes limit = unlimitedBytes);

}  // namespace tidemark
