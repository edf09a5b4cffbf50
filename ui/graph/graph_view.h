#pragma once

#include <QVariantAnimation>
#include <QWidget>

#include "ui/charts/marker_gestures.h"
#include "ui/graph/camera.h"
#include "ui/graph/graph_scene.h"

class QPushButton;

namespace tidemark {

class Breadcrumbs;
class FindBar;
class Minimap;

/// Pans and zooms over a GraphScene. A click selects; a double-click, or a click on the arrow, opens or closes.
/// Its controls and its minimap stand around the drawing, never on it.
class GraphView : public QWidget {
public:
    GraphView(Document& document, GraphScene& scene);

    /// Where a box is in this widget, or will be when the view comes to rest.
    QRectF placeOf(const GraphScene::Box& box) const { return camera_.toPixels(scene_.rectOf(box)); }
    /// Where the marker before a stage lies, or would, and its label if it has one.
    QLineF markerLine(int place) const;
    QRectF markerLabel(int marker) const;
    /// The part of this widget that shows the drawing.
    QRectF pane() const { return paneAt(camera_.scale); }
    const Camera& camera() const { return camera_; }
    /// Adds another view's action to the context menu, and makes its keys work.
    void offer(QAction* action);

protected:
    bool event(QEvent* event) override;
    void paintEvent(QPaintEvent* event) override;
    void resizeEvent(QResizeEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mouseReleaseEvent(QMouseEvent* event) override;
    void mouseDoubleClickEvent(QMouseEvent* event) override;
    void leaveEvent(QEvent* event) override;
    void wheelEvent(QWheelEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;
    void contextMenuEvent(QContextMenuEvent* event) override;

private:
    using Box = GraphScene::Box;
    enum class Motion : bool { Jump, Glide };

    /// Between the two bars of controls.
    QRectF canvas() const;
    /// The same without the minimap's side, if the drawing needs one at this scale.
    QRectF paneAt(double scale) const;
    /// Null beside the pane.
    const Box* boxAt(QPointF pixel) const;
    QPointF topOfAxis(const Box& box) const;

    // Following the scene and the document.
    void look(const Camera& camera, Motion motion = Motion::Jump);
    void zoom(double factor, QPointF pivot, Motion motion);
    /// All of the drawing if it is readable so, or else its top. The view then adapts to the widget's size.
    void rest(Motion motion = Motion::Jump);
    void followDrawing(bool fresh);
    void followSelection();
    void showSelected();
    QJsonObject saved() const;
    void restore(const QJsonObject& saved);

    // What is drawn over the scene.
    void addControls();
    void placeControls();
    void paintMarks(QPainter& painter, const Camera& camera) const;
    void measureLegend();
    void paintFrame(QPainter& painter) const;

    // The plan.
    MarkerPlaces markerPlaces();
    void addPlanCommands();
    /// For the selection.
    void offerEdits(QMenu& menu) const;
    void paintCuts(QPainter& painter, const Camera& camera) const;

    // Input.
    void addCommands();
    const Box* selectedBox() const;
    void select(const Box* box);
    /// Notes where a box is, so that it stays there when `change` opens or closes it.
    void refold(const Box& box, const std::function<void()>& change);
    void toggle(const Box& box);
    void selectInOrder(int direction);
    void selectAlongEdge(bool downstream);
    void openOrEnter(bool inwards);

    Document& document_;
    GraphScene& scene_;
    MarkerGestures gestures_;
    double footHeight_ = 26;  ///< Of the bar with the legend.
    Camera camera_, departure_;
    QVariantAnimation glide_;
    bool resting_ = true;
    bool selectionUnseen_ = false;
    bool panning_ = false, arrowClicked_ = false;
    std::optional<QPointF> pressed_, hover_;
    std::optional<std::pair<NodeId, QPointF>> anchor_;    ///< A node being opened, and where its top stays.
    std::optional<std::pair<QPointF, double>> restored_;  ///< The centre and the scale for the next drawing.
    NodeId cursor_;  ///< The box last selected here. Nested boxes can stand for the same part, and inputs for none.
    std::vector<NodeId> crumbs_;
    QList<QAction*> colourings_, offered_;  ///< Both are in the context menu.
    QAction* find_ = nullptr;
    QPushButton *colourButton_ = nullptr, *findButton_ = nullptr, *retry_ = nullptr;
    Breadcrumbs* breadcrumbs_ = nullptr;
    FindBar* findBar_ = nullptr;
    Minimap* minimap_ = nullptr;
};

}  // namespace tidemark
