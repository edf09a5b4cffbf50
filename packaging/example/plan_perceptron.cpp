// Builds a perceptron's graph in code, predicts its training step, and finds the fastest plan within 60% of the peak.
#include <fmt/core.h>

#include "analysis/checkpoint/frontier.h"
#include "analysis/graph/call_tree.h"
#include "analysis/graph/validate.h"
#include "analysis/memory/evaluation.h"

using namespace tidemark;

namespace {

std::shared_ptr<const Graph> perceptron(int layers, std::int64_t batch, std::int64_t width) {
    auto graph = std::make_shared<Graph>();
    CallTreeBuilder calls(*graph);
    const auto matrix = [&](const std::string& name, TensorRole role, std::int64_t rows) {
        return graph->tensors.add({.name = name,
                                   .path = name,
                                   .role = role,
                                   .shape = {{rows}, {width}},
                                   .strides = {{width}, {1}},
                                   .requiresGrad = role == TensorRole::Parameter});
    };
    TensorId x = graph->inputs.emplace_back(matrix("x", TensorRole::Input, batch));
    for (int layer = 0; layer < layers; ++layer) {
        const std::string module = fmt::format("layers.{}", layer);
        const CallFrame stack[]{{.key = module, .path = module, .type = "Layer"}};
        const auto apply = [&](const std::string& type, const std::vector<TensorId>& inputs) {
            const std::string name = fmt::format("{}_{}", type, layer);
            x = matrix(name, TensorRole::Intermediate, batch);
            calls.append({.name = name, .type = type, .inputs = inputs, .outputs = {x}}, stack);
        };
        apply("linear", {x, matrix(module + ".weight", TensorRole::Parameter, width)});
        apply("gelu", {x});
    }
    graph->outputs = {x};
    linkProducers(*graph);
    return graph;
}

}  // namespace

int main() try {
    const Device device{.label = "My accelerator",
                        .backend = Backend::Cuda,
                        .capacity = parseBytes("24 GiB"),
                        .bytesPerSecond = 1e12,
                        .matrixFlopsPerSecond = {{DType::Float32, 80e12}}};
    const Step step = buildStep(perceptron(32, 65536, 1024), {.device = device});
    const Bytes plain = evaluate(step, BoundPlan()).peakBytes;
    fmt::print("Without checkpoints: {}\n", formatBytes(plain));

    const Frontier frontier = searchFrontier(step, findStages(step));
    const FrontierPoint* best = frontier.within(plain * 6 / 10);
    if (best == nullptr) return 1;
    fmt::print("With them: {} for {} more; {}\n", formatBytes(best->peakBytes), formatSeconds(best->recomputedSeconds),
               describe(step, best->plan));
    return 0;
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
}
