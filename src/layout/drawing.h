#pragma once

#include <functional>
#include <set>

#include "src/layout/dot_process.h"
#include "src/layout/outline.h"

namespace tidemark::layout {

inline constexpr int nodeHeight = 26;

/// An outline with some nodes opened, in pixels. A box comes after the box that holds it.
struct Drawing {
    struct Box {
        NodeId node;
        Point corner, size;
        bool open = false;
    };
    struct Curve {
        Outline::Edge edge;
        std::vector<Point> points;  ///< A start, then three for each cubic segment.
        bool arrives = false;       ///< It ends at a closed box, rather than crossing a border.
    };

    Point size;
    std::vector<Box> boxes;
    std::vector<Curve> curves;
};

/// How wide a node's text needs it to be, closed or open.
using WidthOf = std::function<int(const Outline::Node&, bool open)>;

/// Lays out each open node by itself, innermost first. Throws as DotProcess does.
Drawing draw(const Outline& outline, const std::set<NodeId>& open, const WidthOf& widthOf, DotProcess& dot,
             const std::stop_token& stop = {});

}  // namespace tidemark::layout
