#pragma once

#include <optional>

#include "src/layout/protocol.h"

// The inside of one module. Graphviz chooses the ranks, the order and the columns. Between ranks as close as ours its
// splines overshoot and wobble, so the heights and the curves are made here.
namespace tidemark::layout {

inline constexpr int nodeHeight = 24, labelHeight = 12;

struct Block {
    enum Kind : unsigned char { Closed, Frame, Entry, Exit };

    Kind kind = Closed;
    Point size;
    double axis = 0;  ///< From its left side to where edges meet it. A closed block also takes them to either side.
};

struct Wire {
    int from = 0, to = 0;
    bool heavy = false;  ///< Kept straight before others.
    int labelWidth = 0;
};

struct Route {
    std::vector<Point> points;   ///< A start, then three for each cubic segment.
    std::optional<Point> label;  ///< Its top left corner. A block gets one label, and only where that covers nothing.
};

/// In pixels from the top left corner.
struct Arrangement {
    Point size;
    std::vector<Point> corners;
    std::vector<Route> routes;
};

Request requestFor(const std::vector<Block>& blocks, const std::vector<Wire>& wires);
Arrangement arrange(const std::vector<Block>& blocks, const std::vector<Wire>& wires, const Reply& reply);

}  // namespace tidemark::layout
