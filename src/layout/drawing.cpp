#include "src/layout/drawing.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "src/layout/edge_curve.h"

namespace tidemark::layout {
namespace {

// Around an open node's content. Its ports add the height of a rank above and below.
constexpr double sideMargin = 12, topMargin = 10, bottomMargin = 0;
constexpr double portlessMargin = 16, mostShift = 20;
constexpr int criticalWeight = 8;

class Drafter {
public:
    Drafter(const Outline& outline, const std::set<NodeId>& open, const WidthOf& widthOf, DotProcess& dot,
            const std::stop_token& stop)
        : outline_(outline), open_(open), widthOf_(widthOf), dot_(dot), stop_(stop) {}

    Drawing draft() {
        if (outline_.nodes[outline_.root].children.empty()) return {};
        drawing_.size = measure(outline_.root);
        place(outline_.root, {});
        return std::move(drawing_);
    }

private:
    struct Interior {
        const Reply* reply = nullptr;
        std::vector<Point> sizes;  ///< Of the children.
        Point size, offset;
    };

    bool isOpen(NodeId id) const { return open_.contains(id) && !outline_.nodes[id].children.empty(); }

    Point measure(NodeId id) {
        const Outline::Node& node = outline_.nodes[id];
        Interior interior;
        Request request;
        for (NodeId child : node.children) {
            const Point size =
                isOpen(child) ? measure(child) : Point{1.0 * widthOf_(outline_.nodes[child], false), nodeHeight};
            interior.sizes.push_back(size);
            request.boxes.push_back({static_cast<int>(size.x), static_cast<int>(size.y)});
        }
        int entry = -1, exit = -1;
        const auto boxOf = [&](NodeId end, int& port, Request::Rank rank) {
            if (end) return outline_.nodes[end].row;
            if (port < 0) {
                port = static_cast<int>(request.boxes.size());
                request.boxes.push_back({1, 1, rank});
            }
            return port;
        };
        for (const Outline::Edge& edge : node.edges)
            request.links.push_back({boxOf(edge.from, entry, Request::First), boxOf(edge.to, exit, Request::Last),
                                     edge.critical ? criticalWeight : 1});

        interior.reply = &dot_.layOut(request, stop_);
        const Point content = interior.size = interior.reply->size;
        if (id != outline_.root) {
            // Edges from outside meet the border at its middle, so the ports move towards it, at a little width.
            const int port = entry >= 0 ? entry : exit;
            const double axis = port >= 0 ? interior.reply->centres[port].x : content.x / 2;
            const double shift = std::min(std::abs(axis - content.x / 2), mostShift);
            const double half = std::ceil(std::max(content.x / 2 + sideMargin + shift, widthOf_(node, true) / 2.0));
            interior.offset = {std::min(std::max(half - axis, sideMargin), 2 * half - sideMargin - content.x),
                               topMargin + (entry < 0 ? portlessMargin : 0)};
            interior.size = {2 * half,
                             std::ceil(interior.offset.y + content.y + bottomMargin + (exit < 0 ? portlessMargin : 0))};
        }
        return (interiors_[id] = std::move(interior)).size;
    }

    void place(NodeId id, Point corner) {
        const Outline::Node& node = outline_.nodes[id];
        const Interior& interior = interiors_.at(id);
        const auto absolute = [&](Point point) {
            return Point{corner.x + interior.offset.x + point.x, corner.y + interior.offset.y + point.y};
        };
        std::vector<Obstacle> obstacles;
        for (std::size_t i = 0; i < node.children.size(); ++i) {
            const Point size = interior.sizes[i], centre = absolute(interior.reply->centres[i]);
            const Point childCorner{centre.x - size.x / 2, centre.y - size.y / 2};
            obstacles.push_back({centre, size});
            drawing_.boxes.push_back({node.children[i], childCorner, size, isOpen(node.children[i])});
            if (isOpen(node.children[i])) place(node.children[i], childCorner);
        }
        const double middle = corner.x + interior.size.x / 2;
        const auto mouthOf = [&](NodeId end, bool leaving) {
            if (!end) return Mouth{{middle, corner.y + (leaving ? 0 : interior.size.y)}};
            const int row = outline_.nodes[end].row;
            const Point size = interior.sizes[row], centre = absolute(interior.reply->centres[row]);
            return Mouth{{centre.x, centre.y + (leaving ? size.y : -size.y) / 2}, isOpen(end) ? 0 : size.x * 0.3};
        };
        for (std::size_t i = 0; i < node.edges.size(); ++i) {
            const Outline::Edge& edge = node.edges[i];
            std::vector<Point> points;
            std::ranges::transform(interior.reply->curves[i], std::back_inserter(points), absolute);
            points = edgeCurve(points, mouthOf(edge.from, true), mouthOf(edge.to, false), obstacles);
            drawing_.curves.push_back({edge, std::move(points), edge.to && !isOpen(edge.to)});
        }
    }

    const Outline& outline_;
    const std::set<NodeId>& open_;
    const WidthOf& widthOf_;
    DotProcess& dot_;
    const std::stop_token& stop_;
    std::map<NodeId, Interior> interiors_;
    Drawing drawing_;
};

}  // namespace

Drawing draw(const Outline& outline, const std::set<NodeId>& open, const WidthOf& widthOf, DotProcess& dot,
             const std::stop_token& stop) {
    return Drafter(outline, open, widthOf, dot, stop).draft();
}

}  // namespace tidemark::layout
