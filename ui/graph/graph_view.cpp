#include "ui/graph/graph_view.h"

#include <QJsonArray>
#include <algorithm>
#include <cmath>

#include "ui/widgets/titles.h"

namespace tidemark {

GraphView::GraphView(Document& document, GraphScene& scene)
    : document_(document), scene_(scene), gestures_(document, *this, *this, markerPlaces()) {
    setObjectName("graph");
    setAccessibleName("Model graph");
    setFocusPolicy(Qt::StrongFocus);
    setAttribute(Qt::WA_OpaquePaintEvent);
    setMouseTracking(true);
    glide_.setStartValue(0.0);
    glide_.setEndValue(1.0);
    glide_.setDuration(150);
    glide_.setEasingCurve(QEasingCurve::OutCubic);
    addCommands();
    addPlanCommands();
    addControls();
    scene.pathFollower().showIn(*this);
    connect(&glide_, &QVariantAnimation::valueChanged, this, qOverload<>(&QWidget::update));
    connect(&scene, &GraphScene::drawn, this, &GraphView::followDrawing);
    connect(&scene, &GraphScene::restyled, this, &GraphView::placeControls);
    connect(&scene, &GraphScene::replanned, this, [this] {
        const QRectF drawn = QRectF({}, scene_.size()).adjusted(-GraphCuts::reach, -20, GraphCuts::reach, 20);
        update((camera_.toPixels(drawn) & pane()).toAlignedRect());
    });
    connect(&document, &Document::modelChanged, this, [this] {
        // Node ids hold for one model only.
        anchor_.reset();
        cursor_ = {};
        placeControls();
    });
    connect(&document, &Document::selectionChanged, this, [this, shown = Part{}]() mutable {
        if (std::exchange(shown, document_.selection()) != document_.selection()) followSelection();
    });
    document.views().keep(
        this, "graph", [this] { return saved(); }, [this](const QJsonObject& saved) { restore(saved); });
}

QPointF GraphView::topOfAxis(const Box& box) const {
    return scene_.rectOf(box).topLeft() + QPointF(box.axis - box.corner.x, 0);
}

const GraphScene::Box* GraphView::boxAt(QPointF pixel) const {
    return pane().contains(pixel) ? scene_.boxAt(camera_.toScene(pixel)) : nullptr;
}

void GraphView::look(const Camera& camera, Motion motion) {
    const bool gliding = glide_.state() == QAbstractAnimation::Running;
    departure_ = gliding ? departure_.towards(camera_, glide_.currentValue().toDouble()) : camera_;
    camera_ = camera.bounded(scene_.size(), paneAt(camera.scale));
    resting_ = false;
    glide_.stop();
    if (motion == Motion::Glide && isVisible()) glide_.start();
    placeControls();
}

void GraphView::zoom(double factor, QPointF pivot, Motion motion) {
    look(camera_.zoomed(factor, pivot, scene_.size(), canvas()), motion);
}

void GraphView::rest(Motion motion) {
    if (!restored_) scene_.wrapFor(Camera::roomIn(canvas()));
    constexpr double forCutLabels = 16;  // They reach into the pane's margin too.
    const QRectF whole = QRectF({}, scene_.size()).adjusted(-forCutLabels, 0, 0, 0),
                 room = paneAt(Camera::fitting(whole, canvas(), readableScale).scale);
    Camera camera = Camera::fitting(whole, room, readableScale);
    // The middle of a wide drawing's top may be empty.
    if (const auto& boxes = scene_.drawing().boxes; !boxes.empty() && camera.origin.x() < 0)
        camera.origin.setX(
            std::clamp(room.center().x() - boxes[0].axis * camera.scale, 2 * camera.origin.x() - 6, 6.0));
    look(camera, motion);
    resting_ = true;
}

void GraphView::followDrawing(bool fresh) {
    const auto anchor = std::exchange(anchor_, std::nullopt);
    if (fresh) cursor_ = {};
    measureLegend();
    if (!restored_) scene_.wrapFor(Camera::roomIn(canvas()));
    if (const auto view = std::exchange(restored_, std::nullopt)) {
        look({QRectF(rect()).center() - view->first * view->second, view->second});
    } else if (const Box* box = anchor && !fresh ? scene_.boxOf(anchor->first) : nullptr) {
        const bool wasResting = resting_;
        look({anchor->second - topOfAxis(*box) * camera_.scale, camera_.scale});
        if ((wasResting || !box->open) && Camera::fitting({{}, scene_.size()}, canvas()).scale >= readableScale)
            rest(Motion::Glide);
        else
            look(camera_.showing(scene_.rectOf(*box), pane()).centredIfNarrow(scene_.size(), pane()), Motion::Glide);
    } else if (fresh || resting_) {
        rest();
    } else {
        look(camera_.centredIfNarrow(scene_.size(), pane()));
    }
    if (std::exchange(selectionUnseen_, false)) showSelected();
}

void GraphView::followSelection() {
    scene_.reveal(document_.selection());
    selectionUnseen_ = scene_.isLayingOut();
    showSelected();
}

void GraphView::showSelected() {
    if (const Box* box = selectedBox()) {
        const QRectF place = placeOf(*box), room = pane();
        // A frame is in sight if its heading is, or if it was clicked.
        const bool seen = !box->open             ? room.contains(place)
                          : box->node == cursor_ ? camera_.toPixels(scene_.boundsOf(*box)).intersects(room)
                                                 : place.intersects(room) && place.top() >= room.top();
        const bool legible = camera_.scale >= 0.4 || box->node == cursor_;
        if (!legible)
            look(Camera::fitting(scene_.rectOf(*box), paneAt(readableScale), readableScale), Motion::Glide);
        else if (!seen && !place.intersects(room.adjusted(-80, -80, 80, 80)) && !box->open)
            look(camera_.moved(room.center() - place.center()).centredIfNarrow(scene_.size(), pane()), Motion::Glide);
        else if (!seen)
            look(camera_.showing(scene_.rectOf(*box), pane()), Motion::Glide);
        setAccessibleDescription(describeNode(*scene_.model(), box->node).join(". "));
    } else {
        setAccessibleDescription({});
    }
    placeControls();
}

void GraphView::refold(const Box& box, const std::function<void()>& change) {
    if (scene_.nodeOf(box).children.empty() || scene_.model() != &document_.model()) return;
    QPointF top = camera_.transform().map(topOfAxis(box));
    top.setY(std::max(top.y(), pane().top() + 6));
    anchor_ = {box.node, top};
    change();
}

void GraphView::toggle(const Box& box) {
    refold(box, [&] { scene_.setOpen(box.node, !box.open); });
}

void GraphView::resizeEvent(QResizeEvent* /*event*/) {
    measureLegend();
    if (resting_)
        rest();
    else
        look(camera_);
}

QJsonObject GraphView::saved() const {
    QJsonObject saved = scene_.saved();
    if (resting_ && !restored_) return saved;
    const auto [centre, scale] = restored_.value_or(std::pair(camera_.toScene(QRectF(rect()).center()), camera_.scale));
    saved["centre"] = QJsonArray{centre.x(), centre.y()};
    saved["scale"] = scale;
    return saved;
}

void GraphView::restore(const QJsonObject& saved) {
    scene_.restore(saved);
    const QPointF centre(saved["centre"][0].toDouble(-1e300), saved["centre"][1].toDouble(-1e300));
    const double scale = saved["scale"].toDouble();
    resting_ = true;
    anchor_.reset();
    restored_.reset();
    if (scale >= 1e-6 && scale <= 4 && centre.manhattanLength() < 1e10) restored_ = {centre, scale};
}

}  // namespace tidemark
