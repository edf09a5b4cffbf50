#include "analysis/parallel/shard_units.h"

#include <algorithm>
#include <map>

#include "analysis/checkpoint/stages.h"

namespace tidemark {

std::vector<ShardUnit> findShardUnits(const Step& step) {
    constexpr int unseen = -1;
    constexpr int root = 0;
    const Stages stages = findStages(step);
    const bool hasBlocks = std::ranges::any_of(stages, &Stage::isBlock);
    std::vector<ShardUnit> units{{"the root", step.forward, step.backward}};
    Table<StorageId, int> owners(step.storages.size(), unseen);
    for (const Stage& stage : stages) {
        const bool wrapped = hasBlocks ? stage.isBlock : stage.recomputable();
        if (wrapped)
            units.push_back({stage.label, stage.kernels, stage.backward,
                             stage.recomputable() ? stage.members.front() : Graph::root});
        const int unit = wrapped ? static_cast<int>(units.size()) - 1 : root;
        for (int kernel = stage.kernels.begin; kernel < stage.kernels.end; ++kernel) {
            for (const StorageId read : step.kernels[kernel].reads)
                owners[read] = owners[read] == unseen || owners[read] == unit ? unit : root;
        }
    }
    std::map<std::pair<TensorId, int>, StorageId> gradients;
    for (const StorageId id : step.storages.ids()) {
        const Storage& storage = step.storages[id];
        if (storage.role == StorageRole::Gradient) gradients[{storage.tensor, storage.rank}] = id;
    }
    const int layers = static_cast<int>(units.size()) - 1;
    units.resize(layers + step.setup.pipelineParallel, {"the root"});
    for (const StorageId id : step.storages.ids()) {
        const Storage& storage = step.storages[id];
        if (storage.role != StorageRole::Weight || step.graph->tensors[storage.tensor].role != TensorRole::Parameter)
            continue;
        const int ownRoot = storage.rank == 0 ? root : layers + storage.rank;
        units[owners[id] > root ? owners[id] : ownRoot].parameters.push_back(
            {id, gradients[{storage.tensor, storage.rank}]});
    }
    const auto empty = [](const ShardUnit& unit) { return unit.parameters.empty(); };
    units.erase(std::remove_if(units.begin() + 1, units.end(), empty), units.end());
    return units;
}

}  // namespace tidemark
