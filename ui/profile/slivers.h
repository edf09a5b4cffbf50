#pragma once

#include <QColor>
#include <QRectF>
#include <map>
#include <vector>

class QPainter;

namespace tidemark {

/// Boxes too narrow to tell apart, blended by how much of each pixel they cover. Drawn one by one, thousands of them
/// would be a barcode of whichever came last.
class Slivers {
public:
    explicit Slivers(int width) : width_(width) {}

    void add(const QRectF& box, const QColor& color);
    void paint(QPainter& painter) const;

private:
    struct Blend {
        double red = 0, green = 0, blue = 0, covered = 0;
    };

    int width_;
    std::map<std::pair<double, double>, std::vector<Blend>> rows_;  ///< By top and height.
};

}  // namespace tidemark
