#pragma once

#include <string>

#include "analysis/step/setup.h"

namespace tidemark {

/// The part of a setup that the search for layouts chooses.
struct ParallelLayout {
    int ranks = 1;
    int tensor = 1, context = 1, pipeline = 1, expert = 1, replicas = 1;
    int stagesPerRank = 1;  ///< More than one are interleaved.
    Sharding sharding = Sharding::None;
    std::int64_t microBatch = 1;
    int microBatches = 1;
    ContextExchange exchange = ContextExchange::Ring;  ///< Ring, if the context is not split.

    int data() const { return ranks / (tensor * context * pipeline); }
    std::int64_t globalBatch() const { return microBatch * microBatches * data(); }
    bool isDataParallel() const { return tensor * context * pipeline * expert == 1; }
    /// In how many choices two layouts differ.
    int distanceTo(const ParallelLayout& other) const;
    /// "Tensor 4 × pipeline 2 × data 8"
    std::string degrees() const;
    /// "ZeRO 1, 2 stages a rank, 32 micro-batches of 1"
    std::string details() const;
    auto operator<=>(const ParallelLayout&) const = default;
};

/// `batch` is the size of the setup's micro-batch.
ParallelLayout layoutOf(const Setup& setup, std::int64_t batch);

/// Leaves the sizes alone.
Setup withDegrees(Setup setup, const ParallelLayout& layout);

}  // namespace tidemark
