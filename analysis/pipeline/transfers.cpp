#include "analysis/pipeline/transfers.h"

#include <fmt/core.h>

#include <map>

#include "analysis/forward/leftovers.h"
#include "analysis/memory/step_time.h"
#include "analysis/parallel/collectives.h"

namespace tidemark {
namespace {

class Transfers {
public:
    Transfers(Step& step, PipelineRun& pipeline) : step_(step), pipeline_(pipeline), stages_(pipeline.stages) {}

    void add() {
        findCrossings();
        const Table<StorageId, char> learned = dependOnParameters();
        for (const auto& [id, uses] : crossings_) cross(id, uses, learned[id] != 0);
        for (int index = 1; index < std::ssize(stages_); ++index) connect(stages_[index - 1], stages_[index]);
        addGradientSums();
        sumTiedGradients();
        for (int index = 0; index < std::ssize(stages_); ++index) {
            stages_[index].inFlight = addBuffer(0, stages_[index].forward, stages_[index].rank,
                                                fmt::format("other micro-batches in flight in stage {}", index + 1));
        }
        for (Stage& stage : stages_) stage.sent = addBuffer(0, stage.forward, stage.rank, "sent to other stages");
    }

private:
    using Stage = PipelineRun::Stage;
    /// By stage: the last kernel there that needs a storage.
    using LastUses = std::map<int, int>;

    StorageId addBuffer(Bytes bytes, Range kernels, int rank, std::string note) {
        const StorageRole role = kernels.begin < 0 ? StorageRole::Input : StorageRole::Temporary;
        return step_.storages.add(bufferDuring(step_, kernels, role, bytes, std::move(note), rank));
    }

    static Range bothPasses(const Stage& stage) {
        return {stage.forward.begin, stage.backward.empty() ? stage.forward.end : stage.backward.end};
    }

    void findCrossings() {
        for (int kernel = step_.forward.begin; kernel < step_.forward.end; ++kernel) {
            const int stage = pipeline_.stageOf(kernel);
            for (const StorageId read : step_.kernels[kernel].reads) {
                const int creator = step_.storages[read].creator;
                if (creator >= 0 && creator < stages_[stage].forward.begin) crossings_[read][stage] = kernel;
            }
        }
        for (const Save& save : step_.saves) {
            const auto crossing = crossings_.find(save.storage);
            if (crossing == crossings_.end() || save.use.empty()) continue;
            int& last = crossing->second[pipeline_.stageOf(save.use.begin)];
            last = std::max(last, save.use.end - 1);
        }
    }

    /// Anything else, such as a mask or a table of rotations, each stage makes for itself.
    Table<StorageId, char> dependOnParameters() const {
        Table<StorageId, char> learned(step_.storages.size(), 0);
        const auto isLearned = [&](StorageId id) {
            const Storage& storage = step_.storages[id];
            return learned[id] != 0 || (storage.role == StorageRole::Weight && storage.tensor &&
                                        step_.graph->tensors[storage.tensor].role == TensorRole::Parameter);
        };
        for (int index = step_.forward.begin; index < step_.forward.end; ++index) {
            const Kernel& kernel = step_.kernels[index];
            if (std::ranges::none_of(kernel.reads, isLearned)) continue;
            for (const StorageId output : kernel.outputs) learned[output] = 1;
            if (kernel.writes) learned[kernel.writes] = 1;
        }
        return learned;
    }

    /// No plan changes a tensor that crosses a cut. PyTorch keeps what a stage sent until its backward pass is over.
    void cross(StorageId id, const LastUses& uses, bool isSent) {
        const Bytes bytes = step_.storages[id].bytes;
        const int maker = pipeline_.stageOf(step_.storages[id].creator);
        int until = isSent && pipeline_.ofPyTorch ? bothPasses(stages_[maker]).end - 1 : 0;
        for (const auto& [stage, last] : uses) {
            until = std::max(until, last);
            if (isSent || stage == maker) continue;
            addBuffer(bytes, {stages_[stage].forward.begin, last + 1}, stages_[stage].rank, step_.label(id));
        }
        for (int stage = maker + 1; isSent && stage <= uses.rbegin()->first; ++stage)
            stages_[stage].receivedBytes += bytes;
        holdBeyondForward(step_, id, until);
    }

    /// A receive is posted when its pass is next, so that pass waits for all of it.
    void send(Bytes bytes, int before) {
        SideRun side = priceCollective(step_.setup, Collective::Send, Group::Pipeline, bytes);
        side.at = side.before = before;
        step_.sideRuns.push_back(side);
    }

    /// PyTorch keeps a receive buffer for each micro-batch throughout; the others make one for each receive.
    void connect(const Stage& before, const Stage& after) {
        const Bytes bytes = after.receivedBytes;
        if (bytes == 0) return;
        const auto receive = [&](int rank, Range kernels, std::string_view what) {
            if (!pipeline_.ofPyTorch) return addBuffer(bytes, kernels, rank, fmt::format("received {}", what));
            return addBuffer(bytes * microBatchesOf(step_.setup), {-1, static_cast<int>(step_.kernels.size())}, rank,
                             fmt::format("receive buffers for {}", what));
        };
        send(bytes, after.forward.begin);
        receive(after.rank, bothPasses(after), "activations");
        if (before.backward.empty()) return;
        send(bytes, before.backward.begin);
        receive(before.rank, before.backward, "gradients");
    }

    /// On one device a residual's gradient is summed in place from layer to layer. A receiver needs its own sum.
    void addGradientSums() {
        for (const StorageId id : step_.storages.ids()) {
            const Storage& gradient = step_.storages[id];
            if (gradient.role != StorageRole::Temporary || !step_.backward.contains(gradient.creator)) continue;
            const Bytes bytes = gradient.bytes;
            const int end = gradient.lastUse + 1;
            int stage = pipeline_.stageOf(gradient.creator);
            for (const int writer : std::vector(gradient.writers)) {
                if (writer < stages_[stage].backward.end || !step_.backward.contains(writer)) continue;
                stage = pipeline_.stageOf(writer);
                if (bytes > stages_[stage + 1].receivedBytes) break;
                addBuffer(bytes, {writer, std::min(end, stages_[stage].backward.end)}, stages_[stage].rank,
                          "sum of received gradients");
            }
        }
    }

    /// The ranks that have a copy of one weight exchange its gradient before they update.
    void sumTiedGradients() {
        Table<TensorId, int> copies(step_.graph->tensors.size(), 0);
        const auto isGradient = [](const Storage& each) { return each.role == StorageRole::Gradient && each.tensor; };
        for (const Storage& storage : step_.storages) {
            if (isGradient(storage)) ++copies[storage.tensor];
        }
        for (const Storage& storage : step_.storages) {
            const Range update = pipeline_.updates[storage.rank];
            if (!isGradient(storage) || copies[storage.tensor] == 1 || update.empty()) continue;
            send(storage.bytes, update.begin);
            step_.sideRuns.back().everyMicroBatch = false;
        }
    }

    Step& step_;
    const PipelineRun& pipeline_;
    std::vector<Stage>& stages_;
    std::map<StorageId, LastUses> crossings_;
};

}  // namespace

void addTransfers(Step& step, PipelineRun& pipeline) {
    Transfers(step, pipeline).add();
}

}  // namespace tidemark
