#pragma once

#include "ui/charts/budget_plot.h"

namespace tidemark {

/// The best plans by peak and extra time, with the user's own among them. A click adopts a plan.
class FrontierChart : public BudgetPlot {
public:
    explicit FrontierChart(Document& document);

    QPointF pixelOf(Bytes peakBytes, double stepSeconds) const;

protected:
    void refresh() override;
    void annotate(QPainter& painter) override;
    QStringList explain(QPointF pixel) const override;
    void click(QPointF pixel) override;
    void keyPressEvent(QKeyEvent* event) override;

private:
    /// A point of the frontier, or of a strategy, or neither.
    struct Target {
        const FrontierPoint* plan = nullptr;
        const StrategyPoint* strategy = nullptr;
        QPointF pixel;
    };

    Target targetAt(QPointF pixel) const;
    QPointF valueOf(Bytes peakBytes, double stepSeconds) const;

    QLineSeries *bound_, *curve_;
    double plainSeconds_ = 1;  ///< Of the model that the frontier on show belongs to.
};

/// "At most 0.3% from optimal", or nothing while no bound is proven for this peak.
QString optimalityText(const Frontier& frontier, Bytes peakBytes, double stepSeconds);

}  // namespace tidemark
