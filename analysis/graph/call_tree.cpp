#include "analysis/graph/call_tree.h"

#include "analysis/support/error.h"

namespace tidemark {

CallTreeBuilder::CallTreeBuilder(Graph& graph) : graph_(graph) {
    graph_.calls.add({});
}

OpId CallTreeBuilder::append(Op op, std::span<const CallFrame> stack) {
    if (std::ssize(stack) > deepest) refuse("modules are nested more than {} deep", deepest);
    std::size_t shared = 0;
    while (shared < open_.size() && shared < stack.size() && open_[shared].first == stack[shared].key) ++shared;
    open_.resize(shared);
    for (const CallFrame& frame : stack.subspan(shared)) {
        ModuleCall call{std::string(frame.path), std::string(frame.type)};
        call.ordinal = callsSoFar_[call.path]++;
        const CallId parent = call.parent = open_.empty() ? Graph::root : open_.back().second;
        call.ops = {graph_.ops.count(), graph_.ops.count()};
        const CallId id = graph_.calls.add(std::move(call));
        graph_.calls[parent].children.push_back(id);
        open_.emplace_back(frame.key, id);
    }
    return append(std::move(op));
}

OpId CallTreeBuilder::append(Op op) {
    op.call = open_.empty() ? Graph::root : open_.back().second;
    const OpId id = graph_.ops.add(std::move(op));
    for (CallId call = graph_.ops[id].call; call; call = graph_.calls[call].parent)
        graph_.calls[call].ops.end = graph_.ops.count();
    return id;
}

}  // namespace tidemark
