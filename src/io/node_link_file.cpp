#include "src/io/node_link_file.h"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <map>
#include <queue>

#include "src/io/json.h"

namespace tidemark {
namespace {

using NodeName = NodeLinkGraph::NodeName;

constexpr Bytes largestNodeLink = Bytes{64} << 20;

class NodeLinkReader {
public:
    NodeLinkGraph read(const Json& file) {
        const auto* nodes = field(file, "nodes", "nodes");
        const auto* links = field(file, "links", "edges");
        if (!nodes || !links || !nodes->is_array() || !links->is_array()) {
            refuse("not a node-link graph: it needs the lists \"nodes\" and \"links\"");
        }
        if (nodes->empty()) refuse("the graph has no nodes");
        if (file.contains("directed") && file["directed"] == false) refuse("the graph is not directed");
        for (const auto& node : *nodes) readNode(node);
        for (const auto& link : *links) readLink(link);
        rank(file);
        return sorted();
    }

private:
    static constexpr std::size_t mostInputs = 10'000;

    struct Node {
        NodeName name;
        double cost = 0;
        Bytes bytes = 0;
        std::int64_t rank = 0;  ///< Of the nodes that are ready, the lowest runs first.
        std::vector<int> sources, targets;
        int position = -1;
    };

    static const Json* field(const Json& object, const char* key, const char* otherKey) {
        return object.contains(key) ? &object[key] : object.contains(otherKey) ? &object[otherKey] : nullptr;
    }

    static std::string show(const NodeName& name) {
        return std::visit([](const auto& value) { return Json(value).dump(); }, name);
    }

    static NodeName nameOf(const Json* id, std::string_view what) {
        if (id && id->is_string()) return id->get<std::string>();
        const auto isWhole = [](double number) { return std::abs(number) < 0x1p63 && number == std::floor(number); };
        if (id && id->is_number() && isWhole(id->get<double>())) return id->get<std::int64_t>();
        refuse("{} is missing, or is neither a whole number nor text", what);
    }

    static double amountOf(const Json& node, const NodeName& name, const char* key, const char* otherKey) {
        const auto* value = field(node, key, otherKey);
        if (!value || !value->is_number()) refuse("node {} needs a number for {} or {}", show(name), key, otherKey);
        const auto amount = value->get<double>();
        if (amount < 0) refuse("node {} has a negative {}", show(name), node.contains(key) ? key : otherKey);
        return amount;
    }

    int indexOf(const Json* id, std::string_view what) const {
        const NodeName name = nameOf(id, what);
        const auto found = indices_.find(name);
        if (found == indices_.end()) refuse("{} is {}, which is not a node", what, show(name));
        return found->second;
    }

    void readNode(const Json& node) {
        const int index = static_cast<int>(nodes_.size());
        const NodeName name = nameOf(field(node, "id", "name"), fmt::format("the id of nodes[{}]", index));
        if (!indices_.emplace(name, index).second) refuse("two nodes have the id {}", show(name));
        const double cost = amountOf(node, name, "cost_cpu", "duration");
        const double bytes = std::ceil(amountOf(node, name, "cost_ram", "out_cost"));
        totalBytes_ += bytes;
        if (totalBytes_ > 0x1p53) refuse("the sizes up to node {} add up to more than 8 PiB", show(name));
        if (cost > 1e100) refuse("node {} costs more than 1e100", show(name));
        nodes_.push_back({name, cost, static_cast<Bytes>(bytes), index});
    }

    void readLink(const Json& link) {
        const int source = indexOf(field(link, "source", "0"), "a link's source");
        const int target = indexOf(field(link, "target", "1"), "a link's target");
        nodes_[source].targets.push_back(target);
        nodes_[target].sources.push_back(source);
        if (nodes_[target].sources.size() > mostInputs) {
            refuse("node {} has more than {} inputs", show(nodes_[target].name), mostInputs);
        }
    }

    /// By `graph.order`, else by id if all are numbers, else as listed.
    void rank(const Json& file) {
        const auto* order = file.contains("graph") ? field(file["graph"], "order", "order") : nullptr;
        if (order && order->is_array()) {
            std::int64_t next = -std::ssize(*order);
            for (const auto& id : *order) nodes_[indexOf(&id, "an entry of graph.order")].rank = next++;
        } else if (std::ranges::all_of(nodes_, [](const Node& node) { return node.name.index() == 0; })) {
            for (Node& node : nodes_) node.rank = std::get<std::int64_t>(node.name);
        }
    }

    NodeLinkGraph sorted() {
        NodeLinkGraph graph;
        std::vector<std::size_t> missing;
        using Ranked = std::pair<std::int64_t, int>;
        std::priority_queue<Ranked, std::vector<Ranked>, std::greater<>> ready;
        for (const Node& node : nodes_) {
            if (node.sources.empty()) ready.emplace(node.rank, missing.size());
            missing.push_back(node.sources.size());
        }
        while (!ready.empty()) {
            Node& node = nodes_[ready.top().second];
            ready.pop();
            graph.names.push_back(node.name);
            graph.problem.nodes.push_back({node.cost});
            for (const int source : node.sources) graph.problem.read(nodes_[source].position);
            node.position = graph.problem.allocate(node.bytes);
            for (const int target : node.targets) {
                if (--missing[target] == 0) ready.emplace(nodes_[target].rank, target);
            }
        }
        if (graph.names.size() < nodes_.size()) refuse("the links form a cycle through node {}", show(nodeOnCycle()));
        return graph;
    }

    /// Every node that never became ready waits for another such node, so walking back ends up on a cycle.
    const NodeName& nodeOnCycle() const {
        const auto isStuck = [&](int index) { return nodes_[index].position < 0; };
        int index = 0;
        while (!isStuck(index)) ++index;
        for (std::vector<bool> seen(nodes_.size()); !seen[index];) {
            seen[index] = true;
            index = *std::ranges::find_if(nodes_[index].sources, isStuck);
        }
        return nodes_[index].name;
    }

    std::vector<Node> nodes_;
    std::map<NodeName, int> indices_;
    double totalBytes_ = 0;
};

}  // namespace

NodeLinkGraph readNodeLink(const std::filesystem::path& file) {
    return namingFile(file, [&] {
        return readingJson([&] { return NodeLinkReader().read(parseJson(readFile(file, largestNodeLink))); });
    });
}

bool isNodeLink(const std::filesystem::path& file) {
    if (std::error_code unreadable; !std::filesystem::is_regular_file(file, unreadable)) return false;
    // Other graphs are JSON too, and may be large: read only as far as the first key that tells them apart.
    struct Verdict : std::exception {
        explicit Verdict(bool found) : nodeLink(found) {}
        bool nodeLink;
    };
    const auto watchKeys = [](int depth, Json::parse_event_t event, const Json& key) {
        if (depth > deepestJson) throw Verdict(false);
        if (depth != 1 || event != Json::parse_event_t::key) return depth == 0;
        if (key == "nodes" || key == "links" || key == "layers") throw Verdict(key != "layers");
        return false;
    };
    try {
        std::ignore = Json::parse(std::ifstream(file, std::ios::binary), watchKeys, false);
    } catch (const Verdict& verdict) {
        return verdict.nodeLink;
    }
    return false;
}

}  // namespace tidemark
