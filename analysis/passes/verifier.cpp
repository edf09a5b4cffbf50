#include "analysis/passes/verifier.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace tidemark {
namespace {

bool inBackwardPass(const Step& step, Range kernels) {
    return std::ranges::any_of(step.backwardPasses, [&](Range pass) { return pass.contains(kernels); });
}

std::string_view faultInStorage(const Step& step, const Storage& storage) {
    const auto count = std::ssize(step.kernels);
    if (storage.bytes < 0) return "has a negative size";
    if (storage.creator >= count || storage.lastUse >= count) return "lives beyond the last kernel";
    if (storage.lastUse < storage.creator) return "is freed before it is made";
    if (!std::ranges::is_sorted(storage.writers)) return "has its writers out of order";
    if (storage.role != StorageRole::Activation) return {};
    if (storage.creator < 0 || step.kernels[storage.creator].phase != Phase::Forward)
        return "is an activation that no forward kernel makes";
    return step.forward.contains(storage.lastUse) ? "" : "is an activation held beyond the last forward stretch";
}

std::string_view faultInKernel(const Step& step, int index) {
    const Kernel& kernel = step.kernels[index];
    if (!std::isfinite(kernel.seconds) || kernel.seconds < 0 || kernel.workspace < 0) return "has an impossible cost";
    const bool inPass = inBackwardPass(step, {index, index + 1});
    if (kernel.phase == Phase::Forward && (inPass || !step.forward.contains(index)))
        return "lies outside the forward stretches";
    if (kernel.phase == Phase::Backward && !inPass) return "lies outside the backward passes";
    if (kernel.phase == Phase::Update && !inPass && !step.update.contains(index)) return "lies outside the update";
    if (kernel.writes && std::ranges::count(kernel.reads, kernel.writes) == 0) return "writes what it does not read";
    for (const StorageId output : kernel.outputs) {
        if (step.storages[output].creator != index) return "makes a storage that names another creator";
    }
    for (const StorageId read : kernel.reads) {
        const Storage& storage = step.storages[read];
        if (storage.creator > index) return "reads a storage before it is made";
        // In backward an activation is there because it was saved.
        const bool upToPlan = storage.role == StorageRole::Activation && kernel.phase != Phase::Forward;
        if (!upToPlan && storage.lastUse < index) return "reads a storage after it is freed";
    }
    return {};
}

std::string faultInSaves(const Step& step) {
    Table<StorageId, int> savedUntil(step.storages.size(), -1);
    for (std::size_t i = 0; i < step.saves.size(); ++i) {
        const Save& save = step.saves[i];
        if (i > 0 && save.after < step.saves[i - 1].after) return fmt::format("save {} is out of order", i);
        if (step.storages[save.storage].creator >= save.after) return fmt::format("save {} precedes its tensor", i);
        if (save.use.empty()) continue;
        if (!inBackwardPass(step, save.use)) return fmt::format("save {} is used outside the backward passes", i);
        savedUntil[save.storage] = std::max(savedUntil[save.storage], save.use.end - 1);
    }
    for (int index = 0; index < std::ssize(step.kernels); ++index) {
        const Kernel& kernel = step.kernels[index];
        if (kernel.phase == Phase::Forward) continue;
        for (const StorageId read : kernel.reads) {
            if (step.storages[read].role == StorageRole::Activation && savedUntil[read] < index)
                return fmt::format("kernel {} ({}) reads an activation that is not saved for it", index, kernel.name);
        }
    }
    return {};
}

std::string faultInResidents(const Draft& draft) {
    const Graph& graph = *draft.step.graph;
    Bytes parameterBytes = 0;
    for (const TensorId id : graph.tensors.ids()) {
        const Tensor& tensor = graph.tensors[id];
        if (tensor.role == TensorRole::Intermediate || tensor.tiedTo) continue;
        Value value = draft.program.values[id];
        if (value == nullptr) return fmt::format("{} is not placed", tensor.name);
        const Bytes bytes = packedBytes(value->dtype, value->elements());
        if (draft.step.storages[value->storage].bytes != draft.setup.device.allocationBytes(bytes))
            return fmt::format("the storage of {} is not the size of its layout", tensor.name);
        if (value->requiresGrad && !isFloating(value->dtype))
            return fmt::format("{} is trained, but cannot have a gradient", tensor.name);
        if (tensor.role == TensorRole::Parameter) parameterBytes += bytes;
    }
    return parameterBytes == draft.step.parameterBytes ? "" : "the parameters do not add up to their stated bytes";
}

std::string faultInInstructions(const Draft& draft) {
    const Graph& graph = *draft.step.graph;
    const Table<OpId, Instruction>& instructions = draft.program.instructions;
    if (instructions.size() != graph.ops.size()) return "there is not one instruction for each operator";
    for (const OpId id : graph.ops.ids()) {
        const Op& op = graph.ops[id];
        const Instruction& own = instructions[id];
        if (op.outputs.empty() || own.absorbed || own.fused) continue;
        for (const TensorId input : op.inputs) {
            const Tensor& tensor = graph.tensors[input];
            if (tensor.producer && instructions[tensor.producer].absorbed)
                return fmt::format("{} reads {}, which is never made", op.name, tensor.name);
            Value value = draft.program.values[input];
            if (value != nullptr && isFloating(tensor.dtype) && !isFloating(value->dtype))
                return fmt::format("{} has no rule for its packed weight {}", op.name, tensor.name);
        }
    }
    return {};
}

}  // namespace

std::string faultIn(const Step& step) {
    for (const StorageId id : step.storages.ids()) {
        if (const std::string_view fault = faultInStorage(step, step.storages[id]); !fault.empty())
            return fmt::format("storage {} {}", id.value, fault);
    }
    for (int index = 0; index < std::ssize(step.kernels); ++index) {
        if (const std::string_view fault = faultInKernel(step, index); !fault.empty())
            return fmt::format("kernel {} ({}) {}", index, step.kernels[index].name, fault);
    }
    return faultInSaves(step);
}

std::string faultIn(const Draft& draft) {
    if (!draft.step.kernels.empty()) return faultIn(draft.step);
    const std::string fault = faultInResidents(draft);
    return fault.empty() ? faultInInstructions(draft) : fault;
}

}  // namespace tidemark
