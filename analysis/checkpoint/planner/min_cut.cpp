#include "analysis/checkpoint/planner/min_cut.h"

#include <algorithm>

namespace tidemark {

void MinCut::addEdge(int from, int to, double capacity) {
    arcs_.push_back({to, firstArc_[from], capacity});
    firstArc_[from] = static_cast<int>(arcs_.size()) - 1;
    arcs_.push_back({from, firstArc_[to], 0});
    firstArc_[to] = static_cast<int>(arcs_.size()) - 1;
}

bool MinCut::layer() {
    level_.assign(firstArc_.size(), -1);
    level_[source] = 0;
    std::vector<int>& queue = scratch_ = {source};
    for (std::size_t head = 0; head < queue.size(); ++head) {
        const int node = queue[head];
        for (int arc = firstArc_[node]; arc >= 0 && node != sink; arc = arcs_[arc].next) {
            if (arcs_[arc].room <= 0 || level_[arcs_[arc].to] >= 0) continue;
            level_[arcs_[arc].to] = level_[node] + 1;
            queue.push_back(arcs_[arc].to);
        }
    }
    return level_[sink] >= 0;
}

/// Takes the sink from any level, not only the nearest: nearly every node has an edge to it, so this saves phases.
void MinCut::saturate() {
    std::vector<int> current = firstArc_;
    std::vector<int>& path = scratch_ = {};
    for (int node = source;;) {
        if (node == sink) {
            const auto narrowest = std::ranges::min_element(path, {}, [&](int arc) { return arcs_[arc].room; });
            const double flow = arcs_[*narrowest].room;
            for (const int arc : path) {
                arcs_[arc].room -= flow;
                arcs_[arc ^ 1].room += flow;
            }
            node = arcs_[*narrowest ^ 1].to;
            path.erase(narrowest, path.end());
        }
        int& arc = current[node];
        const auto leadsOn = [&] {
            return arcs_[arc].room > 0 && (arcs_[arc].to == sink || level_[arcs_[arc].to] == level_[node] + 1);
        };
        while (arc >= 0 && !leadsOn()) arc = arcs_[arc].next;
        if (arc >= 0) {
            path.push_back(arc);
            node = arcs_[arc].to;
        } else if (path.empty()) {
            return;
        } else {
            level_[node] = -1;
            node = arcs_[path.back() ^ 1].to;
            path.pop_back();
        }
    }
}

void MinCut::solve() {
    while (layer()) saturate();
}

}  // namespace tidemark
