#include "ui/shell/notices.h"

#include <QBoxLayout>
#include <QLabel>
#include <QPainter>
#include <QPushButton>
#include <QStatusBar>
#include <QVariantAnimation>

#include "src/document/document.h"
#include "ui/theme/drawing_tools.h"
#include "ui/theme/words.h"
#include "ui/widgets/parts.h"

namespace tidemark {
namespace {

/// The name of the running work, with a turning arc.
class Activity : public QWidget {
public:
    explicit Activity(Jobs& jobs) : jobs_(jobs) {
        setFixedWidth(420);
        turn_.setStartValue(0);
        turn_.setEndValue(24);
        turn_.setDuration(1000);
        turn_.setLoopCount(-1);
        connect(&turn_, &QVariantAnimation::valueChanged, this, qOverload<>(&QWidget::update));
    }

protected:
    void showEvent(QShowEvent* /*event*/) override { turn_.start(); }
    void hideEvent(QHideEvent* /*event*/) override { turn_.stop(); }
    void paintEvent(QPaintEvent* /*event*/) override {
        QPainter painter(this);
        const double used = drawLabel(painter, rect().adjusted(20, 0, 0, 0), literal(jobs_.activity().toStdString()),
                                      textFont(11), theme().text, Qt::AlignRight);
        painter.setRenderHint(QPainter::Antialiasing);
        painter.setPen(QPen(theme().accent, 1.6));
        painter.drawArc(QRectF(width() - used - 17, height() / 2.0 - 5, 10, 10), -240 * turn_.currentValue().toInt(),
                        16 * 270);
    }

private:
    Jobs& jobs_;
    QVariantAnimation turn_;
};

void paintBanner(QWidget& banner, const QColor& color) {
    QPainter painter(&banner);
    painter.fillRect(banner.rect(), theme().tint(color, 0.13));
    painter.fillRect(0, 0, 3, banner.height(), color);
}

QString summaryOf(const Result& result) {
    const Model& model = *result.model;
    const LaneLoad link = result.evaluation.lanes.communication();
    const QString sent =
        QString(" · each device sends %1 a step in %2, %3 of it not hidden")
            .arg(bytesText(result.evaluation.sentBytes()), secondsText(link.seconds), secondsText(link.exposedSeconds));
    return QString("%1 · %2 of parameters · %3")
               .arg(countText(model.step.graph->ops.count(), "operator"), bytesText(model.step.parameterBytes),
                    literal(describe(model.step.setup))) +
           (link.bytes > 0 ? sent : "");
}

}  // namespace

ErrorBanner::ErrorBanner(Document& document) : message_(new QLabel) {
    message_->setObjectName("error");
    message_->setTextFormat(Qt::PlainText);
    message_->setWordWrap(true);
    message_->setTextInteractionFlags(Qt::TextSelectableByMouse);
    QPushButton* dismiss = buttonOf("Dismiss", "dismiss", true);
    setLayout(rowOf({message_, dismiss}, {15, 4, 8, 4}));
    hide();
    connect(dismiss, &QPushButton::clicked, this, &QWidget::hide);
    connect(&document, &Document::opened, this, &QWidget::hide);
    connect(&document, &Document::projectSaved, this, &QWidget::hide);
    connect(&document.history(), &QUndoStack::indexChanged, this, &QWidget::hide);
    connect(&document.jobs(), &Jobs::failed, this, [this](const QString& message) {
        constexpr int longest = 700;
        message_->setText(message.size() > longest ? message.left(longest) + "…" : message);
        show();
    });
}

void ErrorBanner::paintEvent(QPaintEvent* /*event*/) {
    paintBanner(*this, theme().bad);
}

Offer::Offer(const char* name) {
    setObjectName(name);
    hide();
}

void Offer::make(const QString& text, const std::vector<std::pair<QString, std::function<void()>>>& choices) {
    // One of the old buttons may be the one that is being clicked.
    for (QWidget* old : findChildren<QWidget*>()) {
        old->setObjectName("");
        old->hide();
        old->deleteLater();
    }
    delete layout();
    setAccessibleName(text);
    QBoxLayout* row = rowOf({new Caption(text, &Theme::text), nullptr}, {15, 4, 8, 4});
    setLayout(row);
    for (const auto& [title, action] : choices) {
        const bool suggested = title == choices.front().first;
        QPushButton* button = buttonOf(title, qPrintable(objectName() + title), !suggested);
        button->setProperty("primary", suggested);
        connect(button, &QPushButton::clicked, this, action);
        row->addWidget(button);
    }
    show();
}

void Offer::paintEvent(QPaintEvent* /*event*/) {
    paintBanner(*this, theme().accent);
}

void showActivity(QStatusBar& bar, Document& document) {
    auto* summary = new Caption({}, &Theme::muted, textFont(11));
    auto* activity = new Activity(document.jobs());
    QPushButton* stop = buttonOf("Stop", "stop");
    stop->setFixedHeight(19);
    bar.setSizeGripEnabled(false);
    bar.setFixedHeight(26);
    bar.setContentsMargins(10, 0, 10, 0);
    bar.addWidget(summary, 1);
    bar.addPermanentWidget(activity);
    bar.addPermanentWidget(stop);
    Jobs* jobs = &document.jobs();
    const auto follow = [=] {
        for (QWidget* widget : std::initializer_list<QWidget*>{activity, stop})
            widget->setVisible(!jobs->activity().isEmpty());
    };
    QObject::connect(stop, &QPushButton::clicked, jobs, &Jobs::stop);
    QObject::connect(jobs, &Jobs::changed, &bar, follow);
    QObject::connect(&document, &Document::resultChanged, &bar,
                     [=, &document] { summary->setText(summaryOf(document.result())); });
    follow();
}

}  // namespace tidemark
