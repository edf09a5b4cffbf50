#pragma once

#include <functional>
#include <set>

#include "src/layout/arrangement.h"
#include "src/layout/dot_process.h"
#include "src/layout/outline.h"

namespace tidemark::layout {

inline constexpr int headingHeight = 20;

/// An outline with some nodes opened, in pixels. Each box is followed by all the boxes that it holds, so that a
/// painter can skip them at once.
struct Drawing {
    struct Box {
        NodeId node;
        Point corner, size;
        bool open = false;
        double axis = 0;  ///< Where edges cross an open box's border.
        int end = 0;      ///< The first box after it that it does not hold.
        Range curves;     ///< Those between its children.
    };
    struct Curve {
        Outline::Edge edge;
        Route route;
        bool arrives = false;  ///< It ends at a closed box, rather than crossing a border.
    };

    Point size;
    std::vector<Box> boxes;
    std::vector<Curve> curves;
    Range topCurves;           ///< Those that no box holds.
    Table<NodeId, int> boxOf;  ///< -1 for a node that is folded away.
};

/// How wide text needs things to be.
struct Ruler {
    /// Of an open node, the part of its heading that must lie before its axis.
    std::function<int(const Outline::Node&, bool open)> node;
    /// Zero for no label.
    std::function<int(TensorId)> label;
};

/// Lays out each open node by itself, innermost first. Throws as DotProcess does.
Drawing draw(const Outline& outline, const std::set<NodeId>& open, const Ruler& ruler, DotProcess& dot,
             const std::stop_token& stop = {});

}  // namespace tidemark::layout
