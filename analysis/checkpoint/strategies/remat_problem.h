#pragma once

#include <span>
#include <vector>

#include "analysis/support/units.h"

namespace tidemark {

/// A computation to be run in little memory by running parts of it again. An order lists nodes, repeats allowed. Each
/// run uses the latest copy of a buffer, and a copy lives from the run that allocates it to the last one that uses it.
struct RematProblem {
    static constexpr int fresh = -1;

    /// A node's one use of a buffer. Versions count the changes made in place since it was allocated.
    struct Access {
        int buffer = 0;
        int needs = fresh;  ///< The version that it reads; `fresh` if it allocates the buffer.
        int leaves = 0;

        bool reads() const { return needs != fresh; }
        bool writes() const { return needs != leaves; }
    };
    struct Node {
        double cost = 0;
        bool repeatable = true;
        std::vector<Access> accesses;
    };
    struct Buffer {
        Bytes bytes = 0;
        std::vector<int> makers;  ///< The node that leaves each version.
    };

    std::vector<Node> nodes;  ///< In an order that can run.
    std::vector<Buffer> buffers;
    Bytes resident = 0;       ///< Held throughout.
    bool reorderable = true;  ///< If false, the nodes' first runs keep their order.

    // These describe the node that was added last. Using a buffer twice is using it once.
    int allocate(Bytes bytes);
    void read(int buffer);
    void change(int buffer);

    /// Every node once.
    std::vector<int> plainOrder() const;
};

struct RematSchedule {
    std::vector<int> order;
    Bytes peak = 0;
    double cost = 0;

    /// Fitting the budget comes first, then cost; among those that do not fit, the lower peak.
    bool betterThan(const RematSchedule& other, Bytes budget) const;
};

/// Whether every node runs, only repeatable ones run again, and every run finds the versions that it needs.
bool canRun(const RematProblem& problem, std::span<const int> order);

/// For an order that can run.
RematSchedule measureOrder(const RematProblem& problem, std::vector<int> order);

inline RematSchedule plainSchedule(const RematProblem& problem) {
    return measureOrder(problem, problem.plainOrder());
}

/// The order without the repeats whose results nothing reads.
std::vector<int> withoutIdleRepeats(const RematProblem& problem, std::span<const int> order);

}  // namespace tidemark
