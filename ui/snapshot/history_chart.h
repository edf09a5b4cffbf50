#pragma once

#include "ui/charts/plot.h"
#include "ui/charts/zoom.h"
#include "ui/snapshot/open_snapshot.h"

namespace tidemark {

QColor colourOf(snapshot::Activity activity);

/// A snapshot's memory over time, by what allocated it, under the reserved bytes and a model's prediction.
class HistoryChart : public Plot {
public:
    explicit HistoryChart(OpenSnapshot& open);

protected:
    void refresh() override;
    void annotate(QPainter& painter) override;
    QStringList explain(QPointF pixel) const override;

    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void wheelEvent(QWheelEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;

private:
    Range momentsBetween(double left, double right) const;
    /// So that no peak is lost, a stretch of pixels stands for its fullest moment.
    int fullestOf(Range moments) const;
    /// Of what is under the pointer, a failure or else the fullest.
    int momentNear(double x) const;
    double pivotAt(double x) const { return (x - area().left()) / area().width(); }
    QPointF pixelOf(int moment, Bytes bytes) const;
    /// Through one level for each column.
    QPolygonF curveOf(const std::function<Bytes(int column)>& levelOf) const;
    void fillBelow(QPainter& painter, QPolygonF curve, const QColor& color) const;
    void drawPrediction(QPainter& painter) const;
    void drawAnnotations(QPainter& painter) const;
    void drawMoments(QPainter& painter) const;

    OpenSnapshot& open_;
    Zoom zoom_;
    std::vector<snapshot::Levels> levels_;  ///< By column, as is the next.
    std::vector<Bytes> reserved_;
    std::array<bool, snapshot::activityCount> occurs_{};
    std::tuple<double, double, int, int> sampled_;  ///< The zoom, width and site that the columns are of.
};

}  // namespace tidemark
