#pragma once

#include "ui/profile/canvas.h"

namespace tidemark {

/// The rate of arithmetic against its intensity, on logarithmic axes. Operators without matrix work stand in a
/// column of their own, as far below the roof as they are below the device's bandwidth.
class RooflineChart : public Canvas {
public:
    explicit RooflineChart(Document& document) : Canvas(document) {}

    /// The chart must outlive its showing.
    void display(const Roofline& chart);
    int itemAt(QPointF pixel) const override;
    QPointF centreOf(int item) const override;

protected:
    int itemCount() const override { return static_cast<int>(circles_.size()); }
    Part partOfItem(int item) const override { return partOf(circles_[item].members.front()->op); }
    QStringList explain(int item) const override;
    void paintEvent(QPaintEvent* event) override;

private:
    /// Operators that fall on the same spot.
    struct Circle {
        std::optional<double> intensity;  ///< This and the rate are decimal logarithms.
        double rate = 0;
        Load load;
        std::vector<const Bottleneck*> members;
    };

    QRectF area() const;
    QPointF pixelOf(double intensity, double rate) const;
    double roofAt(double intensity) const;
    double radiusOf(const Circle& circle) const;
    void drawRoofAndAxes(QPainter& painter) const;

    const Roofline* chart_ = nullptr;
    std::vector<Circle> circles_;  ///< The largest first.
    Load total_;
    QRectF decades_;
};

}  // namespace tidemark
