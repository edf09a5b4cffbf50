#include "analysis/forward/leftovers.h"

#include <algorithm>
#include <map>

namespace tidemark {
namespace {

void addPredecessor(Step& step, StorageId id, int until) {
    const Storage& successor = step.storages[id];
    step.storages.add({.bytes = successor.bytes,
                       .dtype = successor.dtype,
                       .shape = successor.shape,
                       .creator = 0,
                       .lastUse = until,
                       .note = step.label(id) + ", from the step before"});
}

}  // namespace

void holdBeyondForward(Step& step, StorageId id, int until) {
    Storage& storage = step.storages[id];
    if (storage.role == StorageRole::Activation) {
        storage.role = StorageRole::Temporary;
        storage.lastForwardUse = storage.lastUse;
        step.kernels[storage.creator].opaque = true;
    }
    storage.lastUse = std::max(storage.lastUse, until);
}

void holdLeftovers(Step& step, Tracer& tracer, const Leftovers& leftovers) {
    // Without a loss among them, the loop computes one from the results and lets go of those.
    const bool returnsLoss =
        std::ranges::any_of(leftovers.returned, [](Value value) { return needsGrad(value) && value->rank() == 0; });
    if (returnsLoss && step.setup.outputs == Outputs::Held && !step.backward.empty()) {
        for (Value value : leftovers.returned) {
            value->lastHeld = step.backward.end - 1;
            holdBeyondForward(step, value->storage, step.backward.end - 1);
        }
    }

    for (const auto& [storage, until] : leftovers.held) holdBeyondForward(step, storage, until);

    for (Value leaf : leftovers.leaves) {
        if (leaf->grad == nullptr) continue;
        for (Value held : {leaf, leaf->grad}) holdBeyondForward(step, held->storage, step.backward.end - 1);
    }

    std::map<StorageId, int> replacedAfter;
    for (const auto& [value, kernel] : leftovers.stored) {
        std::vector<StorageId> held = tracer.unusedSavesBehind(value);
        held.push_back(value->storage);
        for (const StorageId id : held) {
            if (step.storages[id].creator < 0) continue;
            int& latest = replacedAfter.try_emplace(id, kernel).first->second;
            latest = std::max(latest, kernel);
        }
    }
    for (const auto& [id, kernel] : replacedAfter) {
        holdBeyondForward(step, id, tracer.now() - 1);
        if (kernel >= 0) addPredecessor(step, id, kernel);
    }
}

}  // namespace tidemark
