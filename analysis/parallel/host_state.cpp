#include "analysis/parallel/host_state.h"

#include <algorithm>

#include "analysis/memory/evaluation.h"
#include "analysis/step/framework.h"
#include "analysis/support/error.h"

namespace tidemark {
namespace {

/// The device waits for these kernels as for its own.
void moveUpdateToHost(Step& step) {
    for (Storage& storage : step.storages) {
        const bool ofUpdate = storage.role == StorageRole::Temporary && step.update.contains(storage.creator);
        if (storage.role == StorageRole::OptimizerState || ofUpdate) storage.onHost = true;
    }
    for (int index = step.update.begin; index < step.update.end; ++index) {
        Kernel& kernel = step.kernels[index];
        kernel.seconds = static_cast<double>(kernel.bytesMoved) / step.setup.device.hostBytesPerSecond;
        kernel.workspace = 0;
    }
}

}  // namespace

void settleHostState(Step& step) {
    if (updatesOnHost(step.setup)) moveUpdateToHost(step);
    if (std::ranges::none_of(step.storages, &Storage::onHost)) return;
    for (const Storage& storage : step.storages) {
        if (storage.onHost && storage.role != StorageRole::Temporary) step.modelStateBytes -= storage.bytes;
    }
    step.hostBytes = evaluate(step, BoundPlan()).hostPeakBytes;
    if (step.setup.hostMemory > 0 && step.hostBytes > step.setup.hostMemory) {
        refuse("the offloaded state needs {} on the host, and may take {}", formatBytes(step.hostBytes),
               formatBytes(step.setup.hostMemory));
    }
    step.assumptions.push_back(fmt::format(
        "The state on the host has not been checked against a run. The optimizer there is taken to go over {}/s.",
        formatBytes(static_cast<Bytes>(step.setup.device.hostBytesPerSecond))));
}

}  // namespace tidemark
