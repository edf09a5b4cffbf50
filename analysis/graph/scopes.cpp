#include "analysis/graph/scopes.h"

#include <algorithm>
#include <utility>

#include "analysis/graph/call_tree.h"
#include "analysis/support/error.h"

namespace tidemark {
namespace {

/// "layer" for "encoder.layer.3" and for "layer3".
std::string_view stemOf(std::string_view path) {
    path = path.substr(0, path.find_last_not_of("0123456789._") + 1);
    return path.substr(path.rfind('.') + 1);
}

std::string guessedType(const Graph& graph, const ModuleCall& call) {
    if (call.children.empty() && call.ops.size() == 1) return graph.ops[OpId{call.ops.begin}].type;
    const auto isNumbered = [&](CallId child) {
        const std::string& path = graph.calls[child].path;
        return path.starts_with(call.path + '.') &&
               path.find_first_not_of("0123456789", call.path.size() + 1) == std::string::npos;
    };
    const bool sequential = !call.children.empty() && std::ranges::all_of(call.children, isNumbered);
    return sequential ? "Sequential" : std::string(stemOf(call.path));
}

}  // namespace

CallId Scopes::find(CallId parent, std::string_view key) const {
    const auto found = byKey_.find({parent.value, std::string(key)});
    return found == byKey_.end() ? CallId() : found->second;
}

CallId Scopes::within(CallId parent, std::string_view key, std::string_view path, std::string_view type) {
    CallId& id = byKey_[{parent.value, std::string(key)}];
    if (id) return id;
    const int depth = scopes_[parent].depth + 1;
    if (depth > CallTreeBuilder::deepest) refuse("modules are nested more than {} deep", CallTreeBuilder::deepest);
    return id = scopes_.add({parent, std::string(key), std::string(path), std::string(type), depth});
}

void Scopes::buildCalls(Graph& graph) const {
    Table<OpId, Op> ops = std::exchange(graph.ops, {});
    graph.ops.reserve(ops.size());
    graph.calls.clear();
    CallTreeBuilder calls(graph);
    std::vector<CallFrame> stack;
    for (Op& op : ops) {
        if (op.call) stack.resize(scopes_[op.call].depth);
        for (CallId id = op.call; id.value > 0; id = scopes_[id].parent)
            stack[scopes_[id].depth - 1] = {scopes_[id].key, scopes_[id].path, scopes_[id].type};
        calls.append(std::move(op), stack);
    }
    for (ModuleCall& call : graph.calls) {
        if (call.parent && call.type.empty()) call.type = guessedType(graph, call);
    }
}

}  // namespace tidemark
