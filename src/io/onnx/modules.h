#pragma once

#include <set>
#include <unordered_map>

#include "analysis/graph/scopes.h"
#include "src/io/onnx/messages.h"

namespace tidemark::onnx {

/// Recovers the tree of module calls from the names that exporters leave on nodes.
class Modules {
public:
    /// The graph already has its weights when the first node is seen.
    explicit Modules(const Graph& graph) : graph_(graph) {}

    /// `enclosing`, which may be none, is the scope of the function call that the node is in.
    CallId scopeOf(const NodeMessage& node, CallId enclosing);
    /// The scope of a function's nodes: its call's, or else a new one.
    CallId scopeOfCall(const NodeMessage& call, CallId enclosing);

    /// Places the operators that have no scope and builds the calls, by repetition if the names say too little.
    void buildCalls(Graph& graph);

private:
    CallId scopeFromMetadata(const Metadata& metadata);
    CallId scopeFromName(std::string_view name);
    std::string_view withoutCallNumber(CallId parent, const std::string& path, std::string_view fragment);
    CallId scopeOfWeight(const Op& op, const std::unordered_map<std::string, CallId>& byPath);

    const Graph& graph_;
    Scopes scopes_;
    std::string rootType_;
    std::optional<std::set<std::string>> weightNames_;
    std::unordered_map<std::string, int> functionCalls_;
};

/// The strings in the text of a Python list.
Views quotedItems(std::string_view list);

}  // namespace tidemark::onnx
