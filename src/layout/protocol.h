#pragma once

#include <istream>
#include <ostream>
#include <vector>

// What the layout helper reads and writes: a line of numbers each way. No text from a model ever reaches Graphviz.
namespace tidemark::layout {

struct Point {
    double x = 0, y = 0;
};

struct Request {
    enum Rank : int { Free, First, Last };
    struct Box {
        int width = 0, height = 0;
        int rank = Free;
    };
    struct Link {
        int from = 0, to = 0;
        int weight = 1;  ///< Heavier links are kept straighter.
    };

    std::vector<Box> boxes;
    std::vector<Link> links;
};

/// In pixels from the top left corner.
struct Reply {
    Point size;
    std::vector<Point> centres;
    std::vector<std::vector<Point>> curves;  ///< For each link a start, then three points for each cubic segment.
};

inline std::ostream& operator<<(std::ostream& out, const Point& point) {
    return out << point.x << ' ' << point.y;
}
inline std::istream& operator>>(std::istream& in, Point& point) {
    return in >> point.x >> point.y;
}
inline std::ostream& operator<<(std::ostream& out, const Request::Box& box) {
    return out << box.width << ' ' << box.height << ' ' << box.rank;
}
inline std::istream& operator>>(std::istream& in, Request::Box& box) {
    return in >> box.width >> box.height >> box.rank;
}
inline std::ostream& operator<<(std::ostream& out, const Request::Link& link) {
    return out << link.from << ' ' << link.to << ' ' << link.weight;
}
inline std::istream& operator>>(std::istream& in, Request::Link& link) {
    return in >> link.from >> link.to >> link.weight;
}

template <class T>
std::ostream& operator<<(std::ostream& out, const std::vector<T>& items) {
    out << items.size();
    for (const T& item : items) out << ' ' << item;
    return out;
}

template <class T>
std::istream& operator>>(std::istream& in, std::vector<T>& items) {
    std::size_t count = 0;
    in >> count;
    items.clear();
    for (T item; items.size() < count && in >> item;) items.push_back(item);
    return in;
}

inline std::ostream& operator<<(std::ostream& out, const Request& request) {
    return out << request.boxes << ' ' << request.links << '\n';
}
inline std::istream& operator>>(std::istream& in, Request& request) {
    return in >> request.boxes >> request.links;
}
inline std::ostream& operator<<(std::ostream& out, const Reply& reply) {
    return out << reply.size << ' ' << reply.centres << ' ' << reply.curves << '\n';
}
inline std::istream& operator>>(std::istream& in, Reply& reply) {
    return in >> reply.size >> reply.centres >> reply.curves;
}

}  // namespace tidemark::layout
