#pragma once

#include <array>

#include "analysis/support/units.h"
#include "src/io/snapshot/pickle.h"

// A snapshot's dicts, by the words that PyTorch's torch/csrc/cuda/memory_snapshot.cpp writes.
namespace tidemark::snapshot {

// clang-format off
enum class Word : std::uint8_t {
    Segments, DeviceTraces, AllocatorSettings, AllocConf, CudaAllocConf, ExternalAnnotations, Device, Address, Addr,
    TotalSize, Size, RequestedSize, RealSize, Stream, SegmentType, SegmentPoolId, PoolId, IsExpandable, Blocks, State,
    History, Frames, Filename, Name, Line, Action, DeviceFree, TimeUs, Stage,
    // From here on they are values, not keys.
    Alloc, FreeRequested, FreeCompleted, Free, SegmentAlloc, SegmentFree, SegmentMap, SegmentUnmap, Oom, Inactive,
    Small, Start, Unknown, NotLookedUp,
};
// clang-format on

using Value = Pickle::Value;

/// The values of one dict's known keys. An absent one is of the kind `Other`.
class Record {
public:
    Value operator[](Word key) const { return values_[static_cast<std::size_t>(key)]; }
    bool has(Word key) const { return (*this)[key].kind() != Pickle::Kind::Other; }

private:
    friend class Records;
    std::array<Value, static_cast<std::size_t>(Word::Alloc)> values_{};
};

/// Walks a pickle, but no further than a file of its size could reach without sharing. Failures are InputErrors.
class Records {
public:
    Records(const Pickle& pickle, std::size_t fileSize);

    /// Empty for an absent value.
    std::span<const Value> list(Value value);
    Record record(Value value);
    Word word(Value value);
    /// From zero to `most`.
    std::int64_t number(const Record& record, Word key, std::int64_t most) const;
    std::int64_t numberOr(const Record& record, Word key, std::int64_t absent, std::int64_t most) const {
        return record.has(key) ? number(record, key, most) : absent;
    }

private:
    std::span<const Value> visit(Value value);

    const Pickle& pickle_;
    std::int64_t visitsLeft_;
    std::vector<Word> words_;  ///< By text.
};

}  // namespace tidemark::snapshot
