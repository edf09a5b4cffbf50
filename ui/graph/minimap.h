#pragma once

#include <QWidget>

#include "ui/graph/graph_scene.h"

namespace tidemark {

/// The whole drawing in small, with a frame around what the view shows. A press or a drag moves the view.
class Minimap : public QWidget {
public:
    Minimap(const GraphScene& scene, QWidget* view);

    /// `visible` is in the drawing's coordinates. It takes a size within `room`.
    void follow(const QRectF& visible, QSize room);

    std::function<void(QPointF centre)> onMove;

protected:
    void paintEvent(QPaintEvent* event) override;
    void changeEvent(QEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override { mouseMoveEvent(event); }
    void mouseMoveEvent(QMouseEvent* event) override;
    void mouseReleaseEvent(QMouseEvent* /*event*/) override {}
    void contextMenuEvent(QContextMenuEvent* /*event*/) override {}

private:
    QTransform toMap() const;
    void sketch();

    const GraphScene& scene_;
    QRectF visible_;
    std::vector<std::pair<QRectF, QColor>> marks_;  ///< Empty when out of date.
};

}  // namespace tidemark
