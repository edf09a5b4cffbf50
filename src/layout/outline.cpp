#include "src/layout/outline.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "analysis/graph/short_names.h"
#include "analysis/support/wording.h"
#include "src/layout/op_roles.h"

namespace tidemark {
namespace {

using Kind = Outline::Kind;
using Nodes = std::vector<NodeId>;

constexpr std::size_t fewestRepeats = 4;
constexpr std::size_t fewestBundled = 3;
constexpr std::size_t mostChildren = 120;  // Graphviz slows sharply above this.

class OutlineBuilder {
public:
    OutlineBuilder(const Step& step, const Costs& costs)
        : step_(step), graph_(*step.graph), costs_(costs), leaves_(graph_.ops.size()), roles_(opRoles(step, costs)) {}

    Outline build() {
        Nodes inputs;
        for (TensorId input : graph_.inputs) inputs.push_back(terminal(graph_.tensors[input].name, input));
        Nodes children = chunked(inputs);
        Nodes members = chunked(folded(membersOf(Graph::root)));
        // A wrapper around the whole model, such as one that adds the loss, is not worth a box.
        while (members.size() == 1 && at(members[0]).kind == Kind::Module && !at(members[0]).children.empty())
            members = Nodes(at(members[0]).children);
        std::ranges::copy(members, std::back_inserter(children));
        // A loss is plainly the end, and needs no box to say so.
        const auto shaped =
            std::ranges::find_if(graph_.outputs, [&](TensorId id) { return !step_.shapes[id].empty(); });
        const NodeId output = shaped == graph_.outputs.end() ? NodeId{} : terminal("output", *shaped);
        if (output) children.push_back(output);
        outline_.root = outline_.nodes.add({.label = graph_.name,
                                            .detail = std::string(graph_.calls[Graph::root].className()),
                                            .part = {{0, graph_.ops.count()}, Graph::root},
                                            .cost = costs_.calls[Graph::root],
                                            .children = children});
        adopt(outline_.root);
        outline_.leaves = std::move(leaves_);
        linkOutline(outline_, graph_, costs_, inputs, output);
        return std::move(outline_);
    }

private:
    Outline::Node& at(NodeId id) { return outline_.nodes[id]; }

    NodeId terminal(const std::string& label, TensorId tensor) {
        return outline_.nodes.add({Kind::Terminal, label, formatShape(step_.shapes[tensor])});
    }

    NodeId operatorNode(OpId id) {
        const Op& op = graph_.ops[id];
        const bool converts = isConversion(op) && !op.inputs.empty() && !op.outputs.empty() &&
                              step_.dtypes[op.inputs[0]] != step_.dtypes[op.outputs[0]];
        return outline_.nodes.add({Kind::Operator,
                                   op.type,
                                   converts ? std::string(nameOf(step_.dtypes[op.outputs[0]])) : "",
                                   {{id.value, id.value + 1}},
                                   costs_.ops[id]});
    }

    Nodes membersOf(CallId id) {
        const ModuleCall& call = graph_.calls[id];
        Nodes members;
        OpId next{call.ops.begin};
        const auto addOpsUntil = [&](int end) {
            for (; next.value < end; ++next.value) {
                if (roles_[next] != OpRole::Hidden) members.push_back(leaves_[next] = operatorNode(next));
            }
        };
        for (CallId child : call.children) {
            addOpsUntil(graph_.calls[child].ops.begin);
            if (const NodeId node = moduleNode(child)) members.push_back(node);
            next.value = std::max(next.value, graph_.calls[child].ops.end);
        }
        addOpsUntil(call.ops.end);
        return members;
    }

    NodeId moduleNode(CallId id) {
        const Nodes members = membersOf(id);
        if (members.empty()) return {};
        const ModuleCall& call = graph_.calls[id];
        const std::string prefix = graph_.calls[call.parent].path + '.';
        const std::string own = call.path.starts_with(prefix) ? call.path.substr(prefix.size()) : call.path;
        Outline::Node node{.label = std::min(own, names_.shorten(call.path),
                                             [](const auto& a, const auto& b) { return a.size() < b.size(); }),
                           .detail = std::string(call.className()),
                           .part = {call.ops, id},
                           .cost = costs_.calls[id]};
        // A module of one operator takes that operator's place.
        if (members.size() == 1 && at(members[0]).kind == Kind::Operator) {
            at(members[0]) = std::move(node);
            return members[0];
        }
        node.children = folded(members);
        if (node.children.size() == 1 && members.size() > 1) {
            if (const Outline::Node& only = at(node.children[0]); only.kind == Kind::Repeat) {
                node.kind = only.kind;
                node.detail = only.detail;
            }
            node.children = members;
        }
        node.children = chunked(node.children);
        return outline_.nodes.add(std::move(node));
    }

    NodeId group(Kind kind, std::string label, std::string detail, std::span<const NodeId> members) {
        Outline::Node node{kind, std::move(label), std::move(detail)};
        node.part.ops = {at(members.front()).part.ops.begin, at(members.back()).part.ops.end};
        for (NodeId member : members) {
            const Cost& cost = at(member).cost;
            node.cost.forwardSeconds += cost.forwardSeconds;
            node.cost.backwardSeconds += cost.backwardSeconds;
            node.cost.matrixFlops += cost.matrixFlops;
            node.cost.savedBytes += cost.savedBytes;
            node.cost.parameterBytes += cost.parameterBytes;
        }
        node.children = chunked({members.begin(), members.end()});
        return outline_.nodes.add(std::move(node));
    }

    bool isPreparation(NodeId id) {
        return at(id).kind == Kind::Operator && roles_[OpId{at(id).part.ops.begin}] == OpRole::Preparation;
    }

    bool areTwins(NodeId a, NodeId b) {
        return !at(a).children.empty() && at(a).detail == at(b).detail &&
               at(a).part.ops.size() == at(b).part.ops.size() && at(a).cost.parameterBytes == at(b).cost.parameterBytes;
    }

    Nodes folded(const Nodes& members) {
        Nodes result;
        for (auto first = members.begin(); first != members.end();) {
            const bool bundle = isPreparation(*first);
            const auto end = std::find_if_not(first + 1, members.end(), [&](NodeId other) {
                return bundle ? isPreparation(other) : areTwins(*first, other);
            });
            const std::span run(first, end);
            if (bundle && run.size() >= fewestBundled)
                result.push_back(group(Kind::Bundle, at(*first).label + " … " + at(run.back()).label,
                                       fmt::format("{} operators", run.size()), run));
            else if (run.size() >= fewestRepeats)
                result.push_back(group(Kind::Repeat, spanLabel(at(*first).label, at(run.back()).label),
                                       fmt::format("{} × {}", run.size(), at(*first).detail), run));
            else
                result.insert(result.end(), first, end);
            first = end;
        }
        return result;
    }

    Nodes chunked(Nodes members) {
        while (members.size() > mostChildren) {
            Nodes chunks;
            for (std::size_t first = 0; first < members.size(); first += mostChildren / 2) {
                const auto run = std::span(members).subspan(first, std::min(mostChildren / 2, members.size() - first));
                chunks.push_back(group(Kind::Bundle, spanLabel(at(run.front()).label, at(run.back()).label),
                                       fmt::format("{} parts", run.size()), run));
            }
            members = std::move(chunks);
        }
        return members;
    }

    void adopt(NodeId parent) {
        int row = 0;
        for (NodeId child : at(parent).children) {
            at(child).parent = parent;
            at(child).depth = at(parent).depth + 1;
            at(child).row = row++;
            adopt(child);
        }
    }

    const Step& step_;
    const Graph& graph_;
    const Costs& costs_;
    Table<OpId, NodeId> leaves_;
    Table<OpId, OpRole> roles_;
    ShortNames names_{graph_};
    Outline outline_;
};

}  // namespace

Outline outlineOf(const Step& step, const Costs& costs) {
    return OutlineBuilder(step, costs).build();
}

std::string spanLabel(const std::string& first, const std::string& last) {
    return first == last ? first : numberedSpan(first, last).value_or(first + " … " + last);
}

NodeId Outline::find(const Part& part) const {
    if (!part) return {};
    NodeId found = root;
    while (!(part.call && nodes[found].part.call == part.call)) {
        const auto& children = nodes[found].children;
        const auto inner =
            std::ranges::find_if(children, [&](NodeId child) { return nodes[child].part.ops.contains(part.ops); });
        if (inner == children.end()) break;
        found = *inner;
    }
    return found;
}

std::vector<NodeId> Outline::overview() const {
    constexpr std::size_t screenful = 22, bare = 5;
    Nodes opened;
    Nodes shown = nodes[root].children;
    while (!shown.empty()) {
        const auto largest = std::ranges::max_element(shown, {}, [&](NodeId id) { return nodes[id].part.ops.size(); });
        const Node& node = nodes[*largest];
        const bool dominant = node.part.ops.size() * 2 > nodes[root].part.ops.size();
        const bool fits = shown.size() + node.children.size() <= screenful;
        if (node.children.empty() || !(shown.size() < bare || (dominant && fits && node.kind == Kind::Module))) break;
        opened.push_back(*largest);
        shown.erase(largest);
        shown.insert(shown.end(), node.children.begin(), node.children.end());
    }
    return opened;
}

}  // namespace tidemark
