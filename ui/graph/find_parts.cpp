#include "ui/graph/find_parts.h"

#include <QDeadlineTimer>
#include <QRegularExpression>
#include <algorithm>

#include "analysis/support/error.h"

namespace tidemark {
namespace {

using TextMatcher = std::function<bool(const std::string&)>;

bool matchesOp(const Op& op, const TextMatcher& matches) {
    return matches(op.type) || matches(op.name);
}

bool matchesNode(const Graph& graph, const Outline::Node& node, const TextMatcher& matches) {
    if (node.kind == Outline::Kind::Operator) return matchesOp(graph.ops[OpId{node.part.ops.begin}], matches);
    if (!node.part.call) return false;
    // "mlp" means each mlp, and not all that is in one.
    const ModuleCall& call = graph.calls[node.part.call];
    if (matches(node.label) || matches(std::string(call.className())) ||
        (matches(call.path) && !matches(graph.calls[call.parent].path)))
        return true;
    // A module of one operator stands in for it.
    for (OpId op{call.ops.begin}; node.children.empty() && op.value < call.ops.end; ++op.value)
        if (matchesOp(graph.ops[op], matches)) return true;
    return false;
}

std::vector<Part> partsMatching(const Model& model, const TextMatcher& matches) {
    const Graph& graph = *model.step.graph;
    std::vector<Part> parts;
    const auto& top = model.outline.nodes[model.outline.root].children;
    for (std::vector<NodeId> todo(top.rbegin(), top.rend()); !todo.empty();) {
        const Outline::Node& node = model.outline.nodes[todo.back()];
        todo.pop_back();
        todo.insert(todo.end(), node.children.rbegin(), node.children.rend());
        if (matchesNode(graph, node, matches)) parts.push_back(node.part);
    }
    if (!parts.empty()) return parts;
    for (const OpId op : graph.ops.ids())
        if (matchesOp(graph.ops[op], matches)) parts.push_back({{op.value, op.value + 1}});
    return parts;
}

std::vector<Part> partsMatchingPattern(const Model& model, const QString& query, const std::stop_token& stop) {
    if (const QRegularExpression plain(query); !plain.isValid())
        refuse("Not a regular expression: {}", plain.errorString().toStdString());
    // The limit ends runaway backtracking within one name, and the deadline over all of them.
    const QRegularExpression pattern("(*LIMIT_MATCH=200000)" + query, QRegularExpression::CaseInsensitiveOption);
    const QDeadlineTimer deadline(std::chrono::seconds(3));
    return partsMatching(model, [&](const std::string& text) {
        throwIfStopped(stop);
        const QRegularExpressionMatch match = pattern.match(QString::fromStdString(text));
        if (!match.isValid() || deadline.hasExpired()) refuse("This expression is too slow to search with");
        return match.hasMatch();
    });
}

}  // namespace

Findings findParts(const Model& model, const QString& query, const std::stop_token& stop) {
    Findings found;
    found.parts = partsMatching(model, [&](const std::string& text) {
        throwIfStopped(stop);
        return QString::fromStdString(text).contains(query, Qt::CaseInsensitive);
    });
    try {
        if (found.parts.empty()) found.parts = partsMatchingPattern(model, query, stop);
    } catch (const InputError& error) {
        found.problem = error.what();
    }
    found.within.resize(model.outline.nodes.size());
    found.hit.resize(model.outline.nodes.size());
    for (const Part& part : found.parts) {
        NodeId node = model.outline.find(part);
        if (node) found.hit[node] = true;
        for (; node; node = model.outline.nodes[node].parent) ++found.within[node];
    }
    return found;
}

}  // namespace tidemark
