#include "analysis/checkpoint/strategies/step_problem.h"

#include <algorithm>

namespace tidemark {
namespace {

bool livesUntilLastRead(const Storage& storage) {
    return storage.creator >= 0 && (storage.role == StorageRole::Activation || storage.role == StorageRole::Temporary);
}

/// Running it again must make only activations, and from the same weights and inputs.
bool canRepeat(const Step& step, int index) {
    const Kernel& kernel = step.kernels[index];
    const auto isActivation = [&](StorageId id) { return step.storages[id].role == StorageRole::Activation; };
    const auto goesOrChanges = [&](StorageId id) {
        const auto isLater = [&](int writer) { return writer > index && writer < step.update.begin; };
        const Storage& storage = step.storages[id];
        return !isActivation(id) &&
               (storage.lastUse + 1 < step.backward.end || std::ranges::any_of(storage.writers, isLater));
    };
    return kernel.phase == Phase::Forward && (!kernel.writes || isActivation(kernel.writes)) &&
           std::ranges::all_of(kernel.outputs, isActivation) && std::ranges::none_of(kernel.reads, goesOrChanges);
}

}  // namespace

RematProblem problemOf(const Step& step) {
    RematProblem problem{.reorderable = false};
    const int count = static_cast<int>(step.kernels.size());
    Table<StorageId, int> bufferOf(step.storages.size(), -1);
    std::vector<std::vector<StorageId>> allocated(count), heldUntil(count);
    for (const StorageId id : step.storages.ids()) {
        const Storage& storage = step.storages[id];
        if (storage.creator < 0 && storage.lastUse >= count - 1) {
            problem.resident += storage.bytes;
            continue;
        }
        allocated[std::max(0, storage.creator)].push_back(id);
        if (!livesUntilLastRead(storage)) heldUntil[std::clamp(storage.lastUse, 0, count - 1)].push_back(id);
    }
    for (int index = 0; index < count; ++index) {
        const Kernel& kernel = step.kernels[index];
        problem.nodes.push_back({kernel.seconds, canRepeat(step, index)});
        for (const StorageId id : allocated[index]) bufferOf[id] = problem.allocate(step.storages[id].bytes);
        for (const StorageId id : heldUntil[index]) problem.read(bufferOf[id]);
        for (const StorageId id : kernel.reads) {
            if (!livesUntilLastRead(step.storages[id])) continue;
            id == kernel.writes ? problem.change(bufferOf[id]) : problem.read(bufferOf[id]);
        }
    }
    return problem;
}

}  // namespace tidemark
