#include "ui/advice/layout_panel.h"

#include <QBoxLayout>
#include <QLineEdit>
#include <QMenu>
#include <QMessageBox>
#include <QPainter>
#include <QPushButton>
#include <QStyledItemDelegate>

#include "analysis/step/sizes.h"
#include "src/document/layout_question.h"
#include "src/io/framework_settings.h"
#include "ui/advice/layout_chart.h"
#include "ui/advice/layout_table.h"
#include "ui/tables/rows.h"
#include "ui/tables/table_actions.h"
#include "ui/theme/words.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/file_dialogs.h"
#include "ui/widgets/parts.h"
#include "ui/widgets/titles.h"

namespace tidemark {
namespace {

class TrialRows : public QStyledItemDelegate {
public:
    using Paint = std::function<void(QPainter&, const QRectF&, int)>;

    TrialRows(QObject* owner, Paint paint) : QStyledItemDelegate(owner), paint_(std::move(paint)) {}

    QSize sizeHint(const QStyleOptionViewItem& /*option*/, const QModelIndex& /*index*/) const override {
        return {1, layoutRowHeight};
    }

    void paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override {
        const bool byKeys =
            (option.state & QStyle::State_HasFocus) && (option.state & QStyle::State_KeyboardFocusChange);
        if (byKeys || (option.state & QStyle::State_MouseOver)) painter->fillRect(option.rect, theme().chrome);
        paint_(*painter, option.rect, index.row());
    }

private:
    Paint paint_;
};

}  // namespace

LayoutPanel::LayoutPanel(Document& document)
    : document_(document),
      status_(new Caption({}, &Theme::muted, textFont(11))),
      chart_(new LayoutChart([this](const LayoutTrial& trial) { adopt(trial); })),
      list_(new RowList),
      lane_(document.jobs()) {
    setObjectName("layoutPanel");
    status_->setObjectName("layoutStatus");
    QBoxLayout *column = columnIn(this), *body = rowOf({}, {}, 0);
    column->addLayout(controls());
    body->addWidget(chart_, 4);
    body->addWidget(rows(), 5);
    column->addLayout(body, 1);

    lane_.onIdle = [this] {
        if (progress_ == Progress::Running) progress_ = Progress::Stopped;
        showResults();
    };
    connect(&document, &Document::stateChanged, this, &LayoutPanel::follow);
    restore(document.views().saved()[layoutQuestion::view].toObject());
    document.views().keep(
        this, layoutQuestion::view,
        [this] {
            return QJsonObject{{layoutQuestion::ranks, ranks_},
                               {layoutQuestion::globalBatch, static_cast<qint64>(globalBatch_)}};
        },
        [this](const QJsonObject& saved) { restore(saved); });
}

bool LayoutPanel::isWanted(Document& document) {
    const QJsonObject saved = document.views().saved()[layoutQuestion::view].toObject();
    return document.setup().mode == Mode::Train &&
           (saved[layoutQuestion::ranks].toInt() > 0 || saved[layoutQuestion::globalBatch].toInteger() > 0 ||
            !layoutOf(document.model().step).isDataParallel());
}

void LayoutPanel::restore(const QJsonObject& saved) {
    ranks_ = std::clamp(saved[layoutQuestion::ranks].toInt(), 0, mostDevices);
    globalBatch_ = std::clamp<std::int64_t>(saved[layoutQuestion::globalBatch].toInteger(), 0, largestSize);
    follow();
}

QLayout* LayoutPanel::controls() {
    const auto field = [this](const QString& name, std::int64_t most, const std::function<void(std::int64_t)>& take) {
        return namedField(name, 56, this, [=, this](const QString& text) {
            document_.jobs().attempt([&] {
                take(text.isEmpty() ? 0 : namingFile(name.toStdString(), [&] {
                    return parseCount(text.toStdString(), most);
                }));
            });
            follow();
        });
    };
    ranksField_ = field("Devices", mostDevices, [this](std::int64_t count) { ranks_ = static_cast<int>(count); });
    ranksField_->setObjectName("layoutDevices");
    batchField_ = field("Global batch", largestSize, [this](std::int64_t count) { globalBatch_ = count; });
    batchField_->setToolTip("Samples in one update, on all devices together");
    QPushButton* fewest = buttonOf("Fewest devices", "fewestDevices");
    fewest->setToolTip("Find the fewest devices on which a layout fits");
    connect(fewest, &QPushButton::clicked, this, [this] { search(true); });
    stop_ = buttonOf("Stop", "stopLayouts");
    connect(stop_, &QPushButton::clicked, this, [this] {
        if (progress_ != Progress::Running) return search(false);
        lane_.cancel();
        progress_ = Progress::Stopped;
        showResults();
    });
    QPushButton* exports = buttonOf("Export", "exportLayout");
    exports->setToolTip("Write the present layout and its checkpoints as a framework's settings");
    exports->setMenu(new QMenu(exports));
    for (const Recipe framework : exportedFrameworks)
        exports->menu()->addAction("Export " + literal(choiceOf(framework).label) + " settings…", this,
                                   [this, framework] { exportAs(framework); });

    QBoxLayout* row = rowOf({}, {12, 4, 8, 2});
    addLabelled(row, ranksField_);
    addLabelled(row, batchField_);
    row->addWidget(fewest);
    row->addSpacing(4);
    row->addWidget(status_, 1);
    row->addWidget(stop_);
    row->addWidget(exports);
    return row;
}

QWidget* LayoutPanel::rows() {
    list_->setObjectName("layouts");
    list_->setAccessibleName("Layouts");
    list_->setMinimumHeight(layoutRowHeight);
    list_->viewport()->setCursor(Qt::PointingHandCursor);
    list_->setVerticalScrollMode(QAbstractItemView::ScrollPerPixel);
    list_->setItemDelegate(new TrialRows(list_, [this](QPainter& painter, const QRectF& box, int row) {
        if (row < std::ssize(results_->trials)) paintTrial(painter, box, results_->trials[row], row == present_);
    }));
    list_->rowAt = [this](int row) {
        if (row >= std::ssize(results_->trials)) return Row();
        const LayoutTrial& trial = results_->trials[row];
        return Row{.label = literal(trial.layout.degrees()),
                   .detail = literal(trial.details()),
                   .value = literal(trial.rate())};
    };
    list_->explain = [this](int row) { return linesOfTrial(results_->trials[row]); };
    list_->onChosen = [this](int row) { adopt(results_->trials[row]); };
    list_->setMouseTracking(true);
    connect(list_, &QListView::entered, this, [this](const QModelIndex& index) { chart_->pointOut(index.row()); });
    offerTable(*list_, document_, "layouts", [this] { return layoutSheet(*results_); });
    return list_;
}

LayoutPanel::Question LayoutPanel::question() const {
    const Step& step = document_.model().step;
    Question question{step.graph, withoutLayout(step)};
    if (const auto& budget = document_.state().budget; budget && budget->unit != Budget::Unit::Slots)
        question.budget = document_.state().limit();
    const ParallelLayout present = layoutOf(step);
    const int usualRanks = present.ranks > 1 ? present.ranks : step.setup.cardsPerNode;
    question.ranks = ranks_ > 0 ? ranks_ : usualRanks;
    // On one device, each of the others would take as many samples.
    const std::int64_t usualBatch = present.globalBatch() * (present.ranks > 1 ? 1 : question.ranks);
    question.globalBatch = globalBatch_ > 0 ? globalBatch_ : usualBatch;
    return question;
}

bool LayoutPanel::isAnswered() const {
    return progress_ != Progress::Running && asked_ == question();
}

void LayoutPanel::showEvent(QShowEvent* /*event*/) {
    follow();
}

void LayoutPanel::follow() {
    if (!document_.isOpen()) return;
    if (asked_ == question()) return showResults();
    if (isVisible()) return search(false);
    if (progress_ != Progress::Running) return;
    lane_.cancel();
    asked_ = {};
}

void LayoutPanel::search(bool fewest) {
    asked_ = question();
    results_ = std::make_shared<LayoutResults>();
    refusal_.clear();
    progress_ = Progress::Running;
    lane_.replace(
        fewest ? "Finding the fewest devices" : "Searching layouts", [this, fewest, asked = asked_](const Job& job) {
            const auto show = [&](const LayoutResults& results, bool done) {
                job.deliver([this, fewest, done, found = std::make_shared<const LayoutResults>(results)] {
                    results_ = found;
                    if (fewest && found->ranks > 0) {
                        asked_.ranks = ranks_ = found->ranks;
                        globalBatch_ = asked_.globalBatch;
                    }
                    if (done) progress_ = Progress::Done;
                    showResults();
                });
            };
            const LayoutRequest request{.ranks = asked.ranks,
                                        .globalBatch = asked.globalBatch,
                                        .budget = asked.budget,
                                        .stop = job.stop,
                                        .onProgress = [&](const LayoutResults& results) { show(results, false); }};
            try {
                const LayoutResults results =
                    (fewest ? searchFewestDevices : searchLayouts)(asked.graph, asked.setup, request);
                show(results, !job.stop.stop_requested());
            } catch (const InputError& error) {
                job.deliver([this, why = sentenceCase(literal(error.what())) + '.'] {
                    refusal_ = why;
                    progress_ = Progress::Done;
                });
            }
        });
    showResults();
}

int LayoutPanel::presentTrial() const {
    if (!document_.isOpen() || results_->trials.empty() || asked_ != question()) return -1;
    const auto found = std::ranges::find(results_->trials, layoutOf(document_.model().step), &LayoutTrial::layout);
    return found != results_->trials.end() ? static_cast<int>(found - results_->trials.begin()) : -1;
}

void LayoutPanel::showResults() {
    if (!ranksField_->isModified()) ranksField_->setText(QString::number(asked_.ranks));
    if (!batchField_->isModified()) batchField_->setText(QString::number(asked_.globalBatch));
    const bool running = progress_ == Progress::Running;
    stop_->setText(running ? "Stop" : "Search again");
    stop_->setVisible(progress_ != Progress::Done);
    QStringList setAside{"Not simulated"};
    for (const auto& [reason, count] : results_->setAside) setAside << QString::number(count) + ": " + literal(reason);
    const QString tally = results_->trials.empty() ? "" : literal(results_->tally());
    status_->setText(progress_ == Progress::Stopped ? ("Stopped. " + tally).trimmed() : tally);
    status_->setToolTip(setAside.size() > 1 ? toolTipOf(setAside) : "");
    setAside.front() = results_->ranks > 0 ? "No layout fits on these devices. Try Fewest devices." : "No layout fits.";
    list_->emptyText = progress_ == Progress::Done ? setAside.join('\n') : running ? "Searching…" : "";
    if (!refusal_.isEmpty()) list_->emptyText = refusal_;
    present_ = presentTrial();
    chart_->setVisible(running || !results_->trials.empty());
    chart_->setResults(results_, present_);
    list_->setCount(static_cast<int>(results_->trials.size()));
}

void LayoutPanel::adopt(const LayoutTrial& trial) {
    // So that the question no longer follows the setup, which is about to change.
    ranks_ = asked_.ranks;
    globalBatch_ = asked_.globalBatch;
    document_.apply(*trial.digest, "Adopt layout");
}

void LayoutPanel::exportAs(Recipe framework) {
    document_.jobs().attempt([&] {
        const QString name = literal(choiceOf(framework).label);
        const FrameworkSettings settings = settingsFor(framework, document_.result());
        const auto file = askFileToSave(window(), "Export " + name + " settings",
                                        exportName(document_, literal(choiceOf(framework).name)),
                                        name + " settings (*" + literal(settings.suffix) + ')');
        if (file.empty()) return;
        writeFile(file, settings.text);
        QStringList notes;
        for (const std::string& note : settings.notes) notes << literal(note);
        if (notes.empty()) return;
        QMessageBox box(QMessageBox::NoIcon, "Exported", notes.join("\n\n"), QMessageBox::Ok, window());
        box.setTextFormat(Qt::PlainText);
        box.exec();
    });
}

QWidget* LayoutPanel::picture() const {
    if (!refusal_.isEmpty()) throw InputError(refusal_.chopped(1).toStdString());
    const int present = presentTrial();
    const LayoutTrial* best = results_->best();
    const QString answer = "On " + countText(results_->ranks, "device") + " with a global batch of " +
                           QString::number(results_->globalBatch) + ", " +
                           (best ? "the fastest is " + literal(best->layout.degrees()).toLower() : "no layout fits");
    auto* picture = new QWidget;
    QBoxLayout* column = columnIn(picture);
    column->addLayout(
        rowOf({new Caption(answer, &Theme::text, textFont(15, QFont::DemiBold)), nullptr}, {12, 4, 12, 4}));
    if (results_->trials.empty()) return picture;
    auto* chart = new LayoutChart([](const LayoutTrial&) {});
    chart->setResults(results_, present);
    chart->setFixedHeight(290);
    column->addWidget(chart);
    column->addSpacing(8);
    column->addWidget(new TextTableView([results = results_, present] { return layoutTable(*results, present); }));
    return picture;
}

}  // namespace tidemark
