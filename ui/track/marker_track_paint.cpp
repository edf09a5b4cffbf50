#include <QPainter>
#include <QRegularExpression>
#include <algorithm>

#include "ui/tables/text_table.h"
#include "ui/theme/drawing_tools.h"
#include "ui/theme/words.h"
#include "ui/track/marker_track.h"

namespace tidemark {

void MarkerTrack::paintEvent(QPaintEvent* /*event*/) {
    QPainter painter(this);
    painter.fillRect(rect(), theme().surface);
    paintHeading(painter);
    if (stageCount() == 0) return;
    const Model& model = document_.model();
    for (const Stretch& stretch : document_.state().editor().stretches(document_.state().marked))
        if (boxOf(stretch.stages).intersects(bar())) paintStretch(painter, stretch);
    for (int stage = stageAt(bar().left()); stage <= stageAt(bar().right()); ++stage) paintStageLabel(painter, stage);
    for (int stage : document_.state().pinned)
        painter.fillRect(boxOf({stage, stage + 1}).adjusted(0, bar().height() - 3, 0, 0) & bar(), theme().text);

    const Range selected = model.stagesOf(document_.selection());
    if (use_ == Use::Window && !selected.empty() && boxOf(selected).intersects(bar()))
        drawRounded(painter, (boxOf(selected) & bar()).adjusted(1, 0, -1, 0), 2, Qt::transparent, theme().accent, 2);
    paintMarkers(painter);
}

QString MarkerTrack::heading() const {
    const Result& result = document_.result();
    const bool live = use_ == Use::Window;
    if (live && !document_.remark().isEmpty()) return literal(document_.remark().toStdString());
    if (result.model->step.backward.empty())
        return "Nothing is saved for a backward pass, so there is nothing to recompute.";
    if (!result.applicable)
        return QString("A schedule that PyTorch cannot apply.") +
               (live ? " Editing the track starts a plan that it can." : "");
    if (!result.plan.empty()) return sentenceCase(literal(result.planInWords));
    return live ? "None yet. Drag the marker to the right, double-click between two stages, or pick a plan on the "
                  "frontier."
                : "None.";
}

void MarkerTrack::paintHeading(QPainter& painter) const {
    QRectF line(12, 3, width() - 28, 26);
    line.adjust(drawLabel(painter, line, "Checkpoints", textFont(12, QFont::DemiBold), theme().text) + 14, 0, 0, 0);
    const QString text = heading();
    const QColor color = use_ == Use::Window && !document_.remark().isEmpty() ? theme().warning : theme().muted;
    const QFont font = textFont(textWidth(text, textFont()) <= line.width() ? 12 : 11);
    const QStringList lines =
        textWidth(text, font) <= line.width() ? QStringList(text) : wrappedLines(text, font, line.width());
    if (lines.size() > 1) line.setHeight(13);
    drawLabel(painter, line, lines.value(0), font, color);
    drawLabel(painter, line.translated(0, 13), lines.mid(1).join(' '), font, color);
}

void MarkerTrack::paintStretch(QPainter& painter, const Stretch& stretch) const {
    const Theme& t = theme();
    const Model& model = document_.model();
    const Result& result = document_.result();
    const bool simulated = result.model.get() == &model;
    const QColor held = t.tint(t.kept, t.dark ? 0.42 : 0.32), again = t.tint(t.recomputed, t.dark ? 0.6 : 0.66);

    for (int stage = stretch.stages.begin; stage < stretch.stages.end; ++stage) {
        QRectF cell = boxOf({stage, stage + 1}) & bar();
        if (cell.isEmpty()) continue;
        if (cell.width() > 3) cell.adjust(0, 0, -1, 0);
        const Range kernels = model.stages[stage].kernels;
        const bool whole =
            stretch.treatment == Treatment::Recomputed && (!simulated || result.recomputesWhole(kernels));
        const double share = whole ? 1 : (simulated ? result.recomputedShare(kernels) : 0);
        const bool nested = simulated && std::any_of(result.repeats.begin() + kernels.begin,
                                                     result.repeats.begin() + kernels.end, [](int n) { return n > 1; });
        painter.fillRect(cell, held);
        QRectF away = cell;
        away.setHeight(simulated ? std::ceil(result.offloadedShare(kernels) * cell.height()) : 0);
        cell.setTop(cell.bottom() - std::ceil(share * cell.height()));
        if (share > 0) painter.fillRect(cell, nested ? t.tint(t.recomputed.darker(115), t.dark ? 0.9 : 1) : again);
        if (!away.isEmpty()) painter.fillRect(away, t.tint(t.offloaded, t.dark ? 0.6 : 0.42));
    }

    if (gestures_.handles().empty()) return;
    const QRectF box = switchOf(stretch.stages).adjusted(1, 0, -2, 0);
    const bool hovered = gestures_.offered() == PlanEdit{PlanEdit::Kind::Toggle, stretch.stages.begin};
    if (hovered) drawRounded(painter, box, 3, t.divider);
    QString word = stretch.treatment == Treatment::Kept     ? "kept"
                   : stretch.treatment == Treatment::Partly ? "partly recomputed"
                                                            : "recomputed";
    if (simulated && result.offloadedShare(kernelsOf(model.stages, stretch.stages)) > 0)
        word = stretch.treatment == Treatment::Kept ? "kept or offloaded" : word + ", offloaded";
    if (isPinned(stretch.stages)) word += ", pinned";
    const QFont font = textFont(11);
    if (textWidth(word, font) > box.width() && stretch.treatment == Treatment::Partly && simulated) {
        const QString share =
            QString("%1%").arg(qRound(100 * result.recomputedShare(kernelsOf(model.stages, stretch.stages))));
        word = textWidth(share + " recomputed", font) <= box.width() ? share + " recomputed" : "↻ " + share;
    }
    if (textWidth(word, font) > box.width()) word = stretch.treatment == Treatment::Kept ? "–" : "↻";
    if (box.width() > 12) drawLabel(painter, box, word, font, hovered ? t.text : t.muted, Qt::AlignHCenter);
}

void MarkerTrack::paintStageLabel(QPainter& painter, int stage) const {
    const QRectF cell = (boxOf({stage, stage + 1}) & bar()).adjusted(2, 0, -3, 0);
    if (cell.width() < 8) return;
    const QFont font = textFont(11);
    // "model.layers.12" shortens to "layers.12" and then to "12".
    QString label = literal(document_.model().stages[stage].label);
    while (textWidth(label, font) > cell.width() && label.contains('.')) label = label.section('.', 1);
    static const QRegularExpression beforeNumber(R"(^.*\D(?=\d+$))");
    if (textWidth(label, font) > cell.width() && document_.model().stages[stage].isBlock) label.remove(beforeNumber);
    // Numbers that do not all fit their cells are shown at every fifth, as on a ruler.
    bool isNumber = false;
    const int number = label.toInt(&isNumber);
    if (isNumber && textWidth(QString(label.size(), '0'), font) > cell.width()) {
        if (number % 5 == 0)
            drawLabel(painter, cell.adjusted(-8, 0, 8, 0), label, font, theme().text, Qt::AlignHCenter);
    } else if (textWidth(label, font) <= cell.width() || cell.width() > 34) {
        drawLabel(painter, cell, label, font, theme().text, Qt::AlignHCenter);
    }
}

void MarkerTrack::paintMarkers(QPainter& painter) const {
    const Theme& t = theme();
    const auto paint = [&](int marker, bool active) {
        const double x = xOf(marker);
        if (x < bar().left() || x > bar().right()) return false;
        painter.fillRect(QRectF(x - 1, bar().top(), 1, bar().height()), active ? t.accent : t.critical);
        drawMarkerHandle(painter, {x - 0.5, bar().top() + 2}, active ? t.accent : t.critical, active ? 1.15 : 1);
        return true;
    };
    const Result& result = document_.result();
    const std::vector<int> markers = use_ == Use::Window ? gestures_.handles() : document_.state().marked.markers;
    for (std::size_t i = 0; i < markers.size(); ++i) {
        const int marker = markers[i];
        const bool shown = paint(marker, gestures_.isActive(marker) || (gestures_.current == marker && hasFocus()));
        if (!shown || marker == 0 || result.model != document_.state().model) continue;
        const double end = std::min(bar().right(), i + 1 < markers.size() ? xOf(markers[i + 1]) - 7 : bar().right());
        const QRectF room(QPointF(xOf(marker) + 7, bar().top() - 13), QPointF(end, bar().top() - 1));
        const QString held = bytesText(result.cuts[marker].held);
        if (textWidth(held, textFont(10)) <= room.width()) drawLabel(painter, room, held, textFont(10), t.muted);
    }
    if (const auto& edit = gestures_.offered(); edit && edit->kind == PlanEdit::Kind::Add) {
        painter.setOpacity(0.55);
        paint(edit->at, true);
    }
}

}  // namespace tidemark
