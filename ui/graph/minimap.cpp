#include "ui/graph/minimap.h"

#include <QMouseEvent>
#include <QPainter>
#include <algorithm>

#include "ui/theme/drawing_tools.h"

namespace tidemark {
namespace {

constexpr int mapPadding = 5, narrowestMap = 44;

}  // namespace

Minimap::Minimap(const GraphScene& scene, QWidget* view) : QWidget(view), scene_(scene) {
    setObjectName("minimap");
    setAccessibleName("Minimap");
    setCursor(Qt::PointingHandCursor);
    const auto outdate = [this] {
        marks_.clear();
        update();
    };
    connect(&scene, &GraphScene::drawn, this, outdate);
    connect(&scene, &GraphScene::restyled, this, outdate);
    connect(&scene, &GraphScene::replanned, this, outdate);
}

void Minimap::follow(const QRectF& visible, QSize room) {
    visible_ = visible;
    // A deep model's drawing is a thread at its true proportions, so it is widened.
    const QSize fitted =
        scene_.size().scaled(room, Qt::KeepAspectRatio).toSize().expandedTo({narrowestMap, narrowestMap});
    if (fitted != size()) marks_.clear();
    resize(fitted);
    update();
}

QTransform Minimap::toMap() const {
    const QSizeF whole = scene_.size().expandedTo({1, 1});
    return {(width() - 2 * mapPadding) / whole.width(),   0,          0,
            (height() - 2 * mapPadding) / whole.height(), mapPadding, mapPadding};
}

void Minimap::sketch() {
    const auto& boxes = scene_.drawing().boxes;
    const QTransform transform = toMap();
    QRect last;
    for (int i = 0; i < boxes.size();) {
        GraphScene::Box box = boxes[i];
        QRectF mark = transform.mapRect(scene_.rectOf(box));
        box.open = box.open && mark.width() * box.size.y * transform.m22() > 8.0 * scene_.nodeOf(box).children.size();
        i = box.open ? i + 1 : box.end;
        if (std::exchange(last, mark.toRect()) == mark.toRect()) continue;
        const GraphColours::Look look = scene_.colours().lookOf(box);
        const bool plain = look.fill == theme().surface || look.outline.alpha() == 0;
        QColor wash = theme().text;
        wash.setAlphaF(0.05F);
        for (const QRectF& piece : scene_.piecesOf(box)) {
            mark = transform.mapRect(piece);
            marks_.emplace_back(QRectF(mark.topLeft(), mark.size().expandedTo({1, 1})),
                                box.open ? wash : (plain ? theme().border : look.outline));
        }
    }
}

void Minimap::paintEvent(QPaintEvent* /*event*/) {
    if (marks_.empty()) sketch();
    QPainter painter(this);
    const QRectF inside = QRectF(rect()).adjusted(0.5, 0.5, -0.5, -0.5);
    drawRounded(painter, inside, 5, theme().surface, theme().divider);
    for (const auto& [mark, color] : marks_) painter.fillRect(mark, color);
    QRectF frame = toMap().mapRect(visible_);
    const QSizeF lack = (QSizeF(5, 5) - frame.size()).expandedTo({0, 0}) / 2;
    frame.adjust(-lack.width(), -lack.height(), lack.width(), lack.height());
    QColor wash = theme().accent;
    wash.setAlphaF(0.1F);
    drawRounded(painter, frame & inside.adjusted(1, 1, -1, -1), 2, wash, theme().accent);
}

void Minimap::changeEvent(QEvent* event) {
    if (event->type() == QEvent::PaletteChange) marks_.clear();
}

void Minimap::mouseMoveEvent(QMouseEvent* event) {
    if (event->buttons() & Qt::LeftButton) onMove(toMap().inverted().map(event->position()));
}

}  // namespace tidemark
