#pragma once

#include <functional>

#include "analysis/layouts/search.h"
#include "ui/charts/plot.h"

namespace tidemark {

/// Throughput against memory, with a dot for each layout that was simulated.
class LayoutChart : public Plot {
public:
    explicit LayoutChart(std::function<void(const LayoutTrial&)> onChosen);

    /// `present` is the trial that the document shows, or -1.
    void setResults(std::shared_ptr<const LayoutResults> results, int present);
    /// Rings the dot of the row under the pointer; -1 for none.
    void pointOut(int trial);
    QPointF valueOf(const LayoutTrial& trial) const;

protected:
    void refresh() override;
    void annotate(QPainter& painter) override;
    QStringList explain(QPointF pixel) const override;
    void mouseReleaseEvent(QMouseEvent* event) override;

private:
    const LayoutTrial* trialAt(QPointF pixel) const;

    std::function<void(const LayoutTrial&)> onChosen_;
    std::shared_ptr<const LayoutResults> results_ = std::make_shared<LayoutResults>();
    int present_ = -1, pointedOut_ = -1;
    double unit_ = 1;  ///< Of the throughput's axis.
};

}  // namespace tidemark
