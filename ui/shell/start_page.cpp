#include "ui/shell/start_page.h"

#include <QApplication>
#include <QBoxLayout>
#include <QDir>
#include <QKeyEvent>
#include <QLabel>
#include <QPainter>
#include <QPushButton>

#include "src/document/jobs.h"
#include "src/document/paths.h"
#include "src/io/config/config_file.h"
#include "ui/shell/file_actions.h"
#include "ui/shell/habits.h"
#include "ui/shell/samples.h"
#include "ui/theme/drawing_tools.h"
#include "ui/theme/words.h"
#include "ui/widgets/parts.h"

namespace tidemark {
namespace {

constexpr int startColumnWidth = 290, startCardHeight = 44, startCardsShown = 6;

/// A file to open, as a title over a line of detail.
class FileCard : public QAbstractButton {
public:
    FileCard(FileActions& files, const QString& file, const QString& title, const QString& detail) {
        setObjectName(QFileInfo(file).fileName());
        setAccessibleName(title);
        setAccessibleDescription(detail);
        setFixedSize(startColumnWidth, startCardHeight);
        setAttribute(Qt::WA_Hover);
        setCursor(Qt::PointingHandCursor);
        connect(this, &QAbstractButton::clicked, &files, [&files, file] { files.open(pathOf(file)); });
    }

protected:
    void keyPressEvent(QKeyEvent* event) override {
        event->key() == Qt::Key_Return || event->key() == Qt::Key_Enter ? click()
                                                                        : QAbstractButton::keyPressEvent(event);
    }
    void paintEvent(QPaintEvent* /*event*/) override {
        const Theme& t = theme();
        QPainter painter(this);
        if (underMouse() || hasFocus())
            drawRounded(painter, QRectF(rect()).adjusted(1, 1, -1, -1), 6, t.tint(t.text, isDown() ? 0.1 : 0.05),
                        hasFocus() ? t.accent : Qt::transparent);
        drawLabel(painter, {12, 5, width() - 24.0, 18}, accessibleName(), textFont(13, QFont::Medium), t.accent);
        drawLabel(painter, {12, 23, width() - 24.0, 16}, accessibleDescription(), textFont(11), t.muted, Qt::AlignLeft,
                  Qt::ElideMiddle);
    }
};

QWidget* startColumn(const QString& title, const std::vector<QWidget*>& items) {
    auto* column = new QWidget;
    column->setFixedWidth(startColumnWidth);
    QBoxLayout* layout = columnIn(column);
    layout->addLayout(rowOf({new Caption(title, &Theme::text, textFont(13, QFont::DemiBold)), nullptr}, {12, 0, 0, 6}));
    for (QWidget* item : items) layout->addWidget(item);
    layout->addStretch();
    return column;
}

QWidget* recentColumn(FileActions& files, const Habits& habits) {
    std::vector<QWidget*> cards;
    for (const QString& file : habits.recentFiles()) {
        const QFileInfo info(file);
        QString folder = info.path();
        if ((folder + '/').startsWith(QDir::homePath() + '/')) folder.replace(0, QDir::homePath().size(), "~");
        const std::string name =
            info.fileName() == "config.json" ? nameOfModel(pathOf(file)) : info.fileName().toStdString();
        if (info.exists() && cards.size() < startCardsShown)
            cards.push_back(new FileCard(files, file, literal(name), literal(folder.toStdString())));
    }
    QWidget* column = startColumn("Recent", cards);
    if (cards.empty()) column->hide();
    return column;
}

QWidget* helpColumn() {
    auto* help = new QLabel(
        "<p>Capture its graph in PyTorch. No weights are written, and the meta device works too.</p>"
        "<pre>import tidemark\ntidemark.capture(model, args,\n                 \"model.pt2\")</pre>"
        "<p>A Hugging Face config.json, and ONNX, JSON and DOT graphs, open as they are.</p>"
        "<p>Already out of memory? A CUDA memory snapshot of the run opens too.</p>");
    help->setWordWrap(true);
    help->setTextInteractionFlags(Qt::TextSelectableByMouse);
    help->setContentsMargins(12, 6, 24, 0);
    return startColumn("Your own model", {help});
}

/// A config takes seconds to open, and the corner of an empty window is easily missed.
QBoxLayout* hintOrProgress(Jobs& jobs) {
    auto* hint = new Caption("or drop a model, a config.json, a snapshot or a project here");
    auto* progress = new Caption("Opening", &Theme::accent, textFont(hint->font().pixelSize(), QFont::DemiBold));
    progress->setObjectName("progress");
    progress->hide();
    QObject::connect(&jobs, &Jobs::changed, progress, [=, &jobs] {
        const QString activity = jobs.activity();
        progress->setText(literal(activity.toStdString()) + "…");
        progress->updateGeometry();
        progress->setVisible(!activity.isEmpty());
        hint->setVisible(activity.isEmpty());
    });
    return rowOf({nullptr, hint, progress, nullptr});
}

}  // namespace

QWidget* startPage(FileActions& files, Habits& habits, Jobs& jobs) {
    const auto centred = [](QWidget* widget) { return rowOf({nullptr, widget, nullptr}); };
    auto* icon = new QLabel;
    icon->setPixmap(QApplication::windowIcon().pixmap({56, 56}, icon->devicePixelRatio()));
    QPushButton* open = buttonOf("Open…", "openModel");
    open->setProperty("primary", true);
    open->setAutoDefault(true);
    open->setFixedSize(150, 32);
    QObject::connect(open, &QPushButton::clicked, &files, &FileActions::askToOpen);
    std::vector<QWidget*> samples;
    for (const Sample& sample : bundledSamples())
        samples.push_back(new FileCard(files, sample.file, sample.title, sample.description));

    auto* page = new QWidget;
    page->setObjectName("start");
    QBoxLayout* column = columnIn(page);
    column->addStretch(4);
    column->addLayout(
        rowOf({nullptr, icon, new Caption("Tidemark", &Theme::text, textFont(32, QFont::DemiBold)), nullptr}, {}, 14));
    column->addSpacing(8);
    column->addLayout(
        centred(new Caption("See where training memory goes, and make the run fit.", &Theme::muted, textFont(15))));
    column->addSpacing(20);
    column->addLayout(centred(open));
    column->addSpacing(6);
    column->addLayout(hintOrProgress(jobs));
    column->addSpacing(32);
    const auto half = samples.begin() + (std::ssize(samples) + 1) / 2;
    QBoxLayout* lists =
        rowOf({nullptr, recentColumn(files, habits), helpColumn(), startColumn("Samples", {samples.begin(), half}),
               startColumn(" ", {half, samples.end()}), nullptr},
              {}, 12);
    column->addLayout(lists);
    column->addStretch(5);
    QObject::connect(&habits, &Habits::recentFilesChanged, page, [lists, &files, &habits] {
        QWidget* old = lists->itemAt(1)->widget();
        delete lists->replaceWidget(old, recentColumn(files, habits));
        old->hide();
        old->deleteLater();
    });
    page->setFocusProxy(open);
    return page;
}

}  // namespace tidemark
