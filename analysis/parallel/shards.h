#pragma once

#include "analysis/parallel/collectives.h"
#include "analysis/parallel/shard_style.h"
#include "analysis/parallel/shard_units.h"

namespace tidemark {

/// The kernel after which a gradient is complete.
inline int completedAt(const Storage& gradient) {
    return gradient.writers.empty() ? gradient.creator : gradient.writers.back();
}

/// The sizes of one rank's shards, and the cutting of a step's storages down to them.
class Shards {
public:
    explicit Shards(Step& step);

    const ShardStyle& style() const { return style_; }

    /// Of a unit's weights on all ranks, with their padding.
    std::int64_t elementsIn(const ShardUnit& unit) const;

    enum class Part : std::uint8_t { Weights, TrainedWeights, Gradients };
    /// A flat buffer of every rank's shards, added to `bytes`.
    FlatBytes flat(const ShardUnit& unit, Part part, FlatBytes bytes = {}) const;

    /// The whole gradient is gone when kernel `ready` is reached. Its shard is made at kernel `made`.
    void cutGradient(const ShardUnit::Parameter& parameter, int ready, int made);
    void cutWeights(const std::vector<ShardUnit>& units);
    /// Has the update read the shards of the gradients that were cut.
    void redirectUpdate();

private:
    std::int64_t paddedElements(const Storage& weight) const;
    Storage shardOf(const ShardUnit::Parameter& parameter) const;

    Step& step_;
    const ShardStyle style_;
    Table<StorageId, StorageId> shardOfGradient_;
};

}  // namespace tidemark
