#pragma once

#include "analysis/graph/call_tree.h"
#include "src/io/pt2/values.h"
#include "src/io/pt2/variables.h"

namespace tidemark {

/// Appends torch.export's nodes to a Graph as operators, with the bodies of higher-order ones in line.
class ExportNodes {
public:
    ExportNodes(Graph& graph, ExportValues& values) : graph_(graph), values_(values), calls_(graph) {}

    void add(ExportScope& scope, JsonView node) { add(scope, node, {}); }
    /// Describes a graph's tensors and sizes, and adds its nodes in the modes of `outer`.
    void addBody(ExportScope& inner, JsonView graph, const Op& outer = {});

    /// Call it after the last node, unless the file says which tensors Python variables hold.
    void inferVariables() { variables_.apply(); }

private:
    /// `context` carries the gradient and autocast modes of the enclosing regions.
    void add(ExportScope& scope, JsonView node, const Op& context);
    // bodies.cpp. Each gives false for a node of another kind.
    bool addRegion(ExportScope& scope, JsonView node, const Op& op);
    bool addControlFlow(ExportScope& scope, JsonView node, const Op& op);
    std::vector<TensorId> operandsFrom(ExportScope& scope, JsonView node, std::size_t first, std::size_t end);
    void append(Op op, JsonView metadata);

    Graph& graph_;
    ExportValues& values_;
    CallTreeBuilder calls_;
    PythonVariables variables_{graph_};
    /// The metadata of the enclosing branch or loop. Modules in it run compiled, where no plan can reach them.
    std::optional<JsonView> controlFlow_;
    int whileLoops_ = 0;
};

}  // namespace tidemark
