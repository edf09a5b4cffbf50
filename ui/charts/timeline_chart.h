#pragma once

#include <array>

#include "ui/charts/budget_plot.h"
#include "ui/charts/zoom.h"

class QAreaSeries;

namespace tidemark {

/// Memory over the step, stacked by category. A click chooses the instant whose tensors are listed.
class TimelineChart : public BudgetPlot {
public:
    explicit TimelineChart(Document& document);

    /// The top of the stack in the middle of a run.
    QPointF pixelOf(int run) const;

protected:
    void refresh() override;
    void annotate(QPainter& painter) override;
    void click(QPointF pixel) override;
    void wheelEvent(QWheelEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;

private:
    /// The runs during one column of pixels; never empty.
    Range runsAt(double left, double right) const;
    int tallestOf(Range runs) const;
    QRectF bandOf(Range runs) const;
    void fillSeries();
    void drawPhases(QPainter& painter) const;
    void drawSelection(QPainter& painter) const;
    void drawInstant(QPainter& painter, int run, const QColor& color, bool named) const;

    std::array<QAreaSeries*, categoryCount> bands_{};
    QLineSeries* measured_;
    QPolygonF plain_;  ///< The step without checkpoints, in pixels.
    Zoom zoom_;
};

/// "backward of layers.3.mlp: mm"
QString describeRun(const Result& result, int run);

}  // namespace tidemark
