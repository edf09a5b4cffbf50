#include "src/layout/columns.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <tuple>

namespace tidemark::layout {
namespace {

/// A height at which no box and no heading lies.
struct Seam {
    double y = 0;
    int cuts = 0;  ///< The frames and the edges there.
};

std::vector<Seam> seamsOf(const Drawing& drawing) {
    // A reader cannot follow more edges than this into the next column, so a U-Net stays whole.
    constexpr int mostEdges = 3;
    enum Thing : std::uint8_t { Solid, Frame, Edge };
    std::vector<std::tuple<double, Thing, int>> changes;
    const auto add = [&](Thing thing, double top, double bottom) {
        changes.emplace_back(top, thing, 1);
        changes.emplace_back(bottom, thing, -1);
    };
    for (const Drawing::Box& box : drawing.boxes) {
        add(Solid, box.corner.y, box.corner.y + (box.open ? headingHeight + nodeHeight : box.size.y));
        if (box.open) add(Frame, box.corner.y, box.corner.y + box.size.y);
    }
    for (const Drawing::Curve& curve : drawing.curves)
        add(Edge, curve.route.points.front().y, curve.route.points.back().y);
    std::ranges::sort(changes);
    std::vector<Seam> seams;
    std::array<int, 3> present{};
    for (std::size_t i = 0; i + 1 < changes.size(); ++i) {
        const auto [y, thing, more] = changes[i];
        present[thing] += more;
        if (present[Solid] == 0 && present[Edge] <= mostEdges && std::get<0>(changes[i + 1]) > y + 1)
            seams.push_back({y + 0.5, present[Frame] + present[Edge]});
    }
    return seams;
}

std::vector<double> breaksInto(int count, const std::vector<Seam>& seams, double height) {
    // A column may be this much longer or shorter, to cut one frame or edge fewer.
    constexpr double cutPrice = 0.25;
    std::vector<double> breaks{0};
    for (int left = count; left > 1; --left) {
        const double length = (height - breaks.back()) / left, ideal = breaks.back() + length;
        const auto first = std::ranges::lower_bound(seams, ideal - length / 2, {}, &Seam::y);
        const auto last = std::ranges::lower_bound(seams, ideal + length / 2, {}, &Seam::y);
        const auto costOf = [&](const Seam& seam) { return std::abs(seam.y - ideal) / length + cutPrice * seam.cuts; };
        if (first != last) breaks.push_back(std::ranges::min_element(first, last, {}, costOf)->y);
    }
    breaks.push_back(height);
    return breaks;
}

}  // namespace

Columns::Columns(const Drawing& drawing, Point room, double readable)
    : breaks_{0, drawing.size.y}, width_(drawing.size.x) {
    // Less than this is not worth the reader's jump to another column.
    constexpr double leastGain = 1.15;
    const auto scaleOf = [&](const Columns& each) { return std::min(room.x / each.size().x, room.y / each.size().y); };
    if (drawing.boxes.empty() || room.x <= 0 || room.y <= 0 || scaleOf(*this) >= readable) return;
    const std::vector<Seam> seams = seamsOf(drawing);
    const double enough = leastGain * scaleOf(*this);
    const double balanced = std::sqrt(room.x / room.y * drawing.size.y / (width_ + gutter));
    Columns tried = *this;
    for (int count = 2; count < balanced + 2 && scaleOf(*this) < readable; ++count) {
        tried.breaks_ = breaksInto(count, seams, drawing.size.y);
        if (scaleOf(tried) > std::max(enough, scaleOf(*this))) *this = tried;
    }
}

Point Columns::size() const {
    double tallest = 0;
    for (int column = 0; column < count(); ++column) tallest = std::max(tallest, bottomOf(column) - topOf(column));
    return {count() * (width_ + gutter) - gutter, tallest + (count() > 1 ? 2 * margin : 0)};
}

Point Columns::shiftOf(int column) const {
    return {column * (width_ + gutter), (count() > 1 ? margin : 0) - topOf(column)};
}

int Columns::holding(double y) const {
    return static_cast<int>(std::upper_bound(breaks_.begin() + 1, breaks_.end() - 1, y) - breaks_.begin()) - 1;
}

int Columns::under(double x) const {
    return static_cast<int>(std::clamp(std::floor((x + gutter / 2) / (width_ + gutter)), 0.0, count() - 1.0));
}

}  // namespace tidemark::layout
