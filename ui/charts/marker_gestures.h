#pragma once

#include <QLineF>
#include <QPointer>
#include <QTimer>

#include "src/document/document.h"
#include "ui/charts/effect_card.h"

class QMenu;

namespace tidemark {

/// Where a view shows the places between stages, in its pixels.
struct MarkerPlaces {
    /// Null for a place that the view cannot show.
    std::function<QLineF(int place)> lineOf;
    /// The handle or the label by which a marker is taken, as it is by its line.
    std::function<QRectF(int marker)> gripOf;
    /// Whether a double-click there adds a marker at the nearest place, which is `distance` away.
    std::function<bool(QPointF point, double distance)> addsAt;
    /// The edit that a single click there makes. It may be left unset.
    std::function<std::optional<PlanEdit>(QPointF point)> clickAt;
    /// Whether markers can be taken there at all. Unset, they can anywhere.
    std::function<bool(QPointF point)> covers;
};

/// Dragging, adding and removing markers, alike in every view, with each edit's effect shown before it is made.
/// It takes the events that are for it, and leaves the rest to the view.
class MarkerGestures : public QObject {
public:
    /// `view` gets the keys, and `surface` the mouse.
    MarkerGestures(Document& document, QWidget& view, QWidget& surface, MarkerPlaces places);
    ~MarkerGestures() override { delete card_; }

    /// With no other to drag, a spare marker waits at the start.
    std::vector<int> handles() const;
    bool dragging() const { return drag_.has_value(); }
    /// Whether the pointer or a drag has this marker.
    bool isActive(int marker) const;
    /// What a click or a double-click would do where the pointer is.
    const std::optional<PlanEdit>& offered() const { return offered_; }
    /// Adds the removal of the marker there, or a new one.
    void offerAt(QMenu& menu, QPointF point) const;

    std::optional<int> current;  ///< The marker last taken or added, which keys act on.

protected:
    bool eventFilter(QObject* watched, QEvent* event) override;

private:
    struct Drag {
        State start;
        PlanFigures figures;
        int from = 0;
        Gesture gesture = Gesture::None;
        QPointF grip;  ///< From the pointer to the marker.
        bool moved = false;
    };

    std::optional<int> markerAt(QPointF point) const;
    /// With its distance. Of places that share a line, `favoured` or else the last.
    std::pair<int, double> placeNear(QPointF point, int favoured = -1) const;
    std::optional<PlanEdit> editAt(QPointF point) const;

    bool press(QPointF point);
    void dragTo(int place);
    bool doubleClick(QPointF point);
    bool key(int key);
    void hover(std::optional<QPointF> point);
    void followResult();
    void preview();
    void showCard(const QStringList& heading, const std::optional<EditEffect>& effect);

    Document& document_;
    QWidget& surface_;
    MarkerPlaces places_;
    std::optional<Drag> drag_;
    std::optional<QPointF> pointer_;
    std::optional<PlanEdit> offered_;
    QPointer<EffectCard> card_;
    QTimer dwell_;
    Lane lane_;
};

/// The pin that stands for a marker, with its tip at `tip`.
void drawMarkerHandle(QPainter& painter, QPointF tip, const QColor& color, double size = 1);

}  // namespace tidemark
