#pragma once

#include "analysis/graph/call_tree.h"
#include "src/io/pt2/values.h"

namespace tidemark {

/// Appends torch.export's nodes to a Graph as operators, with the bodies of higher-order ones in line.
class ExportNodes {
public:
    ExportNodes(Graph& graph, ExportValues& values) : graph_(graph), values_(values), calls_(graph) {}

    void add(ExportScope& scope, const Json& node) { add(scope, node, {}); }

private:
    /// `context` carries the gradient and autocast modes of the enclosing regions.
    void add(ExportScope& scope, const Json& node, const Op& context);
    bool addInline(ExportScope& scope, const Json& node, const Op& op);
    void append(Op op, const Json& metadata);

    Graph& graph_;
    ExportValues& values_;
    CallTreeBuilder calls_;
};

}  // namespace tidemark
