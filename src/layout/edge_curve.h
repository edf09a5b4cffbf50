#pragma once

#include <algorithm>

#include "src/layout/protocol.h"

namespace tidemark::layout {

/// Where an edge may meet a box: within `slack` of a point on its upper or lower side.
struct Mouth {
    Point middle;
    double slack = 0;

    Point towards(double x) const { return {std::clamp(x, middle.x - slack, middle.x + slack), middle.y}; }
};

struct Obstacle {
    Point centre, size;
};

/// Between ranks as close as ours, dot's splines overshoot and wobble. This keeps the side on which dot's route
/// passes each box, as one straight run where there is room, and joins the two ends to it with S-curves.
std::vector<Point> edgeCurve(const std::vector<Point>& route, const Mouth& from, const Mouth& to,
                             const std::vector<Obstacle>& obstacles);

}  // namespace tidemark::layout
