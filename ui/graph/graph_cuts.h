#pragma once

#include <QLineF>
#include <QRectF>
#include <QString>
#include <vector>

#include "src/document/state.h"

class QPainter;

namespace tidemark {

class GraphScene;

/// Where the places between stages lie in a scene's drawing. One between boxes is a line across the gap; one inside a
/// closed box is a tick along its foot.
class GraphCuts {
public:
    /// The bytes that the checkpoints at one line or in one box hold.
    struct Label {
        QRectF rect;
        QString text;
        int marker = 0;  ///< The last of them.
    };

    explicit GraphCuts(const GraphScene& scene);

    /// Null for a place that the drawing does not have.
    QLineF lineOf(int place) const { return place >= 0 && place < cuts_.size() ? cuts_[place].line : QLineF(); }
    /// Those of the markers that lie in `visible`; none while the result is another model's.
    std::vector<Label> labels(const Result& result, const std::vector<int>& markers, const QRectF& visible) const;
    /// In the drawing's coordinates. `active` stands out, whether or not it is a marker.
    void paint(QPainter& painter, const Result& result, const std::vector<int>& markers, const QRectF& visible,
               double scale = 1, int active = -1) const;

    /// The least scale at which labels are drawn.
    static constexpr double labelScale = 0.45;
    /// How far a label can stand out from the drawing.
    static constexpr double reach = 110;

private:
    struct Cut {
        QLineF line;
        QPointF anchor;  ///< The middle of its label's right side, or of its left.
        bool labelOnRight = false;

        bool isTick() const { return line.dx() == 0; }
    };

    const Model* model_;
    std::vector<Cut> cuts_;
};

/// Where a stage begins along a closed box that holds `stages`.
double xOfStage(const QRectF& box, Range stages, int stage);

}  // namespace tidemark
