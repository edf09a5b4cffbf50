// Lays out boxes with Graphviz's dot: a request on each line of standard input, a reply on each line of output.
#include <gvc.h>

#include <iostream>
#include <optional>
#include <string>

#include "src/layout/protocol.h"

namespace {

using namespace tidemark::layout;

constexpr double pixelsPerInch = 72;

// Graphviz 2.42 takes its strings without const.
void declare(Agraph_t* graph, int kind, std::string name, std::string value) {
    agattr(graph, kind, name.data(), value.data());
}

void assign(void* object, std::string name, std::string value) {
    agset(object, name.data(), value.data());
}

std::string inches(int pixels) {
    return std::to_string(pixels / pixelsPerInch);
}

Agraph_t* emptyGraph() {
    Agraph_t* graph = agopen(std::string("boxes").data(), Agdirected, nullptr);
    declare(graph, AGRAPH, "ranksep", inches(16));
    declare(graph, AGRAPH, "nodesep", inches(16));
    declare(graph, AGRAPH, "rank", "");
    declare(graph, AGNODE, "shape", "box");
    declare(graph, AGNODE, "fixedsize", "true");
    declare(graph, AGNODE, "label", "");
    declare(graph, AGNODE, "width", "1");
    declare(graph, AGNODE, "height", "1");
    declare(graph, AGEDGE, "dir", "none");
    declare(graph, AGEDGE, "weight", "1");
    declare(graph, AGEDGE, "tailport", "s");
    declare(graph, AGEDGE, "headport", "n");
    return graph;
}

std::optional<Reply> layOut(GVC_t* context, const Request& request) {
    Agraph_t* graph = emptyGraph();
    // Straightening takes this many steps for each box. Modules settle well within it; a tangle would take seconds.
    declare(graph, AGRAPH, "nslimit", std::to_string(2 + 600 / (request.boxes.size() + 1)));
    std::vector<Agnode_t*> nodes;
    for (const Request::Box& box : request.boxes) {
        std::string name = std::to_string(nodes.size());
        Agnode_t* node = nodes.emplace_back(agnode(graph, name.data(), 1));
        assign(node, "width", inches(box.width));
        assign(node, "height", inches(box.height));
        if (box.rank == Request::Free) continue;
        Agraph_t* rank = agsubg(graph, name.data(), 1);
        assign(rank, "rank", box.rank == Request::First ? "source" : "sink");
        agsubnode(rank, node, 1);
    }
    std::vector<Agedge_t*> edges;
    for (const Request::Link& link : request.links) {
        edges.push_back(agedge(graph, nodes.at(link.from), nodes.at(link.to), nullptr, 1));
        assign(edges.back(), "weight", std::to_string(link.weight));
    }
    if (gvLayout(context, graph, "dot") != 0) return std::nullopt;

    const boxf bounds = GD_bb(graph);
    const auto fromTopLeft = [&](pointf point) { return Point{point.x - bounds.LL.x, bounds.UR.y - point.y}; };
    Reply reply{.size = {bounds.UR.x - bounds.LL.x, bounds.UR.y - bounds.LL.y}};
    for (Agnode_t* node : nodes) reply.centres.push_back(fromTopLeft(ND_coord(node)));
    for (Agedge_t* edge : edges) {
        auto& curve = reply.curves.emplace_back();
        if (!ED_spl(edge)) continue;
        const bezier& spline = ED_spl(edge)->list[0];
        for (int i = 0; i < spline.size; ++i) curve.push_back(fromTopLeft(spline.list[i]));
    }
    gvFreeLayout(context, graph);
    agclose(graph);
    return reply;
}

}  // namespace

int main() {
    agseterr(AGMAX);
    GVC_t* context = gvContext();
    for (Request request; std::cin >> request;) {
        const auto reply = layOut(context, request);
        if (!reply) return 1;
        std::cout << *reply << std::flush;
    }
    return 0;
}
