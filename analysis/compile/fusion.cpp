// Inductor's lowering and scheduler: values are computed within their readers, and neighbouring loops become one.
#include <algorithm>
#include <set>

#include "analysis/compile/joint_graph.h"
#include "analysis/graph/layout.h"

namespace tidemark {
namespace {

class Fuser {
public:
    explicit Fuser(JointGraph& joint)
        : joint_(joint),
          step_(joint.step),
          compilation_(joint.compilation),
          operands_(step_.kernels.size()),
          stored_(step_.storages.size(), 1) {
        for (const Kernel& kernel : step_.kernels) eagerTraffic_.push_back(kernel.bytesMoved);
    }

    void run() {
        const int count = static_cast<int>(step_.kernels.size());
        for (int kernel = 0; kernel < count; ++kernel) {
            if (!joint_.isFused(kernel)) continue;
            operands_[kernel] = operandsOf(kernel, !step_.isForward(kernel));
            decideBuffers(kernel);
            chargeAndGroup(kernel);
        }
        for (int kernel = count - 1; kernel >= 0; --kernel) joinReader(kernel);
        for (int kernel = 0; kernel < count; ++kernel) {
            if (const int fusion = compilation_.parts[kernel].fusion; fusion >= 0)
                compilation_.fusions[fusion].push_back(kernel);
        }
        for (const std::vector<int>& members : compilation_.fusions) compilation_.parts[members.back()].launches = true;
    }

private:
    struct Operand {
        StorageId storage;
        Bytes bytes = 0;
    };
    using Operands = std::vector<Operand>;

    static constexpr std::size_t mostOperands = 8;  // `realize_acc_reads_threshold`
    static constexpr int deepest = 30;              // `realize_opcount_threshold`

    std::int64_t elementsIn(StorageId id) const { return elementsOf(step_.storages[id].shape); }

    std::int64_t loopElementsOf(int kernel) const {
        const Kernel& work = step_.kernels[kernel];
        const bool reduces = compilation_.parts[kernel].lowering == Lowering::Reduction && !work.reads.empty();
        return std::max(elementsIn(work.outputs.front()), reduces ? elementsIn(work.reads.front()) : 0);
    }

    /// Whether a reader computes it, and does not load it.
    bool isInlined(StorageId id, bool inBackward) const {
        const int creator = step_.storages[id].creator;
        if (inBackward && compilation_.of(creator).repeated && !compilation_.values[id].buffered) return true;
        return stored_[id] == 0 && !(inBackward && step_.isForward(creator));
    }

    /// What it reads from memory, itself or through the values that it computes on the way.
    Operands operandsOf(int kernel, bool inBackward) const {
        Bytes read = eagerTraffic_[kernel];
        for (const StorageId output : step_.kernels[kernel].outputs) read -= step_.storages[output].bytes;
        // Only these may read a small part of a large tensor.
        const bool partly = step_.kernels[kernel].elementwise ||
                            joint_.traits[kernel].lowering == Lowering::Rearranging ||
                            step_.kernels[kernel].name.starts_with("nll_loss");
        Operands all;
        const auto add = [&](const Operand& operand) {
            if (std::ranges::count(all, operand.storage, &Operand::storage) == 0) all.push_back(operand);
        };
        for (const StorageId id : step_.kernels[kernel].reads) {
            const Storage& storage = step_.storages[id];
            if (isInlined(id, inBackward)) {
                std::ranges::for_each(operands_[storage.creator], add);
            } else {
                add({id, partly && stored_[id] != 0 ? std::clamp<Bytes>(read, 0, storage.bytes) : storage.bytes});
            }
        }
        return all;
    }

    /// Its own arithmetic, and that of the values that it computes on the way and its loop does not have yet.
    double operationsOf(int kernel, bool inBackward, int depth = 0) {
        if (depth > deepest || !computed_.insert(kernel).second) return 0;
        double operations = joint_.traits[kernel].operations * static_cast<double>(loopElementsOf(kernel));
        for (const StorageId id : step_.kernels[kernel].reads) {
            if (isInlined(id, inBackward))
                operations += operationsOf(step_.storages[id].creator, inBackward, depth + 1);
        }
        return operations;
    }

    bool isSaved(StorageId id) const {
        const int creator = step_.storages[id].creator;
        if (!step_.isForward(creator) || compilation_.parts[creator].repeated) return false;
        return std::ranges::any_of(joint_.readers[id], [&](int reader) {
            return !step_.isForward(reader) || compilation_.parts[reader].repeated;
        });
    }

    /// Computing it within each reader would read too much, or hold several tensors in the place of one.
    bool isCostlyToInline(int kernel, StorageId result) const {
        const Operands& operands = operands_[kernel];
        if (operands.size() > mostOperands) return true;
        const auto isLarge = [&](const Operand& operand) { return elementsIn(operand.storage) >= elementsIn(result); };
        const auto inPhase = [&](int reader) { return step_.isForward(reader) == step_.isForward(kernel); };
        const std::vector<int>& readers = joint_.readers[result];
        return std::ranges::count_if(operands, isLarge) > 1 && std::ranges::count_if(readers, inPhase) > 1 &&
               std::ranges::any_of(readers,
                                   [&](int reader) { return inPhase(reader) && joint_.areApart(kernel, reader); });
    }

    void decideBuffers(int kernel) {
        const Kernel& work = step_.kernels[kernel];
        const StorageId result = work.outputs.front();
        Compilation::Value& value = compilation_.values[result];
        value.buffered = !value.internal || joint_.traits[kernel].buffered || isCostlyToInline(kernel, result);
        stored_[result] =
            static_cast<char>(value.buffered || joint_.isReadByLibrary(result, work.phase) || isSaved(result));
    }

    /// A kernel that writes joins the loop before it if that runs over as many elements, or makes its few operands.
    void chargeAndGroup(int kernel) {
        Kernel& work = step_.kernels[kernel];
        Compilation::Part& part = compilation_.parts[kernel];
        const std::int64_t elements = loopElementsOf(kernel);
        part.launches = false;
        work.bytesMoved = work.workspace = 0;
        const auto isStored = [&](StorageId id) { return stored_[id] != 0; };
        if (std::ranges::none_of(work.outputs, isStored)) return;

        const auto isAtHand = [&](const Operand& operand) { return atHand_.contains(operand.storage); };
        const bool follows = last_ >= 0 && !joint_.areApart(last_, kernel) &&
                             compilation_.parts[last_].graph == part.graph && step_.kernels[last_].phase == work.phase;
        if (!follows || elements > loopElements_ || std::ranges::none_of(operands_[kernel], isAtHand)) {
            compilation_.fusions.emplace_back();
            atHand_.clear();
            computed_.clear();
            loopElements_ = elements;
        }
        last_ = kernel;
        part.operations = operationsOf(kernel, !step_.isForward(kernel));
        part.fusion = static_cast<int>(compilation_.fusions.size()) - 1;
        for (const Operand& operand : operands_[kernel]) {
            const int passes = static_cast<int>(atHand_.insert(operand.storage).second) +
                               static_cast<int>(joint_.traits[kernel].twoPasses);
            work.bytesMoved += passes * operand.bytes;
        }
        for (const StorageId output : work.outputs) {
            if (!isStored(output)) continue;
            work.bytesMoved += step_.storages[output].bytes;
            atHand_.insert(output);
        }
    }

    /// A kernel that writes nothing is counted with its first reader. Without one it is dead code.
    void joinReader(int kernel) {
        Compilation::Part& part = compilation_.parts[kernel];
        if (!part.isFused() || part.fusion >= 0) return;
        for (const int reader : joint_.readers[step_.kernels[kernel].outputs.front()]) {
            if (part.fusion < 0) part.fusion = compilation_.parts[reader].fusion;
        }
    }

    JointGraph& joint_;
    Step& step_;
    Compilation& compilation_;
    std::vector<Operands> operands_;  ///< By kernel.
    std::vector<Bytes> eagerTraffic_;
    Table<StorageId, char> stored_;  ///< When there is no plan.
    // The loop being built.
    int last_ = -1;
    std::int64_t loopElements_ = 0;
    std::set<StorageId> atHand_;
    std::set<int> computed_;
};

}  // namespace

void fuse(JointGraph& joint) {
    Fuser(joint).run();
}

}  // namespace tidemark
