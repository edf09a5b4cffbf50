#pragma once

#include <algorithm>

#include "analysis/step/step.h"

namespace tidemark {

/// The CUDA stream on which a tensor is allocated. FSDP2 has two of its own.
enum class Stream : std::uint8_t { Compute, AllGather, ReduceScatter };

/// How the note of such a storage begins.
inline constexpr std::string_view allGatherBufferNote = "all-gather buffer of ";

inline bool hasSeveralStreams(const Setup& setup) {
    return setup.sharding == Sharding::Zero3 && setup.sharder == Sharder::Fsdp2;
}

inline Stream streamOf(const Step& step, StorageId id) {
    if (!id || !hasSeveralStreams(step.setup)) return Stream::Compute;
    const Storage& storage = step.storages[id];
    if (storage.role == StorageRole::Weight && storage.note.starts_with(allGatherBufferNote)) return Stream::AllGather;
    // A parameter's gradient that no kernel makes is a shard.
    const bool reduced = storage.role == StorageRole::Gradient && storage.tensor && storage.creator >= 0 &&
                         std::ranges::count(step.kernels[storage.creator].outputs, id) == 0;
    return reduced ? Stream::ReduceScatter : Stream::Compute;
}

}  // namespace tidemark
