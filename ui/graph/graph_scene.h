#pragma once

#include <QJsonObject>
#include <QRectF>
#include <set>

#include "src/document/document.h"
#include "src/layout/columns.h"
#include "src/layout/critical_edges.h"
#include "ui/charts/note_pins.h"
#include "ui/graph/graph_colours.h"
#include "ui/graph/graph_cuts.h"
#include "ui/graph/path_follower.h"

class QPainter;

namespace tidemark {

/// The least scale at which a drawing is shown unasked.
inline constexpr double readableScale = 0.75;

/// Which modules are open, how they are coloured, and their drawing, which Graphviz makes in the background.
/// A new scene starts as the window's was left.
class GraphScene : public QObject {
    Q_OBJECT

public:
    using Box = layout::Drawing::Box;

    explicit GraphScene(Document& document);
    /// With another program in place of the layout helper.
    GraphScene(Document& document, const std::string& helper, std::chrono::milliseconds patience);

    /// The model that the drawing is of; null until there is one.
    const Model* model() const { return drawn_.get(); }
    const layout::Drawing& drawing() const { return drawing_; }
    const Outline::Node& nodeOf(const Box& box) const { return drawn_->outline.nodes[box.node]; }

    /// Wraps a drawing that is too tall to read in this room into columns, now and after each layout. All points and
    /// rectangles here are those of the wrapped drawing.
    void wrapFor(QSizeF room);
    const layout::Columns& columns() const { return columns_; }
    QSizeF size() const { return {columns_.size().x, columns_.size().y}; }
    /// One for each column that a box reaches into. Only a frame reaches into several.
    std::vector<QRectF> piecesOf(const Box& box) const;
    /// The first of those.
    QRectF rectOf(const Box& box) const { return pieceOf(box, columns_.holding(box.corner.y)); }
    /// Around all of them.
    QRectF boundsOf(const Box& box) const;
    /// Needs a model.
    const GraphCuts& cuts() const;
    /// The innermost box there, or null.
    const Box* boxAt(QPointF point) const;
    /// The box of a node or a part, or of the closed module that hides it.
    const Box* boxOf(NodeId node) const;
    const Box* boxOf(const Part& part) const { return drawn_ ? boxOf(drawn_->outline.find(part)) : nullptr; }

    void setOpen(NodeId node, bool open);
    /// Opens or closes a node and all that it holds.
    void setAllOpen(NodeId node, bool open);
    /// Opens all that hides a part.
    void reveal(const Part& part);
    /// Back to what is open in a new file.
    void showOverview();
    bool isLayingOut() const { return lane_.busy(); }
    /// Whether the last layout failed or was stopped. The drawing before it stays.
    bool failed() const { return failed_.has_value(); }
    void retry();

    Colouring colouring() const { return colouring_; }
    void setColouring(Colouring colouring);
    /// Needs a model.
    const GraphColours& colours() const;

    PathFollower& pathFollower() { return pathFollower_; }
    /// Of the drawn model, under the plan that the follower has reached.
    const CriticalEdges& criticalEdges() const;

    /// The colouring, the room, and the open nodes by module path.
    QJsonObject saved() const;
    void restore(const QJsonObject& saved);

    /// The notes on a box, or on what it hides.
    std::vector<int> notesOn(const Box& box) const;
    /// Where the notes' pins go when the drawing is shown under `transform`. They keep their size.
    std::vector<Pin> pins(const QTransform& transform) const;

    /// Draws what lies in `visible`, leaving out detail that `scale` makes too small to see. The edges of
    /// `selected` stand out.
    void paint(QPainter& painter, const QRectF& visible, double scale = 1, NodeId selected = {}) const;

Q_SIGNALS:
    /// `fresh` for the first drawing of a file.
    void drawn(bool fresh);
    /// Colours, columns, critical edges, pins or `failed` are different.
    void restyled();
    /// The plan is another, and with it the checkpoints and perhaps the colours.
    void replanned();

private:
    void layOut(std::set<NodeId> open);
    void wrap();
    /// The lines from the foot of each column to the head of the next.
    void paintReturns(QPainter& painter, const QRectF& visible, double scale) const;
    QRectF pieceOf(const Box& box, int column) const;
    void followModel();
    void findNotes();

    Document& document_;
    ModelPtr drawn_, wanted_;
    std::set<NodeId> open_;                   ///< Of `wanted_`.
    std::optional<std::set<NodeId>> failed_;  ///< What the failed layout was to open.
    bool delivered_ = true;
    Colouring colouring_ = Colouring::Recomputation;
    layout::Drawing drawing_;
    QSizeF room_{0, 0};
    layout::Columns columns_;
    mutable std::optional<GraphCuts> cuts_;
    mutable std::optional<GraphColours> colours_;
    PathFollower pathFollower_;
    mutable std::optional<CriticalEdges> criticalEdges_;
    std::vector<Note> notes_;
    std::vector<NodeId> noted_;  ///< The node of each note, if it has one.
    layout::DotProcess dot_;
    Lane lane_;
};

/// Measures what GraphScene::paint writes. For any one thread.
layout::Ruler rulerFor(const Model& model, Colouring colouring);

}  // namespace tidemark
