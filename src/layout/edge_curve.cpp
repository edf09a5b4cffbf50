#include "src/layout/edge_curve.h"

#include <cmath>

namespace tidemark::layout {
namespace {

constexpr double rankGap = 16, clearance = 6;

/// Where a chain of cubic segments first comes down to `y`.
double crossingAt(const std::vector<Point>& route, double y) {
    constexpr int samples = 64;
    for (std::size_t i = 0; i + 3 < route.size(); i += 3) {
        for (int sample = 0; route[i + 3].y >= y && sample <= samples; ++sample) {
            const double t = 1.0 * sample / samples, s = 1 - t;
            const auto along = [&](double Point::*axis) {
                return s * s * s * (route[i].*axis) + 3 * s * s * t * (route[i + 1].*axis) +
                       3 * s * t * t * (route[i + 2].*axis) + t * t * t * (route[i + 3].*axis);
            };
            if (along(&Point::y) >= y) return along(&Point::x);
        }
    }
    return route.back().x;
}

/// The points to pass between two heights.
std::vector<Point> stopsAlong(const std::vector<Point>& route, double top, double bottom,
                              const std::vector<Obstacle>& obstacles) {
    const int count = std::clamp(static_cast<int>((bottom - top) / 40) + 1, 1, 64);
    std::vector<Point> stops;
    for (int i = 0; i <= count; ++i) {
        // Read a little away from the ends, where the route has finished its turn.
        const double y = top + (bottom - top) * i / count;
        stops.push_back({crossingAt(route, std::min(std::max(y, top + 14), bottom - 10)), y});
    }
    std::vector<Point> byX = stops;
    std::ranges::sort(byX, {}, &Point::x);
    for (const double x : {byX[byX.size() / 2].x, byX.back().x, byX.front().x}) {
        const auto blocks = [&](const Obstacle& box) {
            return std::abs(box.centre.x - x) < box.size.x / 2 + clearance &&
                   std::abs(box.centre.y - (top + bottom) / 2) < (box.size.y + bottom - top) / 2;
        };
        if (std::ranges::none_of(obstacles, blocks)) return {{x, top}, {x, bottom}};
    }
    return stops;
}

}  // namespace

std::vector<Point> edgeCurve(const std::vector<Point>& route, const Mouth& from, const Mouth& to,
                             const std::vector<Obstacle>& obstacles) {
    std::vector<Point> stops;
    if (to.middle.y - from.middle.y > 3 * rankGap && !route.empty())
        stops = stopsAlong(route, from.middle.y + rankGap + 4, to.middle.y - rankGap - 4, obstacles);
    const Point end = to.towards(stops.empty() ? from.towards((from.middle.x + to.middle.x) / 2).x : stops.back().x);
    stops.insert(stops.begin(), from.towards(stops.empty() ? end.x : stops.front().x));
    stops.push_back(end);

    // The slope at a stop is the gentler of its two sides', so the curve never swings wide of its stops.
    const auto slopeAt = [&](std::size_t i) {
        if (i == 0 || i + 1 == stops.size()) return 0.0;
        const double above = (stops[i].x - stops[i - 1].x) / (stops[i].y - stops[i - 1].y);
        const double below = (stops[i + 1].x - stops[i].x) / (stops[i + 1].y - stops[i].y);
        return above * below <= 0 ? 0 : (std::abs(above) < std::abs(below) ? above : below);
    };
    std::vector<Point> points{stops.front()};
    for (std::size_t i = 1; i < stops.size(); ++i) {
        const Point a = stops[i - 1], b = stops[i];
        const double reach = (b.y - a.y) * (i == 1 || i + 1 == stops.size() ? 0.8 : 1.0 / 3);
        points.insert(points.end(),
                      {{a.x + slopeAt(i - 1) * reach, a.y + reach}, {b.x - slopeAt(i) * reach, b.y - reach}, b});
    }
    return points;
}

}  // namespace tidemark::layout
