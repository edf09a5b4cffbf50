#include "src/layout/lanes.h"

#include <cmath>
#include <map>
#include <numeric>

namespace tidemark::layout {
namespace {

constexpr double laneClearance = 10, farAway = 1e9;

/// Where a chain of cubic segments first comes down to `y`.
double crossingAt(const std::vector<Point>& route, double y) {
    constexpr int samples = 16;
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
    return route.empty() ? 0 : route.back().x;
}

class LanePlanner {
public:
    LanePlanner(const std::vector<Block>& blocks, const std::vector<Wire>& wires, const Reply& reply)
        : blocks_(blocks), wires_(wires), reply_(reply) {}

    Lanes plan() {
        findRanks();
        pullInLooseEnds();
        alignPorts();
        occupants_.resize(lanes_.rankCount);
        // Lanes keep clear of the label of a rank's last block. Between blocks, that would bend them.
        std::vector<double> labelEnds(blocks_.size(), -farAway), lastAxes(lanes_.rankCount, -farAway);
        for (int i = 0; i < blocks_.size(); ++i)
            lastAxes[lanes_.ranks[i]] = std::max(lastAxes[lanes_.ranks[i]], axes_[i]);
        for (const Wire& wire : wires_)
            if (wire.labelWidth > 0 && axes_[wire.from] == lastAxes[lanes_.ranks[wire.from]])
                labelEnds[wire.from] = axes_[wire.from] + wire.labelWidth;
        for (int i = 0; i < blocks_.size(); ++i) {
            const auto [left, right] = spanOf(i);
            lanes_.spans.push_back({left, right});
            occupants_[lanes_.ranks[i]].push_back({reply_.centres[i].x, {left, std::max(right, labelEnds[i])}, i});
        }

        // Short wires take the inner lanes, so that skip connections nest.
        std::vector<int> order(wires_.size());
        std::iota(order.begin(), order.end(), 0);
        std::ranges::stable_sort(order, {},
                                 [&](int i) { return lanes_.ranks[wires_[i].to] - lanes_.ranks[wires_[i].from]; });
        lanes_.tracks.resize(wires_.size());
        for (const int i : order) lanes_.tracks[i] = trackOf(wires_[i], reply_.curves[i]);
        return std::move(lanes_);
    }

private:
    struct Occupant {
        double key;  ///< Where Graphviz put it, which gives the order within the rank.
        Span span;
        int block = -1;  ///< None for a wire.
    };

    void findRanks() {
        for (const Point& centre : reply_.centres) {
            levels_.push_back(std::round(centre.y));
            axes_.push_back(std::round(centre.x));
        }
        std::ranges::sort(levels_);
        levels_.erase(std::ranges::unique(levels_).begin(), levels_.end());
        for (const Point& centre : reply_.centres)
            lanes_.ranks.push_back(
                static_cast<int>(std::ranges::lower_bound(levels_, std::round(centre.y)) - levels_.begin()));
        lanes_.rankCount = static_cast<int>(levels_.size());
    }

    /// Graphviz leaves a block that only feeds others, such as an input, above the longest of its wires, or far out
    /// beside a padded frame. It moves towards its nearest reader, as far as its neighbours let it.
    void pullInLooseEnds() {
        constexpr double blockGap = 16;
        std::vector<int> nearest(blocks_.size(), -1);
        std::vector<bool> fed(blocks_.size());
        for (const Wire& wire : wires_) {
            fed[wire.to] = true;
            if (lanes_.ranks[wire.to] == lanes_.ranks[wire.from] + 1 && (nearest[wire.from] < 0 || wire.heavy))
                nearest[wire.from] = wire.to;
        }
        for (int i = 0; i < blocks_.size(); ++i) {
            if (fed[i] || nearest[i] < 0 || blocks_[i].kind != Block::Closed) continue;
            const double own = reply_.centres[i].x, half = blocks_[i].axis + blockGap;
            Span room{-farAway, farAway};
            const auto keepFrom = [&](double key, Span span) {
                if (key < own)
                    room.left = std::max(room.left, span.right + half);
                else
                    room.right = std::min(room.right, span.left - half);
            };
            for (int other = 0; other < blocks_.size(); ++other)
                if (other != i && lanes_.ranks[other] == lanes_.ranks[i])
                    keepFrom(reply_.centres[other].x, spanOf(other));
            for (int w = 0; w < wires_.size(); ++w) {
                if (lanes_.ranks[wires_[w].from] >= lanes_.ranks[i] || lanes_.ranks[wires_[w].to] <= lanes_.ranks[i])
                    continue;
                const double x = crossingAt(reply_.curves[w], levels_[lanes_.ranks[i]]);
                keepFrom(x, {x, x});
            }
            if (room.left <= room.right) axes_[i] = std::round(room.nearest(axes_[nearest[i]]));
        }
    }

    Span spanOf(int block) const {
        const double left = axes_[block] - blocks_[block].axis;
        return {left, left + blocks_[block].size.x};
    }

    /// Both ports go in line with the block that the main edge meets, so that a frame never bends a chain.
    void alignPorts() {
        std::optional<double> axis;
        int best = -1;
        for (const Wire& wire : wires_) {
            const bool enters = blocks_[wire.from].kind == Block::Entry;
            if (!enters && blocks_[wire.to].kind != Block::Exit) continue;
            const bool direct = lanes_.ranks[wire.to] - lanes_.ranks[wire.from] == 1;
            const int merit = 4 * direct + 2 * wire.heavy + enters;
            if (merit <= best) continue;
            best = merit;
            axis = axes_[enters == direct ? wire.to : wire.from];
        }
        for (int i = 0; axis && i < blocks_.size(); ++i)
            if (blocks_[i].kind == Block::Entry || blocks_[i].kind == Block::Exit) axes_[i] = *axis;
    }

    Span mouthOf(int block) const {
        const double slack = blocks_[block].kind == Block::Closed ? std::max(0.0, blocks_[block].size.x / 2 - 14) : 0;
        return {axes_[block] - slack, axes_[block] + slack};
    }

    /// The room between the two neighbours that Graphviz gave a wire in one rank.
    Span corridor(int rank, double key) const {
        Span room{-farAway, farAway};
        for (const Occupant& other : occupants_[rank]) {
            if (other.key < key)
                room.left = std::max(room.left, other.span.right + laneClearance);
            else
                room.right = std::min(room.right, other.span.left - laneClearance);
        }
        if (room.left > room.right) room.left = room.right = std::round((room.left + room.right) / 2);
        return room;
    }

    /// A lane that just misses a block's mouth moves out far enough to turn into its side.
    double clearOfCorner(int block, double x) const {
        if (blocks_[block].kind != Block::Closed || mouthOf(block).nearest(x) == x) return x;
        const Span own = lanes_.spans[block];
        return x < axes_[block] ? std::min(x, own.left - laneClearance) : std::max(x, own.right + laneClearance);
    }

    /// Lets a wire in lane `x` turn straight into a block's side, if nothing stands between them.
    bool claimSide(int block, double x, bool leaving) {
        const Span own = lanes_.spans[block];
        if (blocks_[block].kind != Block::Closed || std::abs(x - own.nearest(x)) < laneClearance) return false;
        const Span reach = x < own.left ? Span{x - 4, own.left} : Span{own.right, x + 4};
        auto& others = occupants_[lanes_.ranks[block]];
        if (std::ranges::any_of(others, [&](const Occupant& other) {
                return other.block != block && other.span.overlaps(other.block >= 0 ? reach : Span{x - 4, x + 4});
            }))
            return false;
        // One side serves one direction.
        if (sideUses_.try_emplace({block, x < own.left}, leaving).first->second != leaving) return false;
        others.push_back({reply_.centres[block].x + (x < own.left ? -0.5 : 0.5), {x, x}});
        return true;
    }

    Lanes::Track trackOf(const Wire& wire, const std::vector<Point>& route) {
        const int first = lanes_.ranks[wire.from], count = std::max(2, lanes_.ranks[wire.to] - first + 1);
        const Span from = mouthOf(wire.from), to = mouthOf(wire.to);
        Lanes::Track track{first, std::vector<double>(count)};
        auto& xs = track.xs;
        if (count == 2) {
            // The narrower of the two is met in its middle, where the wider allows.
            const double ideal = axes_[from.right - from.left <= to.right - to.left ? wire.from : wire.to];
            xs[0] = from.nearest(to.nearest(ideal));
            xs[1] = to.nearest(xs[0]);
            if (xs[0] != xs[1] && std::abs(xs[0] - xs[1]) < 6 && blocks_[wire.to].kind == Block::Closed) xs[1] = xs[0];
            return track;
        }

        // As few straight runs as the corridors allow.
        std::vector<double> keys(count);
        for (int i = 1; i + 1 < count; ++i) keys[i] = crossingAt(route, levels_[first + i]);
        double x = axes_[wire.from];
        for (int begin = 1, end = 1; begin + 1 < count; begin = end) {
            Span room{-farAway, farAway};
            for (; end + 1 < count; ++end) {
                const Span next = corridor(first + end, keys[end]);
                if (next.left > room.right || next.right < room.left) break;
                room = {std::max(room.left, next.left), std::min(room.right, next.right)};
            }
            x = room.nearest(end + 1 == count ? to.nearest(x) : x);
            if (begin == 1) x = clearOfCorner(wire.from, x);
            if (end + 1 == count) x = clearOfCorner(wire.to, x);
            x = std::round(room.nearest(x));
            std::fill(xs.begin() + begin, xs.begin() + end, x);
        }
        for (int i = 1; i + 1 < count; ++i) occupants_[first + i].push_back({keys[i], {xs[i], xs[i]}});
        track.leavesSide = claimSide(wire.from, xs[1], true);
        track.entersSide = claimSide(wire.to, xs[count - 2], false);
        xs.front() = track.leavesSide ? xs[1] : from.nearest(xs[1]);
        xs.back() = track.entersSide ? xs[count - 2] : to.nearest(xs[count - 2]);
        return track;
    }

    const std::vector<Block>& blocks_;
    const std::vector<Wire>& wires_;
    const Reply& reply_;
    std::vector<double> levels_, axes_;
    std::vector<std::vector<Occupant>> occupants_;
    std::map<std::pair<int, bool>, bool> sideUses_;
    Lanes lanes_;
};

}  // namespace

Lanes lanesOf(const std::vector<Block>& blocks, const std::vector<Wire>& wires, const Reply& reply) {
    return LanePlanner(blocks, wires, reply).plan();
}

}  // namespace tidemark::layout
