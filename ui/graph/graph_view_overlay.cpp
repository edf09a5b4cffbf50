#include <QAction>
#include <QPainter>
#include <QPushButton>
#include <algorithm>

#include "ui/graph/breadcrumbs.h"
#include "ui/graph/find_bar.h"
#include "ui/graph/graph_view.h"
#include "ui/graph/minimap.h"
#include "ui/theme/drawing_tools.h"
#include "ui/theme/words.h"
#include "ui/widgets/parts.h"
#include "ui/widgets/view_actions.h"

namespace tidemark {
namespace {

constexpr int barInset = 4, headHeight = 28;

/// How many hits a closed box hides.
void paintHitCount(QPainter& painter, QPointF centre, int count) {
    const QString text = QString::number(count);
    const QFont font = textFont(10, QFont::DemiBold);
    QRectF badge(0, 0, std::max(15.0, textWidth(text, font) + 8), 15);
    badge.moveCenter(centre);
    drawRounded(painter, badge, 7.5, theme().accent, theme().surface);
    drawLabel(painter, badge, text, font, theme().surface, Qt::AlignHCenter);
}

}  // namespace

QRectF GraphView::canvas() const {
    return {0, headHeight, 1.0 * width(), std::max(1.0, height() - headHeight - footHeight_)};
}

QRectF GraphView::paneAt(double scale) const {
    const QRectF whole = canvas();
    const bool fits =
        scene_.size().width() * scale <= whole.width() && scene_.size().height() * scale <= whole.height();
    return fits || !scene_.model() || whole.height() < 70 ? whole
                                                          : whole.adjusted(0, 0, -std::clamp(width() / 7, 56, 150), 0);
}

void GraphView::measureLegend() {
    if (!scene_.model()) return;
    const double room = width() - colourButton_->geometry().right() - 3 * barInset;
    footHeight_ = drawLegend(nullptr, {}, room, scene_.colours().legend()).height() + 8;
}

void GraphView::addControls() {
    breadcrumbs_ = new Breadcrumbs(this);
    breadcrumbs_->move(barInset, 1);
    breadcrumbs_->onChosen = [this](int index) {
        setFocus();
        const Box* box = scene_.boxOf(crumbs_[index]);
        select(box);
        if (box)
            look(camera_.showing(scene_.rectOf(*box), pane()), Motion::Glide);
        else
            rest(Motion::Glide);
    };
    minimap_ = new Minimap(scene_, this);
    minimap_->onMove = [this](QPointF centre) { look({pane().center() - centre * camera_.scale, camera_.scale}); };
    colourButton_ = choiceButton(*this, "colouring", colourings_);
    colourButton_->setAccessibleName("Colour the graph by");
    const auto addButton = [this](const char* text, const char* name, bool flat) {
        QPushButton* button = buttonOf(text, name, flat);
        button->setParent(this);
        button->adjustSize();
        return button;
    };
    findButton_ = addButton("Find", "startFind", true);
    findButton_->setFixedHeight(22);
    findButton_->setToolTip("By name, type or regular expression (Ctrl+F)");
    connect(findButton_, &QPushButton::clicked, find_, &QAction::trigger);
    retry_ = addButton("Lay out again", "retryLayout", false);
    connect(retry_, &QPushButton::clicked, this, [this] {
        setFocus();
        scene_.retry();
        placeControls();
    });
    findBar_ = new FindBar(document_, this);
    findBar_->onChanged = [this] { placeControls(); };
    placeControls();
}

void GraphView::placeControls() {
    const int chosen = static_cast<int>(scene_.colouring());
    for (int i = 0; i < colourings_.size(); ++i) colourings_[i]->setChecked(i == chosen);
    colourButton_->setText(sentenceCase(colouringNames[chosen]));
    colourButton_->setGeometry(barInset, qRound(canvas().bottom()) + 2, colourButton_->sizeHint().width(), 22);
    findButton_->move(width() - findButton_->width() - barInset, 3);
    findButton_->setVisible(findBar_->isHidden());
    findBar_->move(width() - findBar_->width() - barInset, 0);
    retry_->setVisible(scene_.failed());
    retry_->move((width() - retry_->width()) / 2, scene_.model() ? qRound(canvas().bottom()) - 34 : height() / 2);

    const QRectF visible = camera_.toScene(pane());
    const bool whole = pane() == canvas();
    minimap_->setVisible(!whole);
    if (!whole)
        minimap_->follow(visible,
                         QSizeF(width() - pane().right() - 2 * barInset, pane().height() - 2 * barInset).toSize());
    minimap_->move(qRound((pane().right() + width() - minimap_->width()) / 2), headHeight + barInset);

    // The path to the selection or, without one in sight, to the frame that the middle of the view is in.
    const Box* box = selectedBox();
    const bool selected = box && scene_.boundsOf(*box).intersects(visible);
    if (!selected) box = whole ? nullptr : scene_.boxAt(visible.center());
    NodeId node = !box ? NodeId{} : (selected || box->open ? box->node : scene_.nodeOf(*box).parent);
    QStringList names;
    crumbs_.clear();
    for (; node; node = scene_.model()->outline.nodes[node].parent) {
        const Outline::Node& crumb = scene_.model()->outline.nodes[node];
        crumbs_.insert(crumbs_.begin(), node);
        names.prepend(crumb.parent ? literal(crumb.label) : "All");
    }
    const int edge = findBar_->isHidden() ? findButton_->x() : findBar_->x();
    breadcrumbs_->showPath(names.size() > 1 ? names : QStringList(), edge - 2 * barInset);
    update();
}

void GraphView::paintEvent(QPaintEvent* /*event*/) {
    QPainter painter(this);
    painter.fillRect(rect(), theme().surface);
    if (!scene_.model()) {
        drawLabel(painter, QRectF(0, height() / 2.0 - 30, width(), 20),
                  scene_.failed() ? "The graph was not laid out. The other views still work." : "Laying out the graph…",
                  textFont(), theme().muted, Qt::AlignHCenter);
        return;
    }
    const bool gliding = glide_.state() == QAbstractAnimation::Running;
    const Camera camera = gliding ? departure_.towards(camera_, glide_.currentValue().toDouble()) : camera_;
    painter.setClipRect(rect());  // A PDF has no clip of its own.
    painter.save();
    painter.setTransform(camera.transform(), true);
    const Box* selected = selectedBox();
    scene_.paint(painter, camera.toScene(pane()), camera.scale, selected ? selected->node : NodeId{});
    paintCuts(painter, camera);
    painter.restore();
    paintMarks(painter, camera);
    paintFrame(painter);
}

void GraphView::paintMarks(QPainter& painter, const Camera& camera) const {
    const QRectF near = QRectF(rect()).adjusted(-20, -20, 20, 20);
    const auto outline = [&](const Box& box, const QColor& fill, double width) {
        const bool pill = scene_.nodeOf(box).kind == Outline::Kind::Terminal;
        for (const QRectF& piece : scene_.piecesOf(box))
            if (const QRectF place = camera.toPixels(piece).adjusted(-0.5, -0.5, 0.5, 0.5) & near; !place.isEmpty())
                drawRounded(painter, place, (pill ? 12 : box.open ? 8 : 6) * camera.scale, fill, theme().accent, width);
    };
    const auto& boxes = scene_.drawing().boxes;
    const Findings* found = findBar_->findingsIn(scene_.model());
    QColor wash = theme().accent;
    wash.setAlphaF(0.12F);
    for (int i = 0; found && i < boxes.size();) {
        const Box& box = boxes[i];
        const QRectF place = camera.toPixels(scene_.boundsOf(box));
        const bool matters = found->within[box.node] > 0 && place.adjusted(0, 0, 1, 1).intersects(near);
        const bool speck = place.height() < 9, opens = matters && box.open && !speck;
        i = opens ? i + 1 : box.end;
        if (!matters) continue;
        if (speck) {
            painter.fillRect(QRectF(place.topLeft(), place.size().expandedTo({2, 2})) & near, theme().accent);
            continue;
        }
        if (found->hit[box.node]) outline(box, box.open ? Qt::transparent : wash, 1);
        if (const int hidden = found->within[box.node] - (found->hit[box.node] ? 1 : 0); hidden > 0 && !opens)
            paintHitCount(painter, place.topLeft(), hidden);
    }
    if (const Box* under = hover_ && !gestures_.offered() && !gestures_.dragging() ? boxAt(*hover_) : nullptr;
        under && !under->open)
        outline(*under, Qt::transparent, 1);
    if (const Box* selected = selectedBox()) outline(*selected, Qt::transparent, 2);
    for (const Pin& pin : scene_.pins(camera.transform()))
        if (near.contains(pin.centre)) drawPin(painter, pin);
}

/// The bars above and below the drawing and the minimap's side, over whatever of it has spilled there.
void GraphView::paintFrame(QPainter& painter) const {
    const Theme& t = theme();
    const QRectF inner = pane();
    for (const QRectF& side : {QRectF(0, 0, width(), inner.top()), QRectF(0, inner.bottom(), width(), footHeight_ + 1),
                               QRectF(inner.right(), 0, width() - inner.right(), height())})
        painter.fillRect(side, t.surface);
    if (!inner.contains(camera_.toPixels({{}, scene_.size()}))) {
        for (const double y : {inner.top() - 1, inner.bottom()}) painter.fillRect(QRectF(0, y, width(), 1), t.divider);
        painter.fillRect(QRectF(inner.right(), inner.top(), 1, inner.height()), t.divider);
    }
    if (breadcrumbs_->isHidden())
        drawLabel(painter, QRectF(12, 0, 100, headHeight), "Graph", textFont(12, QFont::DemiBold), t.text);
    const double left = colourButton_->geometry().right() + 2 * barInset;
    drawLegend(&painter, {left, inner.bottom() + 4}, width() - left - barInset, scene_.colours().legend());
}

}  // namespace tidemark
