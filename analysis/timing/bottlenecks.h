#pragma once

#include <limits>

#include "analysis/tasks/slack.h"

namespace tidemark {

inline constexpr std::array boundKinds{Bound::Compute, Bound::Memory, Bound::Launch, Bound::Stated};

std::string_view labelOf(Bound bound);

/// Some kernel runs, summed: forward, backward and recomputed alike.
struct Load {
    int kernels = 0;
    double seconds = 0;
    double matrixFlops = 0;
    Bytes bytesMoved = 0;
    double arithmeticSeconds = 0;  ///< What the matrix work would take at the device's rate.
    std::array<double, boundKinds.size()> secondsByBound{};
    double slack = std::numeric_limits<double>::infinity();  ///< The least of any of them.

    void add(const Load& other);
    Bound bound() const;  ///< Of most of its time.
    double flopsPerByte() const { return bytesMoved > 0 ? matrixFlops / static_cast<double>(bytesMoved) : 0; }
};

enum class Grouping : std::uint8_t { Operator, Type, Module };

struct Bottleneck {
    std::string name;
    Load load;
    OpId op;      ///< The operator, or the slowest of its type.
    CallId call;  ///< The module's first call.
};

struct Bottlenecks {
    Table<OpId, Load> ops;
    Table<CallId, Load> calls;  ///< With all below them.
    Load loss, update;          ///< The kernels of no operator.
    Load communication;         ///< All time between kernels: copies into buffers, and waiting for other lanes.
    Load total;

    const char* nameOfWaits() const { return communication.kernels > 0 ? "(communication)" : "(waiting for Python)"; }
};

Bottlenecks bottlenecksOf(const Uses& uses, const Slack& slack);

/// The slowest first. A module's row covers all its calls and what they call.
std::vector<Bottleneck> rankBottlenecks(const Graph& graph, const Bottlenecks& bottlenecks, Grouping grouping);

/// "layers.3.mlp: silu", or the operator's own name outside any module.
std::string labelOf(const Graph& graph, OpId op);

}  // namespace tidemark
