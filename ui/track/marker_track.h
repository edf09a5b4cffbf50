#pragma once

#include <QWidget>

#include "ui/charts/marker_gestures.h"
#include "ui/charts/zoom.h"

namespace tidemark {

/// The model's stages from left to right, and the checkpoint markers between them.
class MarkerTrack : public QWidget {
public:
    /// A picture shows neither the selection nor what the user could do.
    enum class Use : bool { Window, Picture };

    explicit MarkerTrack(Document& document, Use use = Use::Window);

    /// Where to grab the marker before a stage, to click a stage, and to click its stretch's switch.
    QPoint markerPoint(int marker) const;
    QPoint stagePoint(int stage) const;
    QPoint switchPoint(int stage) const;
    /// What follows the title: the plan in words, or why the last edit had no effect.
    QString heading() const;

protected:
    bool event(QEvent* event) override;
    void paintEvent(QPaintEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void wheelEvent(QWheelEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;
    void contextMenuEvent(QContextMenuEvent* event) override;

private:
    MarkerPlaces places();
    void measureStages();
    int stageCount() const { return static_cast<int>(edges_.size()) - 1; }
    QRectF bar() const;
    QRectF boxOf(Range stages) const;
    QRectF switchOf(Range stretch) const;
    double xOf(int marker) const;
    int stageAt(double x) const;
    Range stretchAt(int stage) const;

    void stepSideways(int direction, bool toNextMarker);
    bool isPinned(Range stages) const;
    QStringList explain(QPointF point) const;

    void paintHeading(QPainter& painter) const;
    void paintStretch(QPainter& painter, const Stretch& stretch) const;
    void paintStageLabel(QPainter& painter, int stage) const;
    void paintMarkers(QPainter& painter) const;

    Document& document_;
    Use use_;
    std::vector<double> edges_{0};  ///< Of the stages, from 0 to 1.
    Zoom zoom_;
    MarkerGestures gestures_;
};

}  // namespace tidemark
