#include "analysis/graph/validate.h"

#include "analysis/support/error.h"

namespace tidemark {
namespace {

bool dependsOn(const Graph& graph, OpId from, OpId target) {
    Table<OpId, char> seen(graph.ops.size(), 0);
    for (std::vector<OpId> pending{from}; !pending.empty();) {
        const OpId op = pending.back();
        pending.pop_back();
        if (op == target) return true;
        for (const TensorId input : graph.ops[op].inputs) {
            const OpId producer = graph.tensors[input].producer;
            if (!producer || seen[producer] != 0) continue;
            seen[producer] = 1;
            pending.push_back(producer);
        }
    }
    return false;
}

bool isUndefined(const Tensor& tensor) {
    return tensor.role == TensorRole::Intermediate && !tensor.producer;
}

}  // namespace

void linkProducers(Graph& graph) {
    for (const OpId id : graph.ops.ids()) {
        for (const TensorId output : graph.ops[id].outputs) {
            if (!isUndefined(graph.tensors[output])) refuse("tensor '{}' is made twice", graph.tensors[output].name);
            graph.tensors[output].producer = id;
        }
    }
    for (const OpId id : graph.ops.ids()) {
        const Op& op = graph.ops[id];
        for (const TensorId input : op.inputs) {
            const Tensor& tensor = graph.tensors[input];
            if (isUndefined(tensor)) refuse("operator '{}' reads '{}', which nothing makes", op.name, tensor.name);
            if (tensor.producer < id) continue;
            if (dependsOn(graph, tensor.producer, id))
                refuse("the graph has a cycle: '{}' depends on itself through '{}'", op.name, tensor.name);
            refuse("operator '{}' reads '{}' before it is made", op.name, tensor.name);
        }
    }
    for (const TensorId output : graph.outputs) {
        if (isUndefined(graph.tensors[output])) refuse("nothing makes the output '{}'", graph.tensors[output].name);
    }
}

}  // namespace tidemark
