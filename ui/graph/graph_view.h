#pragma once

#include <QWidget>

#include "ui/charts/legend.h"
#include "ui/graph/graph_scene.h"

namespace tidemark {

/// Pans and zooms over a GraphScene. A click selects; a double-click, or a click on the arrow, opens or closes.
class GraphView : public QWidget {
public:
    GraphView(Document& document, GraphScene& scene);

    /// Where a box is in this widget.
    QRectF placeOf(const layout::Drawing::Box& box) const;

protected:
    bool event(QEvent* event) override;
    void paintEvent(QPaintEvent* event) override;
    void resizeEvent(QResizeEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mouseReleaseEvent(QMouseEvent* event) override;
    void mouseDoubleClickEvent(QMouseEvent* event) override;
    void wheelEvent(QWheelEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;

private:
    QPointF toScene(QPointF point) const { return (point - origin_) / scale_; }
    void fit(double smallestScale);
    void zoom(double factor, QPointF pivot);
    void pan(QPointF by);
    void toggle(const layout::Drawing::Box& box);
    void followDrawing(bool fresh);
    void showSelection();
    void selectNeighbour(int direction);

    Document& document_;
    GraphScene& scene_;
    QPointF origin_;
    double scale_ = 1;
    bool fitted_ = true;  ///< Until the user moves the view, it adapts to the widget's size.
    bool panning_ = false;
    std::optional<QPointF> pressed_;
    std::optional<std::pair<NodeId, QPointF>> anchor_;  ///< A node being opened, and where its top stays.
};

std::vector<LegendEntry> graphLegend();

}  // namespace tidemark
