#include "ui/headline/headline.h"

#include <QBoxLayout>
#include <QMessageBox>
#include <QMouseEvent>
#include <QPainter>
#include <QToolTip>

#include <QRegularExpression>
#include <map>
#include "analysis/simulation/story.h"
#include "ui/theme/drawing_tools.h"
#include "ui/theme/words.h"
#include "ui/widgets/parts.h"

namespace tidemark {
namespace {

// Fixed columns, so that nothing shifts while the figures follow a drag.
constexpr std::array<double, 3> figureColumns{12, 256, 400};
constexpr int headlineHeight = 76, storyLineHeight = 17, widestStory = 1200, moreLinkWidth = 50;

/// Words of one colour and weight on one line.
struct FlowedPiece {
    Remark words;
    bool strong = false;
    double length = 0;
    int line = 0;
    double x = 0;

    QFont font() const { return textFont(12, strong ? QFont::DemiBold : QFont::Normal); }
};

using SentenceWords = std::vector<FlowedPiece>;

/// Amounts stand out, and stay with their units.
SentenceWords wordsOfSentence(const Remark& sentence) {
    static const QRegularExpression token(R"((\+?[\d.]+(?: [KMGTP]iB|%)\S*)|\S+)");
    SentenceWords words;
    for (const QRegularExpressionMatch& match : token.globalMatch(sentence.text)) {
        words.push_back(
            {{match.captured(), sentence.color}, match.lastCapturedIndex() == 1 && sentence.color != &Theme::muted});
        words.back().length = textWidth(words.back().words.text, words.back().font());
    }
    return words;
}

/// Sentences that run on as one paragraph.
std::vector<FlowedPiece> flowOf(const std::vector<SentenceWords>& sentences, double width) {
    const double space = textWidth(" ", textFont());
    std::vector<FlowedPiece> pieces;
    int line = 0;
    double x = 0;
    for (const SentenceWords& sentence : sentences) {
        for (const FlowedPiece& word : sentence) {
            if (x > 0 && x + word.length > width) {
                ++line;
                x = 0;
            }
            if (x > 0 && pieces.back().strong == word.strong && pieces.back().words.color == word.words.color)
                pieces.back().words.text += ' ' + word.words.text;
            else
                pieces.push_back({word.words, word.strong, 0, line, x});
            x += word.length + space;
        }
    }
    return pieces;
}

int linesIn(const std::vector<FlowedPiece>& pieces) {
    return pieces.empty() ? 0 : pieces.back().line + 1;
}

bool isAlarming(const Remark& remark) {
    return remark.color == &Theme::bad || remark.color == &Theme::warning;
}

}  // namespace

Headline::Headline(Document& document, QWidget* button) : document_(document), button_(button) {
    setObjectName("headline");
    setAccessibleName("Result");
    setMinimumHeight(headlineHeight);
    if (button) setMaximumHeight(headlineHeight);
    setAttribute(Qt::WA_OpaquePaintEvent);
    if (button) setLayout(rowOf({nullptr, button}, {12, 0, 12, 0}));
    connect(&document, &Document::resultChanged, this, &Headline::refresh);
    connect(&document, &Document::modelChanged, this, qOverload<>(&QWidget::update));
    connect(&document, &Document::stateChanged, this, [this, notes = document.state().notes]() mutable {
        if (std::exchange(notes, document_.state().notes) != document_.state().notes) refresh();
    });
    connect(&document.search(), &Search::frontierChanged, this, &Headline::refresh);
    refresh();
}

void Headline::refresh() {
    figures_ = figuresOf(document_);
    sentences_.clear();
    std::multimap<int, int> ranked;
    const auto add = [&](const Remark& sentence, int rank) {
        if (sentence.text.isEmpty()) return;
        ranked.emplace(rank, sentences_.size());
        sentences_.push_back(sentence);
    };
    const Story story = storyOf(document_.result());
    add({literal(story.problem), &Theme::text}, 0);
    add({literal(story.cause), &Theme::text}, 2);
    add({literal(story.plan), &Theme::text}, 0);
    add({literal(story.cost), &Theme::text}, 0);
    if (const QStringList lines = recommendationOf(document_.state()); !lines.empty())
        add({"Recommendation: " + lines.join(' '), &Theme::accent}, 3);
    for (const Remark& remark : remarksOf(document_))
        add(remark, isAlarming(remark) ? 1 : remark.color == &Theme::muted ? 4 : 2);
    byUrgency_.clear();
    for (const auto& [rank, index] : ranked) byUrgency_.push_back(index);

    QStringList spoken;
    for (const Figure& figure : figures_)
        spoken << figure.caption + ' ' + figure.value + ' ' + figure.badge + figure.detail;
    setAccessibleDescription((spoken + details()).join('\n'));
    update();
}

QRectF Headline::wordsBox(int width) const {
    const double right = button_ ? button_->x() - moreLinkWidth - 14 : width - 12;
    return {figureColumns.back(), 3, std::min<double>(right - figureColumns.back(), widestStory), height() - 7.0};
}

int Headline::heightForWidth(int width) const {
    std::vector<SentenceWords> all;
    std::ranges::transform(sentences_, std::back_inserter(all), wordsOfSentence);
    return std::max(headlineHeight, 8 + storyLineHeight * linesIn(flowOf(all, wordsBox(width).width())));
}

QStringList Headline::details() const {
    QStringList lines;
    for (const Remark& note : sentences_) lines << note.text;
    const Result& result = document_.result();
    lines << needText(result);
    if (result.step().setup.device.backend == Backend::Cuda)
        lines << "PyTorch would report max_memory_allocated " + bytesText(result.deviceUse().allocatedBytes) +
                     " and max_memory_reserved " + bytesText(result.deviceUse().reservedBytes);
    return lines;
}

void Headline::paintEvent(QPaintEvent* /*event*/) {
    const Theme& t = theme();
    QPainter painter(this);
    painter.fillRect(rect(), t.surface);
    painter.fillRect(0, height() - 1, width(), 1, t.divider);
    if (document_.isCapturingAgain() || document_.setup() != document_.result().model->step.setup)
        painter.setOpacity(0.45);

    for (std::size_t i = 0; i + 1 < figureColumns.size(); ++i) {
        const Figure& figure = figures_[i];
        const double x = figureColumns[i], room = figureColumns[i + 1] - x - 10;
        drawLabel(painter, {x, 7, room, 16}, figure.caption, textFont(11, QFont::Medium), t.muted);
        const double used = drawLabel(painter, {x, 23, room, 28}, figure.value, textFont(24, QFont::DemiBold), t.text);
        drawLabel(painter, {x, 52, room, 16}, figure.detail, textFont(11), t.muted);
        if (figure.badge.isEmpty()) continue;
        const QFont font = textFont(12, QFont::DemiBold);
        const QRectF badge(x + std::max(used + 10, 112.0), 27, textWidth(figure.badge, font) + 16, 20);
        drawRounded(painter, badge, 10, t.tint(t.*figure.badgeColor, 0.15));
        drawLabel(painter, badge, figure.badge, font, t.*figure.badgeColor, Qt::AlignHCenter);
    }

    paintWords(painter);
}

void Headline::paintWords(QPainter& painter) const {
    const QRectF box = wordsBox(width());
    std::vector<SentenceWords> shown(sentences_.size());
    int omitted = 0;
    bool alarming = false;
    for (const int index : byUrgency_) {
        shown[index] = wordsOfSentence(sentences_[index]);
        // The small print does not get to crowd the story.
        const double room = box.height() - (button_ && sentences_[index].color == &Theme::muted ? storyLineHeight : 0);
        if (linesIn(flowOf(shown, box.width())) * storyLineHeight <= room) continue;
        shown[index] = {};
        ++omitted;
        alarming |= isAlarming(sentences_[index]);
    }
    const std::vector<FlowedPiece> pieces = flowOf(shown, box.width());
    const double top = std::round(box.center().y() - linesIn(pieces) * storyLineHeight / 2.0);
    const auto restOf = [&](int line, double x) {
        return QRectF(box.left() + x, top + line * storyLineHeight, box.width() + moreLinkWidth + 10 - x,
                      storyLineHeight);
    };
    double end = 0;
    for (const FlowedPiece& piece : pieces)
        end =
            piece.x + 8 +
            drawLabel(painter, restOf(piece.line, piece.x), piece.words.text, piece.font(), theme().*piece.words.color);
    if (omitted > 0)
        drawLabel(painter, restOf(std::max(0, linesIn(pieces) - 1), end), QString("%1 more").arg(omitted),
                  textFont(12, QFont::Medium), alarming ? theme().warning : theme().accent);
}

void Headline::mouseReleaseEvent(QMouseEvent* event) {
    if (event->button() == Qt::LeftButton && event->position().x() >= figureColumns.back()) showDetails();
}

void Headline::showDetails() {
    auto* box =
        new QMessageBox(QMessageBox::NoIcon, "About these figures", details().join("\n\n"), QMessageBox::Close, this);
    box->setTextFormat(Qt::PlainText);
    box->setAttribute(Qt::WA_DeleteOnClose);
    box->open();
}

bool Headline::event(QEvent* event) {
    if (event->type() != QEvent::ToolTip) return QWidget::event(event);
    QToolTip::showText(static_cast<QHelpEvent*>(event)->globalPos(),
                       toolTipOf(QStringList("About these figures") + details()), this);
    return true;
}

}  // namespace tidemark
