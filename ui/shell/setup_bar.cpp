#include "ui/shell/setup_bar.h"

#include <QAction>
#include <QBoxLayout>
#include <QComboBox>
#include <QLabel>
#include <QLineEdit>
#include <QMenu>
#include <QPushButton>
#include <algorithm>

#include "analysis/advice/fit.h"
#include "analysis/step/sizes.h"
#include "src/io/devices.h"
#include "src/io/setup_options.h"
#include "ui/headline/verdict.h"
#include "ui/theme/words.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/wrapping_row.h"

namespace tidemark {

SetupBar::SetupBar(Document& document, QAction* bestPlan, QMenu* planMenu, QAction* showLayouts)
    : Strip(&Theme::chrome), document_(document), sizesPlace_(rowOf({})), devices_(builtInDevices()) {
    QPushButton* parallel = buttonOf("", "parallelSetup");
    parallel->setToolTip("Several devices: sharding, and tensor, context, pipeline and expert parallelism");
    followers_[parallel] = [this, parallel] { parallel->setText(countText(document_.setup().ranks, "device") + "…"); };
    QPushButton* more = buttonOf("More…", "moreSetup");
    more->setToolTip("Mode, accumulation, frozen parameters, fused kernels and offload");
    QPushButton* best = buttonOf("Best plan", "bestPlan");
    best->setToolTip(bestPlan->toolTip());
    QPushButton* strategies = buttonOf("", "strategies");
    strategies->setAccessibleName("Other strategies");
    strategies->setToolTip("Other strategies");
    strategies->setMenu(planMenu);
    strategies->setFixedWidth(24);

    QBoxLayout* row = firstRow_ = rowOf({}, {12, 5, 12, 7}, 5);
    const auto addChoice = [&](QWidget* control) {
        const int caption = row->count();
        addLabelled(row, control);
        spareCaptions_.emplace_back(row->itemAt(caption)->widget())->setMinimumWidth(0);
    };
    addChoice(deviceChoice());
    for (const SetupOption& option : setupOptions())
        if (option.control == SetupOption::Control::Main) addChoice(controlFor(option));
    row->addLayout(sizesPlace_);
    row->addWidget(parallel);
    row->addWidget(more);
    row->addStretch();
    addLabelled(row, budgetField());
    row->addLayout(rowOf({best, strategies}, {}, 2));
    auto* column = columnIn(this);
    column->addLayout(row);
    const auto addDrawer = [&](QWidget* drawer, QPushButton* opener, QPushButton* other) {
        column->addWidget(drawer);
        drawer->layout()->setContentsMargins(12, 0, 12, 5);
        drawer->hide();
        opener->setCheckable(true);
        connect(opener, &QPushButton::toggled, drawer, [drawer, other](bool open) {
            if (open) other->setChecked(false);
            drawer->setVisible(open);
        });
    };
    addDrawer(parallelDrawer(showLayouts), parallel, more);
    addDrawer(moreDrawer(), more, parallel);
    setSizePolicy(QSizePolicy::Preferred, QSizePolicy::Fixed);

    connect(best, &QPushButton::clicked, bestPlan, &QAction::trigger);
    connect(&document, &Document::modelChanged, this, &SetupBar::followSetup);
    followSetup();
}

QWidget* SetupBar::controlFor(const SetupOption& option) {
    QWidget* control = nullptr;
    if (option.choices.empty()) {
        control = fieldFor(option);
    } else if (option.repeatable) {
        control = checklistFor(option);
    } else {
        control = choiceFor(option);
    }
    const bool takesList = option.repeatable && option.choices.empty();
    control->setToolTip(
        toolTipOf({literal(option.label), literal(option.help), takesList ? "Separate several by semicolons" : ""}));
    return control;
}

void SetupBar::addControls(WrappingRow& row, SetupOption::Control place) {
    for (const SetupOption& option : setupOptions()) {
        if (option.control != place) continue;
        QWidget* control = controlFor(option);
        row.addLabelled(control, literal(option.label).remove(" parallel"));
        if (!option.matters) continue;
        QWidget* labelled = control->parentWidget();
        followers_[labelled] = [this, labelled, &option] {
            labelled->setVisible(option.matters(document_.setup()) || !option.isDefault(document_.setup()));
        };
    }
}

void SetupBar::followSetup() {
    if (sizedGraph_ != document_.model().step.graph) addSizeFields();
    for (const auto& [control, follow] : followers_) follow();
    fitCaptions();
}

void SetupBar::resizeEvent(QResizeEvent* /*event*/) {
    fitCaptions();
}

void SetupBar::fitCaptions() {
    const auto roomOf = [&](const QWidget* caption) { return caption->sizeHint().width() + firstRow_->spacing(); };
    int needed = firstRow_->sizeHint().width();
    for (const QWidget* caption : spareCaptions_) needed += caption->isHidden() ? roomOf(caption) : 0;
    for (QWidget* caption : spareCaptions_) {
        caption->setHidden(needed > width());
        if (caption->isHidden()) needed -= roomOf(caption);
    }
}

void SetupBar::addSizeFields() {
    std::erase_if(followers_, [&](const auto& entry) { return sizes_ && entry.first->parent() == sizes_; });
    // A half-typed size belongs to the model that is leaving.
    if (sizes_)
        for (QLineEdit* edit : sizes_->findChildren<QLineEdit*>()) edit->setModified(false);
    delete sizes_;
    sizesPlace_->addWidget(sizes_ = new QWidget);
    sizes_->show();  // At once, so that the row knows its width.
    QBoxLayout* row = rowOf({});
    sizes_->setLayout(row);
    sizes_->setSizePolicy(QSizePolicy::Maximum, QSizePolicy::Fixed);
    sizedGraph_ = document_.model().step.graph;
    const Graph& graph = *sizedGraph_;

    const std::vector<FreeSize> sizes = freeSizesOf(document_.model().step);
    for (const FreeSize& size : sizes) {
        const auto show = [this, label = size.label](const Setup& setup) {
            if (setup.dims.contains(label)) return QString::number(setup.dims.at(label));
            const std::vector<FreeSize> bound = freeSizesOf(document_.model().step);
            return QString::number(std::ranges::find(bound, label, &FreeSize::label)->value);
        };
        const auto apply = [this, label = size.label](Setup& setup, const QString& text) {
            Setup resized = withSize(document_.model().step, label,
                                     namingFile(label, [&] { return parseCount(text.toStdString(), largestSize); }));
            setup.dims = std::move(resized.dims);
            setup.inputs = std::move(resized.inputs);
        };
        addLabelled(row,
                    setupField(sentenceCase(literal(size.label)), size.label == "sequence" ? 62 : 44, show, apply));
    }
    if (!sizes.empty() || graph.inputs.empty()) return;

    // The sizes are fixed; the refusal of another says how to capture the model anew.
    const TensorId input = graph.inputs.front();
    const QString shape = literal(formatShape(document_.model().step.shapes[input]));
    const auto apply = [name = graph.tensors[input].name](Setup& setup, const QString& text) {
        setup.inputs[name] = parseSetup({{"input", "input=" + text.toStdString()}}).inputs.at("input");
    };
    addLabelled(row, setupField(
                         "Input", fontMetrics().horizontalAdvance(shape) + 20,
                         [text = QString(shape)](const Setup&) { return text; }, apply));
}

QWidget* SetupBar::moreDrawer() {
    auto* need = new Caption({}, &Theme::muted, textFont(11));
    followers_[need] = [this, need] { need->setText(needText(document_.result())); };
    connect(&document_, &Document::resultChanged, need, followers_[need]);

    auto* row = new WrappingRow;
    addControls(*row, SetupOption::Control::More);
    auto* drawer = new QWidget;
    columnIn(drawer)->addWidget(row);
    drawer->layout()->addWidget(need);
    return drawer;
}

QWidget* SetupBar::parallelDrawer(QAction* showLayouts) {
    auto *degrees = new WrappingRow, *manners = new WrappingRow;
    addControls(*degrees, SetupOption::Control::Cluster);
    degrees->add(new Caption("Split by", &Theme::text, textFont(12, QFont::DemiBold)));
    addControls(*degrees, SetupOption::Control::Degree);
    QLabel* data = paragraphOf({});
    data->setWordWrap(false);
    data->setObjectName("Data parallel");
    data->setToolTip("The devices that the other degrees leave over");
    degrees->addLabelled(data, "Data");
    followers_[data] = [this, data] { data->setNum(document_.setup().dataParallel()); };
    QPushButton* search = buttonOf("Find the fastest layout", "findLayout");
    connect(search, &QPushButton::clicked, showLayouts, &QAction::trigger);
    degrees->add(search);
    addControls(*manners, SetupOption::Control::Split);

    auto* drawer = new QWidget;
    columnIn(drawer)->addWidget(degrees);
    drawer->layout()->addWidget(manners);
    return drawer;
}

}  // namespace tidemark
