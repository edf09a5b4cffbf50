#pragma once

#include <QChartView>

#include "ui/charts/legend.h"
#include "ui/charts/ticks.h"

class QLineSeries;
class QValueAxis;

namespace tidemark {

/// A QtCharts view with axes in units. The ticks, the legend and a subclass's annotations are painted around the
/// series: QtCharts' own labels are text documents, too slow to lay out on every frame of a drag.
class Plot : public QChartView {
public:
    QPointF toPixel(QPointF value) const;
    QPointF toValue(QPointF pixel) const;
    /// Painting and the pointer do this by themselves.
    void refreshIfStale();

protected:
    Plot(QString title, Scale across, Scale up);

    /// A strip for a subclass between the plot and its time axis; of no height on other axes.
    QRectF ribbon() const {
        return {area_.left(), area_.bottom(), area_.width(), across_ == Scale::Time ? ribbonHeight_ : 0.0};
    }
    void setRibbonHeight(double height) { ribbonHeight_ = height; }
    /// Keeps the legend to the right of `x`, for a control that stands in the title's place.
    void reserveTitle(double x) { titleEnd_ = x; }

    /// Fills the series, and calls `setFrame`. Runs before the next paint after `invalidate`.
    virtual void refresh() = 0;
    virtual void annotate(QPainter& painter) = 0;
    /// Literal lines for a tool tip.
    virtual QStringList explain(QPointF /*pixel*/) const { return {}; }

    void setTitle(const QString& title) { setAccessibleName(title_ = title); }
    void invalidate();
    void attach(QAbstractSeries* series);
    QLineSeries* addLine();
    /// Skips the work of an unchanged series.
    static void setPoints(QLineSeries& line, const QList<QPointF>& points);
    /// Without the points that lie within a third of a pixel of the line through those that stay. The highest stays.
    /// QtCharts and the stroker pay for every corner. The points are values, by rising x.
    QList<QPointF> simplified(const QList<QPointF>& curve) const;
    /// `values` has the least x and y at its top left.
    void setFrame(const QRectF& values, std::vector<LegendEntry> legend);
    const QRectF& area() const { return area_; }
    const QRectF& values() const { return values_; }

    bool event(QEvent* event) override;
    bool viewportEvent(QEvent* event) override;
    void resizeEvent(QResizeEvent* event) override;
    /// QChartView 6.4 crashes on a press beside its chart, as with a second button during a drag.
    void mousePressEvent(QMouseEvent* /*event*/) override {}
    void drawBackground(QPainter* painter, const QRectF& exposed) override;
    void drawForeground(QPainter* painter, const QRectF& exposed) override;

private:
    QString title_;
    Scale across_, up_;
    QValueAxis *x_, *y_;
    QRectF values_{0, 0, 1, 1}, area_{0, 0, 1, 1};
    std::vector<LegendEntry> legend_;
    QPointF legendCorner_;
    double ribbonHeight_ = 15, titleEnd_ = 0;
    bool titled_ = true, stale_ = true;
};

}  // namespace tidemark
