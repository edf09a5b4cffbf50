#include "ui/shell/setup_bar.h"

#include <QAction>
#include <QBoxLayout>
#include <QComboBox>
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

namespace tidemark {

SetupBar::SetupBar(Document& document, QAction* bestPlan, QMenu* planMenu)
    : Strip(&Theme::chrome), document_(document), sizesPlace_(rowOf({})), devices_(builtInDevices()) {
    QPushButton* more = buttonOf("More…", "moreSetup");
    more->setCheckable(true);
    more->setToolTip("Mode, accumulation, frozen parameters, fused kernels, several devices and offload");
    QPushButton* best = buttonOf("Best plan", "bestPlan");
    best->setToolTip(bestPlan->toolTip());
    QPushButton* strategies = buttonOf("", "strategies");
    strategies->setAccessibleName("Other strategies");
    strategies->setToolTip("Other strategies");
    strategies->setMenu(planMenu);
    strategies->setFixedWidth(24);

    QBoxLayout* row = firstRow_ = rowOf({}, {12, 5, 12, 7});
    std::vector<QWidget*> choices = controlsFor(SetupOption::Control::Main);
    choices.insert(choices.begin(), deviceChoice());
    for (QWidget* control : choices) {
        const int caption = row->count();
        addLabelled(row, control);
        if (control != choices.back()) spareCaptions_.emplace_back(row->itemAt(caption)->widget())->setMinimumWidth(0);
    }
    row->addLayout(sizesPlace_);
    row->addWidget(more);
    row->addStretch();
    addLabelled(row, budgetField());
    row->addLayout(rowOf({best, strategies}, {}, 2));
    QWidget* second = moreRow();
    auto* column = columnIn(this);
    column->addLayout(row);
    column->addWidget(second);
    second->hide();
    setSizePolicy(QSizePolicy::Preferred, QSizePolicy::Fixed);

    connect(more, &QPushButton::toggled, second, &QWidget::setVisible);
    connect(best, &QPushButton::clicked, bestPlan, &QAction::trigger);
    connect(&document, &Document::modelChanged, this, &SetupBar::followSetup);
    followSetup();
}

std::vector<QWidget*> SetupBar::controlsFor(SetupOption::Control place) {
    std::vector<QWidget*> controls;
    for (const SetupOption& option : setupOptions()) {
        if ((option.control > SetupOption::Control::Own ? SetupOption::Control::More : option.control) != place)
            continue;
        QWidget* control = nullptr;
        if (option.choices.empty()) {
            control = fieldFor(option);
        } else if (option.repeatable) {
            control = checklistFor(option);
        } else {
            control = choiceFor(option);
        }
        const bool takesList = option.repeatable && option.choices.empty();
        if (!option.help.empty())
            control->setToolTip(toolTipOf({literal(option.help), takesList ? "Separate several by semicolons" : ""}));
        controls.push_back(control);
    }
    return controls;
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
    int needed = firstRow_->sizeHint().width();
    for (const QWidget* caption : spareCaptions_)
        needed += caption->isHidden() ? caption->sizeHint().width() + firstRow_->spacing() : 0;
    for (QWidget* caption : spareCaptions_) caption->setHidden(needed > width());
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
                    setupField(sentenceCase(literal(size.label)), size.label == "sequence" ? 60 : 48, show, apply));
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

QWidget* SetupBar::moreRow() {
    constexpr std::size_t mostInRow = 6;  // What a laptop's screen has room for.
    auto* need = new Caption({}, &Theme::muted, textFont(11));
    followers_[need] = [this, need] { need->setText(needText(document_.result())); };
    connect(&document_, &Document::resultChanged, need, followers_[need]);

    auto* rows = new QWidget;
    QBoxLayout* column = columnIn(rows);
    column->setContentsMargins(12, 0, 12, 4);
    column->setSpacing(3);
    const std::vector<QWidget*> controls = controlsFor(SetupOption::Control::More);
    for (std::size_t first = 0; first < controls.size(); first += mostInRow) {
        QBoxLayout* row = rowOf({});
        for (std::size_t index = first; index < std::min(first + mostInRow, controls.size()); ++index)
            addLabelled(row, controls[index]);
        row->addStretch();
        column->addLayout(row);
    }
    column->addWidget(need);
    return rows;
}

}  // namespace tidemark
