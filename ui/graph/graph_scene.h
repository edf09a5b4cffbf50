#pragma once

#include <QRectF>
#include <set>

#include "src/document/document.h"
#include "src/layout/drawing.h"

class QPainter;

namespace tidemark {

/// Which modules are open, and their drawing, which Graphviz makes in the background. Views and exports share it.
class GraphScene : public QObject {
    Q_OBJECT

public:
    explicit GraphScene(Document& document);

    /// The model that the drawing is of; null until there is one.
    const Model* model() const { return drawn_.get(); }
    const layout::Drawing& drawing() const { return drawing_; }
    QSizeF size() const { return {drawing_.size.x, drawing_.size.y}; }
    static QRectF rectOf(const layout::Drawing::Box& box);
    /// The innermost box there, or null.
    const layout::Drawing::Box* boxAt(QPointF point) const;
    /// The box of a part, or of the closed module that hides it.
    const layout::Drawing::Box* boxOf(const Part& part) const;

    void setOpen(NodeId node, bool open);
    /// Opens all that hides a part.
    void reveal(const Part& part);

    /// Draws what lies in `visible`. Text is left out where `scale` makes it unreadable.
    void paint(QPainter& painter, const QRectF& visible, double scale = 1) const;

Q_SIGNALS:
    /// `fresh` for the first drawing of a file.
    void drawn(bool fresh);

private:
    void layOut(ModelPtr model, std::set<NodeId> open);
    void followModel();

    Document& document_;
    ModelPtr drawn_, wanted_;
    std::set<NodeId> open_;
    layout::Drawing drawing_;
    layout::DotProcess dot_;
    Lane lane_;
};

/// How wide a node must be for what GraphScene::paint writes in it.
int nodeWidth(const Outline::Node& node, bool open);

/// The lines of a node's tool tip.
QStringList describeNode(const Model& model, NodeId id);

}  // namespace tidemark
