#pragma once

#include <span>
#include <string_view>
#include <unordered_map>

#include "analysis/graph/graph.h"

namespace tidemark {

/// One level of the stack of module calls around an operator. A new call of the same module has a new `key`.
struct CallFrame {
    std::string_view key;
    std::string_view path;
    std::string_view type;
};

/// Builds a graph's tree of module calls from each operator's stack, as operators are appended in order.
class CallTreeBuilder {
public:
    static constexpr int deepest = 200;

    explicit CallTreeBuilder(Graph& graph);

    /// Appends the operator within these calls, outermost first and without the root. Throws InputError if too deep.
    OpId append(Op op, std::span<const CallFrame> stack);
    /// Appends it to the same call as the previous one.
    OpId append(Op op);

private:
    Graph& graph_;
    std::vector<std::pair<std::string, CallId>> open_;
    std::unordered_map<std::string, int> callsSoFar_;
};

}  // namespace tidemark
