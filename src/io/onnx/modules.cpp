#include "src/io/onnx/modules.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/graph/repeats.h"

namespace tidemark::onnx {
namespace {

std::string joinedPath(std::string_view outer, std::string_view inner) {
    return outer.empty() ? std::string(inner) : fmt::format("{}.{}", outer, inner);
}

}  // namespace

Views quotedItems(std::string_view list) {
    Views items;
    for (std::size_t open = list.find_first_of("'\""); open != std::string_view::npos;) {
        std::size_t close = open + 1;
        while (close < list.size() && list[close] != list[open]) close += list[close] == '\\' ? 2 : 1;
        items.push_back(list.substr(open + 1, close - open - 1));
        open = list.find_first_of("'\"", close + 1);
    }
    return items;
}

/// PyTorch's default exporter lists the paths and classes around each node, ending with the node itself.
CallId Modules::scopeFromMetadata(const Metadata& metadata) {
    const Views paths = quotedItems(metadata["pkg.torch.onnx.name_scopes"]);
    const Views classes = quotedItems(metadata["pkg.torch.onnx.class_hierarchy"]);
    if (paths.size() < 2 || paths.size() != classes.size() || paths.front().starts_with("_empty_nn_module_stack"))
        return {};
    CallId scope = Graph::root;
    for (std::size_t i = 0; i + 1 < paths.size(); ++i) {
        if (paths[i].empty()) rootType_ = classes[i];
        if (!paths[i].empty()) scope = scopes_.within(scope, paths[i], paths[i], classes[i]);
    }
    return scope;
}

/// The older exporter calls a module's second call "relu_1", which could also be a module's own name, like "ln_1".
std::string_view Modules::withoutCallNumber(CallId parent, const std::string& path, std::string_view fragment) {
    const std::size_t mark = fragment.find_last_not_of("0123456789");
    if (mark >= fragment.size() - 1 || fragment[mark] != '_' || !scopes_.find(parent, fragment.substr(0, mark)))
        return path;
    if (!weightNames_) {
        weightNames_.emplace();
        for (const Tensor& tensor : graph_.tensors) {
            if (tensor.role == TensorRole::Constant) weightNames_->insert(tensor.name);
        }
    }
    const auto weight = weightNames_->lower_bound(path + '.');
    if (weight != weightNames_->end() && weight->starts_with(path + '.')) return path;
    return std::string_view(path).substr(0, path.size() - (fragment.size() - mark));
}

/// Names such as "/layer1/layer1.0/conv3/Conv". A numbered child repeats the name of its container.
CallId Modules::scopeFromName(std::string_view name) {
    const bool byPyTorch = name.starts_with('/');
    CallId scope = byPyTorch ? Graph::root : CallId();
    std::string_view previous;
    for (std::size_t end = name.find('/'); end != std::string_view::npos; end = name.find('/')) {
        const std::string_view fragment = name.substr(0, end);
        name.remove_prefix(end + 1);
        if (fragment.empty()) continue;
        const CallId parent = scope ? scope : Graph::root;
        if (!(scope = scopes_.find(parent, fragment))) {
            const bool repeats = byPyTorch && !previous.empty() && fragment.starts_with(previous) &&
                                 fragment.substr(previous.size()).starts_with('.');
            const std::string path =
                joinedPath(scopes_[parent].path, fragment.substr(repeats ? previous.size() + 1 : 0));
            const bool mayBeNumbered = byPyTorch && path.size() >= fragment.size();
            scope = scopes_.within(parent, fragment, mayBeNumbered ? withoutCallNumber(parent, path, fragment) : path);
        }
        previous = fragment;
    }
    return scope;
}

CallId Modules::scopeOf(const NodeMessage& node, CallId enclosing) {
    if (enclosing) return enclosing;
    const CallId stated = scopeFromMetadata(node.metadata);
    // A converter that fuses nodes joins their names with ';'.
    return stated ? stated : scopeFromName(node.name.substr(0, std::min<std::size_t>(node.name.find(';'), 2000)));
}

CallId Modules::scopeOfCall(const NodeMessage& call, CallId enclosing) {
    const CallId stated = scopeOf(call, enclosing);
    if (call.domain.starts_with("pkg.onnxscript") || (stated.value > 0 && !enclosing)) return stated;
    const CallId parent = stated ? stated : Graph::root;
    const std::string stem = joinedPath(scopes_[parent].path, call.type.substr(0, 100));
    const std::string path = fmt::format("{}.{}", stem, functionCalls_[stem]++);
    return scopes_.within(parent, path, path, call.type);
}

/// A node that an optimiser rewrote has no names left, but its weight may: "layer1.0.conv1.weight".
CallId Modules::scopeOfWeight(const Op& op, const std::unordered_map<std::string, CallId>& byPath) {
    for (const TensorId input : op.inputs) {
        const Tensor& tensor = graph_.tensors[input];
        if (tensor.role != TensorRole::Parameter || !tensor.path.ends_with(".weight") || tensor.path.size() > 2000)
            continue;
        const std::string path = tensor.path.substr(0, tensor.path.rfind('.'));
        if (const auto known = byPath.find(path); known != byPath.end()) return known->second;
        CallId scope = Graph::root;
        for (std::size_t dot = path.find('.'); dot != std::string::npos; dot = path.find('.', dot + 1)) {
            if (const auto known = byPath.find(path.substr(0, dot)); known != byPath.end()) scope = known->second;
        }
        return scopes_.within(scope, path, path);
    }
    return {};
}

void Modules::buildCalls(Graph& graph) {
    const auto named = std::ranges::count_if(graph.ops, [](const Op& op) { return op.call.value > 0; });
    if (4 * named < graph.ops.count() || scopes_.count() <= 2) return buildCallsFromRepeats(graph);
    std::unordered_map<std::string, CallId> byPath;
    for (CallId id{1}; id.value < scopes_.count(); ++id.value) byPath.emplace(scopes_[id].path, id);
    for (OpId id{graph.ops.count() - 1}; id; --id.value) {
        Op& op = graph.ops[id];
        if (!op.call) op.call = scopeOfWeight(op, byPath);
        if (op.call || id.value + 1 == graph.ops.count()) continue;
        const Op& next = graph.ops[OpId{id.value + 1}];
        if (std::ranges::count(next.inputs, op.outputs.front()) > 0) op.call = next.call;
    }
    scopes_.buildCalls(graph);
    graph.calls[Graph::root].type = rootType_;
}

}  // namespace tidemark::onnx
