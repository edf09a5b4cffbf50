#include <algorithm>
#include <bit>
#include <limits>
#include <map>
#include <numeric>
#include <set>

#include "analysis/buffers/packing.h"

namespace tidemark {
namespace {

/// The boxes yet to be placed, in a k-d tree over their two ends.
class WaitingBoxes {
public:
    WaitingBoxes(std::span<const Box> boxes, std::span<const double> priorities)
        : leaves_(static_cast<int>(std::bit_ceil(boxes.size()))), boxOf_(boxes.size()), nodes_(2 * leaves_) {
        std::iota(boxOf_.begin(), boxOf_.end(), 0);
        const int count = static_cast<int>(boxes.size());
        bool byBegin = true;
        for (int width = leaves_; width > 1; width /= 2, byBegin = !byBegin) {
            const auto key = [&](int box) {
                return std::pair(byBegin ? boxes[box].sections.begin : boxes[box].sections.end, box);
            };
            for (int first = 0; first + width / 2 < count; first += width) {
                const auto from = boxOf_.begin() + first;
                std::ranges::nth_element(from, from + width / 2, from + std::min(width, count - first), {}, key);
            }
        }
        for (int leaf = 0; leaf < count; ++leaf) {
            const Range sections = boxes[boxOf_[leaf]].sections;
            nodes_[leaves_ + leaf] = {sections.begin, sections.end, priorities[boxOf_[leaf]]};
        }
        for (int node = leaves_ - 1; node > 0; --node) summarise(node);
    }

    /// Removes and gives the box of the highest priority within the gap; -1 if there is none.
    int take(Range gap) {
        int best = 0;
        find(1, gap, best);
        if (best == 0) return -1;
        nodes_[best] = {};
        for (int node = best / 2; node > 0; node /= 2) summarise(node);
        return boxOf_[best - leaves_];
    }

private:
    struct Summary {
        int latestBegin = -1;
        int earliestEnd = std::numeric_limits<int>::max();
        double priority = -1;
    };

    void summarise(int node) {
        const Summary& a = nodes_[2 * node];
        const Summary& b = nodes_[2 * node + 1];
        nodes_[node] = {std::max(a.latestBegin, b.latestBegin), std::min(a.earliestEnd, b.earliestEnd),
                        std::max(a.priority, b.priority)};
    }

    void find(int node, Range gap, int& best) const {
        const Summary& here = nodes_[node];
        if (here.latestBegin < gap.begin || here.earliestEnd > gap.end || here.priority <= nodes_[best].priority)
            return;
        if (node >= leaves_) {
            best = node;
            return;
        }
        const int better = 2 * node + (nodes_[2 * node + 1].priority > nodes_[2 * node].priority ? 1 : 0);
        find(better, gap, best);
        find(better ^ 1, gap, best);
    }

    int leaves_;
    std::vector<int> boxOf_;
    std::vector<Summary> nodes_;
};

/// The height reached at each section, as level stretches.
class Skyline {
public:
    explicit Skyline(int sections) : heights_{{0, 0}, {sections, wall}}, lowest_{{0, 0}} {}

    std::pair<Range, Bytes> lowest() const {
        const auto [height, begin] = *lowest_.begin();
        return {{begin, heights_.upper_bound(begin)->first}, height};
    }

    Bytes lowerNeighbour(Range stretch) const {
        const auto here = heights_.find(stretch.begin);
        return std::min(stretch.begin > 0 ? std::prev(here)->second : wall, std::next(here)->second);
    }

    /// `part` lies within one stretch.
    void raise(Range part, Bytes height) {
        const Bytes old = std::prev(heights_.upper_bound(part.begin))->second;
        auto after = heights_.try_emplace(part.end, old).first;
        const auto here = heights_.insert_or_assign(after, part.begin, height);
        lowest_.erase({old, part.begin});
        if (after->second == old) lowest_.emplace(old, part.end);
        if (after->second == height) {
            lowest_.erase({height, part.end});
            heights_.erase(after);
        }
        if (part.begin > 0 && std::prev(here)->second == height) {
            heights_.erase(here);
        } else {
            lowest_.emplace(height, part.begin);
        }
    }

private:
    static constexpr Bytes wall = std::numeric_limits<Bytes>::max();

    std::map<int, Bytes> heights_;  ///< By where a stretch begins.
    std::set<std::pair<Bytes, int>> lowest_;
};

}  // namespace

std::vector<Bytes> packGreedily(std::span<const Box> boxes, std::span<const double> priorities) {
    std::vector<Bytes> offsets(boxes.size());
    if (boxes.empty()) return offsets;
    WaitingBoxes waiting(boxes, priorities);
    Skyline skyline(std::ranges::max(boxes, {}, [](const Box& box) { return box.sections.end; }).sections.end);
    for (std::size_t placed = 0; placed < boxes.size();) {
        const auto [gap, height] = skyline.lowest();
        if (const int box = waiting.take(gap); box >= 0) {
            offsets[box] = height;
            skyline.raise(boxes[box].sections, height + boxes[box].size);
            ++placed;
        } else {
            skyline.raise(gap, skyline.lowerNeighbour(gap));
        }
    }
    return offsets;
}

}  // namespace tidemark
