#pragma once

#include <vector>

namespace tidemark {

/// A minimum cut between node 0 and node 1, by Dinic's algorithm.
class MinCut {
public:
    static constexpr int source = 0;
    static constexpr int sink = 1;

    explicit MinCut(int nodes) : firstArc_(nodes, -1) {}

    /// The capacity may be infinite, as long as some finite cut exists.
    void addEdge(int from, int to, double capacity);
    void solve();
    /// After `solve`: whether the node is on the smallest source side.
    bool withSource(int node) const { return level_[node] >= 0; }

private:
    struct Arc {
        int to;
        int next;
        double room;
    };

    bool layer();
    void saturate();

    std::vector<Arc> arcs_;  ///< In pairs: arc i ^ 1 is the reverse of arc i.
    std::vector<int> firstArc_;
    std::vector<int> level_;
    std::vector<int> scratch_;
};

}  // namespace tidemark
