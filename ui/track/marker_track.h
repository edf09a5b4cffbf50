#pragma once

#include <QWidget>

#include "src/document/document.h"
#include "ui/charts/zoom.h"

namespace tidemark {

/// The model's stages from left to right, and the checkpoint markers between them.
class MarkerTrack : public QWidget {
public:
    explicit MarkerTrack(Document& document);

    /// Where to grab the marker before a stage, to click a stage, and to click its stretch's switch.
    QPoint markerPoint(int marker) const;
    QPoint stagePoint(int stage) const;
    QPoint switchPoint(int stage) const;

protected:
    bool event(QEvent* event) override;
    void paintEvent(QPaintEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mouseReleaseEvent(QMouseEvent* event) override;
    void mouseDoubleClickEvent(QMouseEvent* event) override;
    void leaveEvent(QEvent* event) override;
    void wheelEvent(QWheelEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;
    void contextMenuEvent(QContextMenuEvent* event) override;

private:
    /// Every move of a drag edits the state at its start, so markers that it swallows come back.
    struct Drag {
        State before;
        int from = 0;
        Gesture gesture = Gesture::None;
        double grip = 0;  ///< From the pointer to the marker.
    };

    void measureStages();
    int stageCount() const { return static_cast<int>(edges_.size()) - 1; }
    QRectF bar() const;
    QRectF boxOf(Range stages) const;
    QRectF switchOf(Range stretch) const;
    double xOf(int marker) const;
    int stageAt(double x) const;
    int placeNear(double x) const;
    std::optional<int> markerAt(QPointF point) const;
    /// The stretch whose switch is there.
    std::optional<Range> switchAt(QPointF point) const;
    /// With no other to drag, a spare marker waits at the start.
    std::vector<int> handles() const;

    void moveMarker(int from, int to);
    void addMarker(int marker);
    void removeMarker(int marker);
    void toggle(Range stretch);
    void stepSideways(int direction, bool toNextMarker);
    bool isPinned(Range stages) const;
    QStringList explain(QPointF point) const;

    void paintHeading(QPainter& painter) const;
    void paintStretch(QPainter& painter, const Stretch& stretch) const;
    void paintStageLabel(QPainter& painter, int stage) const;
    void paintMarker(QPainter& painter, int marker) const;

    Document& document_;
    std::vector<double> edges_{0};  ///< Of the stages, from 0 to 1.
    Zoom zoom_;
    std::optional<int> current_;  ///< The marker that keys move.
    std::optional<Drag> drag_;
    std::optional<QPointF> pointer_;
};

}  // namespace tidemark
