#pragma once

#include <map>

#include "analysis/graph/graph.h"

namespace tidemark {

/// Works out from the nodes' stack traces how long Python variables keep tensors past their last use, for exports
/// that did not record it. A trace has one line for each `forward` that is running.
class PythonVariables {
public:
    explicit PythonVariables(Graph& graph) : graph_(graph) {}

    /// Takes each operator as it is appended.
    void see(OpId id, std::string_view trace);
    /// Sets `heldUntil` on the graph's tensors.
    void apply();

private:
    struct Frame {
        CallId call;
        std::string place;  ///< The file and line of the running statement.
        std::string code;
        OpId first, last;  ///< The statement's operators so far.
        CallId child;      ///< The call that `last` is in, if it is not this one's own code.
        std::vector<TensorId> helperLocals;
        std::map<std::string, std::vector<TensorId>> variables;
    };

    void release(std::vector<TensorId>& tensors, OpId after);
    void endStatement(Frame& frame);
    void returnTo(std::size_t depth);

    Graph& graph_;
    std::vector<Frame> frames_;
    std::vector<std::pair<TensorId, OpId>> held_;
};

}  // namespace tidemark
