#include "src/layout/arrangement.h"

#include <cmath>
#include <set>

#include "src/layout/lanes.h"

namespace tidemark::layout {
namespace {

constexpr double plainGap = 18, widestGap = 52, arrowLength = 4, turnRadius = 12, busRadius = 6;

/// Builds a chain of cubic segments.
struct Pen {
    std::vector<Point> points;

    void lineTo(Point b) {
        const Point a = points.back();
        if (a.x == b.x && a.y == b.y) return;
        const Point third{(b.x - a.x) / 3, (b.y - a.y) / 3};
        points.insert(points.end(), {{a.x + third.x, a.y + third.y}, {b.x - third.x, b.y - third.y}, b});
    }
    /// Starts and ends heading down.
    void swerveTo(Point b) {
        const Point a = points.back();
        const double reach = (b.y - a.y) * 0.62;
        points.insert(points.end(), {{a.x, a.y + reach}, {b.x, b.y - reach}, b});
    }
    /// A quarter turn that cuts the corner at `bend`.
    void turnTo(Point bend, Point b) {
        const auto towardsBend = [&](Point p) {
            return Point{p.x + (bend.x - p.x) * 0.55, p.y + (bend.y - p.y) * 0.55};
        };
        points.insert(points.end(), {towardsBend(points.back()), towardsBend(b), b});
    }
    /// Down to `y`, along it to `x`, and down again.
    void stepTo(double x, double y) {
        const Point a = points.back();
        const double dx = std::clamp((x - a.x) / 2, -busRadius, busRadius);
        lineTo({a.x, y - busRadius});
        turnTo({a.x, y}, {a.x + dx, y});
        lineTo({x - dx, y});
        turnTo({x, y}, {x, y + busRadius});
    }
};

class Arranger {
public:
    Arranger(const std::vector<Block>& blocks, const std::vector<Wire>& wires, const Reply& reply)
        : blocks_(blocks), wires_(wires), lanes_(lanesOf(blocks, wires, reply)), rows_(lanes_.rankCount + 1) {}

    Arrangement arrange() {
        surveyGaps();
        stackRows();
        for (int i = 0; i < blocks_.size(); ++i)
            result_.corners.push_back({lanes_.spans[i].left, rows_[lanes_.ranks[i]].top});
        for (int i = 0; i < wires_.size(); ++i) result_.routes.push_back({curveOf(wires_[i], lanes_.tracks[i])});
        placeLabels();
        moveToOrigin();
        return std::move(result_);
    }

private:
    /// A rank, and the gap below it.
    struct Row {
        double top = 0, bottom = 0, gap = 7;
        double travel = 0;  ///< The furthest that a wire moves sideways in the gap.
        bool labelled = false, arrows = false;
        std::set<int> sources, targets;  ///< Of the wires that move sideways.
        std::vector<Span> taken;         ///< By wires and labels, where labels go.

        /// Wires that share an end may also share one level run, which needs little height.
        bool isBus() const { return travel > 4 * busRadius && (sources.size() == 1 || targets.size() == 1); }
        double busLevel() const { return bottom + gap - busRadius - (arrows ? arrowLength : 0); }
    };

    void surveyGaps() {
        for (int i = 0; i < wires_.size(); ++i) {
            const Wire& wire = wires_[i];
            const auto& [first, xs, leavesSide, entersSide] = lanes_.tracks[i];
            rows_[first].labelled = rows_[first].labelled || (wire.labelWidth > 0 && !leavesSide);
            for (int step = 0; step + 1 < xs.size(); ++step) {
                Row& row = rows_[first + step];
                row.arrows =
                    row.arrows || (step + 2 == xs.size() && !entersSide && blocks_[wire.to].kind == Block::Closed);
                if (xs[step] == xs[step + 1]) continue;
                row.travel = std::max(row.travel, std::abs(xs[step + 1] - xs[step]));
                row.sources.insert(wire.from);
                row.targets.insert(wire.to);
            }
        }
        for (const Lanes::Track& track : lanes_.tracks) {
            for (int step = 0; step + 1 < track.xs.size(); ++step) {
                Row& row = rows_[track.firstRank + step];
                const auto [left, right] = std::minmax(track.xs[step], track.xs[step + (row.isBus() ? 0 : 1)]);
                row.taken.push_back({left - 2, right + 2});
            }
        }
    }

    /// A gap grows with the distance that wires travel sideways in it, which keeps their curves gentle.
    void stackRows() {
        for (int i = 0; i < blocks_.size(); ++i) {
            Row& row = rows_[lanes_.ranks[i]];
            row.bottom = std::max(row.bottom, blocks_[i].size.y);
            if (row.arrows) row.gap = blocks_[i].kind == Block::Entry ? 9 : plainGap;
        }
        double y = 0;
        for (Row& row : rows_) {
            if (row.isBus())
                row.gap = 2 * busRadius + (row.arrows ? arrowLength : 0) + (row.labelled ? labelHeight : 0);
            else if (row.travel > 0)
                row.gap = std::clamp(std::round(11 + 2.2 * std::sqrt(row.travel)), plainGap, widestGap);
            if (row.labelled) row.gap = std::max(row.gap, plainGap);
            row.top = y;
            row.bottom += y;
            y = row.bottom + row.gap;
        }
    }

    std::vector<Point> curveOf(const Wire& wire, const Lanes::Track& track) const {
        const auto& xs = track.xs;
        const Row *rows = &rows_[track.firstRank], &last = rows_[lanes_.ranks[wire.to]];
        // Where a lane that runs beside a block has finished its turn towards that block.
        const auto turnEnd = [&](int block, double x) {
            return x + std::clamp(lanes_.spans[block].nearest(x) - x, -turnRadius, turnRadius);
        };
        const Block& source = blocks_[wire.from];
        Pen pen{{{xs[0], rows[0].top + (source.kind == Block::Entry ? 0 : source.size.y)}}};
        if (track.leavesSide) {
            const double y = rows[0].top + nodeHeight / 2.0;
            pen.points = {{lanes_.spans[wire.from].nearest(xs[0]), y}};
            pen.lineTo({turnEnd(wire.from, xs[0]), y});
            pen.turnTo({xs[0], y}, {xs[0], y + turnRadius});
        }
        for (int step = 0; step + 1 < xs.size(); ++step) {
            if (xs[step] == xs[step + 1]) continue;
            if (rows[step].isBus()) {
                pen.stepTo(xs[step + 1], rows[step].busLevel());
                continue;
            }
            const bool arrives = step + 2 == xs.size() && blocks_[wire.to].kind == Block::Closed;
            pen.lineTo({xs[step], rows[step].bottom});
            pen.swerveTo({xs[step + 1], rows[step + 1].top - (arrives ? arrowLength : 0)});
        }
        pen.lineTo({xs.back(), last.top});
        if (track.entersSide) {
            const double y = last.top + nodeHeight / 2.0;
            pen.turnTo({xs.back(), y}, {turnEnd(wire.to, xs.back()), y});
            pen.lineTo({lanes_.spans[wire.to].nearest(xs.back()), y});
        }
        return std::move(pen.points);
    }

    void placeLabels() {
        std::vector<bool> labelled(blocks_.size());
        for (const bool onRight : {true, false}) {
            for (int i = 0; i < wires_.size(); ++i) {
                const Wire& wire = wires_[i];
                const Lanes::Track& track = lanes_.tracks[i];
                Row& row = rows_[track.firstRank];
                if (wire.labelWidth == 0 || labelled[wire.from] || track.leavesSide) continue;
                // A curve is near its ends at the top and at the bottom of the gap, so a label goes outside either.
                const bool atTop = row.isBus() || onRight == (track.xs[0] >= track.xs[1]) || track.xs[0] == track.xs[1];
                const double x = track.xs[atTop ? 0 : 1];
                const double left = onRight ? x + labelOffset : x - labelOffset - wire.labelWidth;
                const Span span{left, left + wire.labelWidth};
                if (std::ranges::any_of(row.taken, [&](const Span& other) { return other.overlaps(span); })) continue;
                row.taken.push_back({span.left - labelOffset, span.right + labelOffset});
                result_.routes[i].label = {left, row.bottom + 1 + (atTop ? 0 : row.gap - plainGap)};
                labelled[wire.from] = true;
            }
        }
    }

    void moveToOrigin() {
        Span all = lanes_.spans.front();
        const auto include = [&](const Span& span) {
            all = {std::min(all.left, span.left), std::max(all.right, span.right)};
        };
        std::ranges::for_each(lanes_.spans, include);
        for (const Row& row : rows_) std::ranges::for_each(row.taken, include);
        all = {std::floor(all.left), std::ceil(all.right)};
        for (Point& corner : result_.corners) corner.x -= all.left;
        for (Route& route : result_.routes) {
            for (Point& point : route.points) point.x -= all.left;
            if (route.label) route.label->x -= all.left;
        }
        result_.size = {all.right - all.left, rows_[lanes_.rankCount - 1].bottom};
    }

    const std::vector<Block>& blocks_;
    const std::vector<Wire>& wires_;
    Lanes lanes_;
    std::vector<Row> rows_;
    Arrangement result_;
};

}  // namespace

Request requestFor(const std::vector<Block>& blocks, const std::vector<Wire>& wires) {
    constexpr int heavyWeight = 16;
    Request request;
    // Graphviz lines up centres, so each block is padded until its axis is its centre.
    for (const Block& block : blocks)
        request.boxes.push_back({std::max(2, static_cast<int>(2 * std::max(block.axis, block.size.x - block.axis))),
                                 nodeHeight,
                                 block.kind == Block::Entry  ? Request::First
                                 : block.kind == Block::Exit ? Request::Last
                                                             : Request::Free});
    for (const Wire& wire : wires) request.links.push_back({wire.from, wire.to, wire.heavy ? heavyWeight : 1});
    return request;
}

Arrangement arrange(const std::vector<Block>& blocks, const std::vector<Wire>& wires, const Reply& reply) {
    return Arranger(blocks, wires, reply).arrange();
}

}  // namespace tidemark::layout
