#include "analysis/passes/translation.h"

#include <unordered_set>
#include <utility>

#include "analysis/ops/onnx/translator.h"
#include "analysis/step/sizes.h"

namespace tidemark {
namespace {

/// Loops repeat names, and the calls inside one ONNX operator have none.
void nameUniquely(Graph& lowered) {
    std::unordered_set<std::string_view> taken(lowered.tensors.size());
    for (const TensorId id : lowered.tensors.ids()) {
        Tensor& tensor = lowered.tensors[id];
        if (tensor.name.empty() && tensor.producer) tensor.name = lowered.ops[tensor.producer].name;
        while (!taken.insert(tensor.name).second) tensor.name += fmt::format("#{}", id.value);
    }
    for (Op& op : lowered.ops) op.name = lowered.tensors[op.outputs.at(0)].name;
}

void restate(Step& step, const Table<TensorId, onnx::Operand>& operands, const Table<OpId, OpId>& sourceOf) {
    Table<TensorId, TensorId> original(step.lowered->tensors.size());
    Table<TensorId, Shape> shapes;
    Table<TensorId, Shape> strides;
    Table<TensorId, DType> dtypes;
    Table<TensorId, StorageId> storageOf;
    for (const TensorId id : operands.ids()) {
        const TensorId held = operands[id].tensor;
        shapes.add(operands[id].shape);
        strides.add(held ? step.strides[held] : Shape());
        dtypes.add(held ? step.dtypes[held] : operands[id].dtype);
        storageOf.add(held ? step.storageOf[held] : StorageId());
        if (held && (!original[held] || step.graph->tensors[id].role != TensorRole::Intermediate)) original[held] = id;
    }
    step.shapes = std::move(shapes);
    step.strides = std::move(strides);
    step.dtypes = std::move(dtypes);
    step.storageOf = std::move(storageOf);
    for (Storage& storage : step.storages) {
        if (!storage.tensor) continue;
        storage.tensor = original[storage.tensor];
        if (!storage.tensor && storage.creator < 0) storage.note = "folded constants";
    }
    for (Kernel& kernel : step.kernels) kernel.op = kernel.op ? sourceOf[kernel.op] : OpId();
    for (Save& save : step.saves) save.op = save.op ? sourceOf[save.op] : OpId();
}

}  // namespace

Step buildTranslatedStep(std::shared_ptr<const Graph> graph, const Setup& setup,
                         const std::function<Step(std::shared_ptr<const Graph>, const Setup&)>& build) {
    Step bound{.graph = graph, .setup = setup};
    bindSymbols(bound);
    onnx::Translator translator(bound);
    translator.run();
    nameUniquely(translator.lowered);

    Setup fixed = setup;
    fixed.dims.clear();
    fixed.inputs.clear();
    Step step = build(std::make_shared<const Graph>(std::move(translator.lowered)), fixed);
    step.lowered = std::exchange(step.graph, std::move(graph));
    step.setup = setup;
    step.symbols = std::move(bound.symbols);
    restate(step, translator.operands, translator.sourceOf);
    return step;
}

}  // namespace tidemark
