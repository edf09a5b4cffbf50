#pragma once

#include "ui/charts/zoom.h"
#include "ui/profile/canvas.h"

namespace tidemark {

class BlockChart : public Canvas {
public:
    explicit BlockChart(Document& document);

    /// The chart must outlive its showing. The zoom is kept.
    void display(const Blocks& chart);
    /// It takes the place of the legend.
    void setTitle(const QString& title) { title_ = title; }
    const Zoom& zoom() const { return zoom_; }
    void setZoom(const Zoom& zoom) { zoom_ = zoom; }
    int itemAt(QPointF pixel) const override;
    QPointF centreOf(int item) const override { return rectOf(chart_->blocks[item], area()).center(); }

protected:
    int itemCount() const override { return static_cast<int>(chart_->blocks.size()); }
    Part partOfItem(int item) const override { return chart_->blocks[item].part; }
    QStringList explain(int item) const override { return chart_->explain(chart_->blocks[item].item); }

    void paintEvent(QPaintEvent* event) override;
    void wheelEvent(QWheelEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;
    /// A drag pans, a click selects, and a double-click zooms to a block.
    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mouseReleaseEvent(QMouseEvent* event) override;
    void mouseDoubleClickEvent(QMouseEvent* event) override;

private:
    QRectF area() const;
    double pivotAt(QPointF pixel) const { return (pixel.x() - area().left()) / area().width(); }
    double pixelAcross(double value, const QRectF& area) const;
    double pixelUp(double value, const QRectF& area) const;
    QRectF rectOf(const Blocks::Block& block, const QRectF& area) const;
    /// Leaves a margin on both sides.
    void zoomTo(const Blocks::Block& block);
    /// The widest selected block, preferring one that is in view; null if none is selected.
    const Blocks::Block* selectedBlock() const;
    void followSelection();
    void drawLaneNames(QPainter& painter, const QRectF& area) const;
    void drawMarks(QPainter& painter, const QRectF& area) const;
    void drawAxes(QPainter& painter, const QRectF& area) const;
    void drawBlocks(QPainter& painter, const QRectF& area, bool selected) const;
    void drawBlock(QPainter& painter, const Blocks::Block& block, const QRectF& box, const QColor& fill) const;

    const Blocks* chart_ = nullptr;
    QString title_;
    Zoom zoom_;
    double grabbedAt_ = 0;
    bool panning_ = false;
};

}  // namespace tidemark
