#include "ui/snapshot/snapshot_summary.h"

#include <QBoxLayout>
#include <QLabel>

#include "ui/theme/words.h"
#include "ui/widgets/parts.h"
#include "ui/widgets/titles.h"

namespace tidemark {
namespace {

/// A caption, a value and a detail, one above the other.
class LargeFigure : public QWidget {
public:
    explicit LargeFigure(const QString& caption)
        : value_(new Caption({}, &Theme::text, textFont(24, QFont::DemiBold))),
          detail_(new Caption({}, &Theme::muted, textFont(11))) {
        setAccessibleName(caption);
        setMaximumWidth(250);
        QBoxLayout* column = columnIn(this);
        column->addWidget(new Caption(caption, &Theme::muted, textFont(11, QFont::Medium)));
        column->addWidget(value_);
        column->addWidget(detail_);
    }

    void set(Bytes bytes, const QString& detail) {
        value_->setText(bytesText(bytes));
        detail_->setText(detail);
    }

private:
    Caption *value_, *detail_;
};

/// A sentence that wraps, after a coloured word.
class Finding : public QWidget {
public:
    Finding(const char* name, const QString& word, QColor Theme::*color) : text_(new QLabel) {
        text_->setObjectName(name);
        text_->setTextFormat(Qt::PlainText);
        text_->setWordWrap(true);
        text_->setTextInteractionFlags(Qt::TextSelectableByMouse);
        text_->setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Preferred);
        auto* heading = new Caption(word, color, textFont(12, QFont::DemiBold));
        heading->setFixedWidth(104);
        setLayout(rowOf({heading, text_}));
    }

    /// It hides without one.
    void say(const QString& sentence) {
        text_->setText(sentence);
        setVisible(!sentence.isEmpty());
    }

private:
    QLabel* text_;
};

QString differenceText(Bytes bytes, Bytes from, const QString& what) {
    return bytes == from ? "the same as " + what
                         : bytesText(std::abs(bytes - from)) + (bytes < from ? " below " : " above ") + what;
}

}  // namespace

QWidget* snapshotSummary(OpenSnapshot& open) {
    const snapshot::History& history = open.history();
    const bool hasHistory = !history.gpu.events.empty();
    auto* requested = new LargeFigure(hasHistory ? "Most requested" : "Requested");
    auto* reserved = new LargeFigure(hasHistory ? "Most reserved" : "Reserved");
    auto *expandable = new LargeFigure("With expandable segments"), *predicted = new LargeFigure("Predicted");
    auto* failure = new Finding("whyFailed", "Out of memory", &Theme::bad);
    auto* comparison = new Finding("comparison", "Model", &Theme::text);
    auto* caveats = new Finding("caveats", "Note", &Theme::muted);

    auto* summary = new Strip(&Theme::surface);
    QBoxLayout* column = columnIn(summary);
    column->setContentsMargins(12, 4, 12, 7);
    QBoxLayout* figures = rowOf({});
    for (LargeFigure* figure : {requested, reserved, expandable, predicted}) figures->addWidget(figure, 1);
    figures->addStretch();
    column->addLayout(figures);
    column->addSpacing(3);
    for (Finding* finding : {failure, comparison, caveats}) column->addWidget(finding);

    requested->set(history.peakBytes(), "in " + countText(std::ssize(history.aliveAt(history.peak)), "allocation"));
    reserved->set(history.mostReserved,
                  differenceText(history.mostReserved, history.peakBytes(), "what was requested"));
    if (const auto& replay = open.gpu().expandable)
        expandable->set(replay->mostReserved,
                        differenceText(replay->mostReserved, history.mostReserved, "what was reserved"));
    expandable->setVisible(open.gpu().expandable.has_value());
    QStringList notes;
    if (history.failures.size() > 1)
        notes << countText(std::ssize(history.failures), "allocation") + " failed; click a red line to ask why.";
    for (const std::string& caveat : caveatsOf(open.study(), open.gpu())) notes << literal(caveat);
    caveats->say(notes.join(' '));

    const auto follow = [=, &open] {
        const snapshot::Overlay* overlay = open.overlay();
        failure->say(open.failure() ? literal(open.failure()->sentence) : "");
        comparison->say(overlay ? literal(overlay->sentence()) : "");
        predicted->setVisible(overlay != nullptr);
        if (overlay) predicted->set(overlay->predictedPeak, "for " + modelTitle(open.document()) + ", with workspace");
    };
    QObject::connect(&open, &OpenSnapshot::changed, summary, follow);
    follow();
    return summary;
}

}  // namespace tidemark
