#include "ui/shell/setup_bar.h"

#include <QAbstractItemView>
#include <QAction>
#include <QBoxLayout>
#include <QComboBox>
#include <QLineEdit>
#include <QMenu>
#include <QPushButton>
#include <algorithm>

#include "analysis/support/error.h"
#include "src/io/devices.h"
#include "src/io/setup_options.h"
#include "ui/shell/dialogs.h"
#include "ui/shell/verdict.h"
#include "ui/theme/words.h"

namespace tidemark {
namespace {

constexpr int usualRanks = 8;

int parsedCount(const QString& name, const QString& text) {
    const int count = text.toInt();
    if (count <= 0) refuse("{} must be a whole number above zero, not '{}'", name.toStdString(), text.toStdString());
    return count;
}

void addLabelled(QBoxLayout* row, QWidget* control) {
    row->addWidget(new Caption(control->accessibleName()));
    row->addWidget(control);
    row->addSpacing(6);
}

QComboBox* namedCombo(const QString& name) {
    auto* combo = new QComboBox;
    combo->setObjectName(name);
    combo->setAccessibleName(name);
    combo->setFocusPolicy(Qt::TabFocus);
    combo->setMaxVisibleItems(20);
    return combo;
}

/// The list is as wide as its longest item, and the box only as wide as a usual one.
void fitList(QComboBox* combo) {
    combo->view()->setMinimumWidth(combo->view()->sizeHintForColumn(0) + 24);
    combo->setMaximumWidth(150);
    combo->setMinimumWidth(84);
}

QString budgetText(const Budget& budget) {
    if (budget.unit == Budget::Unit::Share) return QString::number(100 * budget.share) + '%';
    return budget.unit == Budget::Unit::Slots ? QString("%1 slots").arg(budget.slotCount) : bytesText(budget.bytes);
}

}  // namespace

SetupBar::SetupBar(Document& document, QAction* bestPlan, QMenu* planMenu)
    : Strip(&Theme::chrome), document_(document), sizesPlace_(rowOf({})), devices_(builtInDevices()) {
    QPushButton* more = buttonOf("More…", "moreSetup");
    more->setCheckable(true);
    more->setToolTip("Mode, accumulation, several devices and frozen parameters");
    QPushButton* best = buttonOf("Best plan", "bestPlan");
    best->setToolTip(bestPlan->toolTip());
    QPushButton* strategies = buttonOf("", "strategies");
    strategies->setAccessibleName("Other strategies");
    strategies->setToolTip("Other strategies");
    strategies->setMenu(planMenu);
    strategies->setFixedWidth(24);

    QBoxLayout* row = rowOf({}, {12, 5, 12, 7});
    addLabelled(row, deviceChoice());
    addLabelled(row, choice("Precision", &Setup::precision));
    addLabelled(row, choice("Optimizer", &Setup::optimizer));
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

void SetupBar::followSetup() {
    if (sizedGraph_ != document_.model().step.graph) addSizeFields();
    for (const auto& [control, follow] : followers_) follow();
}

void SetupBar::reportFailure(const std::function<void()>& work) {
    if (!document_.jobs().attempt(work)) followSetup();
}

void SetupBar::change(const std::function<void(Setup&)>& edit) {
    reportFailure([&] {
        Setup setup = document_.setup();
        edit(setup);
        // The two controls imply each other, so neither has to be set first.
        if (setup.sharding != document_.setup().sharding && (setup.ranks == 1 || setup.sharding == Sharding::None))
            setup.ranks = setup.sharding == Sharding::None ? 1 : usualRanks;
        else if (setup.ranks != document_.setup().ranks && (setup.ranks == 1 || setup.sharding == Sharding::None))
            setup.sharding = setup.ranks == 1 ? Sharding::None : Sharding::Ddp;
        if (setup != document_.setup())
            document_.changeSetup(setup);
        else
            followSetup();
    });
}

QLineEdit* SetupBar::field(const QString& name, int width, std::function<void(const QString&)> commit) {
    auto* edit = new QLineEdit;
    edit->setObjectName(name);
    edit->setAccessibleName(name);
    edit->setFixedWidth(width);
    edit->setTextMargins(3, 0, 3, 0);
    connect(edit, &QLineEdit::editingFinished, this, [this, edit, commit = std::move(commit)] {
        if (!edit->isModified()) return;
        edit->setModified(false);
        reportFailure([&] { commit(edit->text().trimmed()); });
    });
    // So that Undo goes to the document again.
    connect(edit, &QLineEdit::returnPressed, edit, &QWidget::clearFocus);
    return edit;
}

QLineEdit* SetupBar::setupField(const QString& name, int width, std::function<QString(const Setup&)> show,
                                std::function<void(Setup&, const QString&)> apply) {
    QLineEdit* edit = field(name, width, [this, apply = std::move(apply)](const QString& text) {
        change([&](Setup& setup) { apply(setup, text); });
    });
    followers_[edit] = [this, edit, show = std::move(show)] {
        if (!edit->isModified()) edit->setText(show(document_.setup()));
    };
    return edit;
}

template <class Enum>
QComboBox* SetupBar::choice(const QString& name, Enum Setup::*member) {
    QComboBox* combo = namedCombo(name);
    for (const Choice<Enum>& option : choicesOf<Enum>()) combo->addItem(literal(option.label));
    fitList(combo);
    connect(combo, &QComboBox::activated, this,
            [=, this](int index) { change([&](Setup& setup) { setup.*member = static_cast<Enum>(index); }); });
    followers_[combo] = [=, this] { combo->setCurrentIndex(static_cast<int>(document_.setup().*member)); };
    return combo;
}

QComboBox* SetupBar::deviceChoice() {
    QComboBox* combo = namedCombo("Device");
    for (const Device& device : devices_) combo->addItem(literal(device.label));
    combo->addItem("Device file…");
    fitList(combo);
    connect(combo, &QComboBox::activated, this, [this](int index) {
        const bool listed = index < devices_.size();
        const auto file = listed ? std::filesystem::path() : askFileToOpen(this, "Device file", "Devices (*.json)");
        change([&](Setup& setup) {
            if (listed || !file.empty()) setup.device = listed ? devices_[index] : findDevice(file.string());
        });
    });
    followers_[combo] = [this, combo] {
        const Device& device = document_.setup().device;
        const auto index = static_cast<int>(std::ranges::find(devices_, device) - devices_.begin());
        if (index == devices_.size()) combo->insertItem(index, literal(devices_.emplace_back(device).label));
        combo->setCurrentIndex(index);
        combo->setToolTip(toolTipOf({literal(device.label), literal(device.source)}));
    };
    return combo;
}

QLineEdit* SetupBar::budgetField() {
    QLineEdit* edit = field("Budget", 84, [this](const QString& text) {
        document_.setBudget(text.isEmpty() ? std::nullopt : std::optional(parseBudget(text.toStdString())));
    });
    followers_[edit] = [this, edit] {
        const State& state = document_.state();
        if (!edit->isModified()) edit->setText(state.budget ? budgetText(*state.budget) : "");
        edit->setPlaceholderText(bytesText(state.model->headroom.usable()));
        edit->setToolTip(
            toolTipOf({"A size (24 GiB), a share of the peak without checkpoints (60%), or slots (8 slots)",
                       "Empty: " + headroomText(state.model->headroom)}));
    };
    connect(&document_, &Document::stateChanged, edit, followers_[edit]);
    return edit;
}

void SetupBar::addSizeFields() {
    std::erase_if(followers_, [&](const auto& entry) { return sizes_ && entry.first->parent() == sizes_; });
    delete sizes_;
    sizesPlace_->addWidget(sizes_ = new QWidget);
    QBoxLayout* row = rowOf({});
    sizes_->setLayout(row);
    sizes_->setSizePolicy(QSizePolicy::Maximum, QSizePolicy::Fixed);
    sizedGraph_ = document_.model().step.graph;
    const Graph& graph = *sizedGraph_;

    std::map<std::string, std::size_t> byLabel;
    for (std::size_t i = 0; i < graph.symbols.size(); ++i)
        if (!graph.symbols[i].dependsOnData) byLabel.emplace(graph.symbols[i].label, i);
    const auto valueOf = [this](std::size_t symbol) { return document_.model().step.symbols[symbol]; };
    for (const auto& size : byLabel) {
        const auto show = [=](const Setup& setup) {
            return QString::number(setup.dims.contains(size.first) ? setup.dims.at(size.first) : valueOf(size.second));
        };
        const auto apply = [=, this](Setup& setup, const QString& text) {
            // Sizes given by input or by symbol would contradict this one, so all are restated by label.
            std::map<std::string, std::int64_t> dims;
            for (const auto& [label, symbol] : byLabel)
                dims[label] = setup.dims.contains(label) ? setup.dims[label] : valueOf(symbol);
            dims[size.first] = parsedCount(literal(size.first), text);
            setup.dims = std::move(dims);
            setup.inputs.clear();
        };
        addLabelled(row, setupField(sentenceCase(literal(size.first)), size.first == "batch" ? 48 : 60, show, apply));
    }
    if (!byLabel.empty() || graph.inputs.empty()) return;

    // The sizes are fixed; the refusal of another says how to capture the model anew.
    const TensorId input = graph.inputs.front();
    const QString shape = literal(formatShape(document_.model().step.shapes[input]));
    const auto apply = [name = graph.tensors[input].name](Setup& setup, QString text) {
        text.replace(u'×', u'x').remove(u' ');
        setup.inputs[name] = parseSetup({{"input", "input=" + text.toStdString()}}).inputs.at("input");
    };
    addLabelled(row,
                setupField(
                    "Input", fontMetrics().horizontalAdvance(shape) + 20, [=](const Setup&) { return shape; }, apply));
}

QWidget* SetupBar::moreRow() {
    const auto count = [this](const QString& name, int Setup::*member) {
        return setupField(
            name, 48, [=](const Setup& setup) { return QString::number(setup.*member); },
            [=](Setup& setup, const QString& text) { setup.*member = parsedCount(name, text); });
    };
    QLineEdit* freeze = setupField(
        "Freeze", 150,
        [](const Setup& setup) {
            QStringList patterns;
            for (const std::string& pattern : setup.freeze) patterns << QString::fromStdString(pattern);
            return patterns.join("; ");
        },
        [](Setup& setup, const QString& text) {
            setup.freeze.clear();
            for (const QString& pattern : text.split(';'))
                if (!pattern.trimmed().isEmpty()) setup.freeze.push_back(pattern.trimmed().toStdString());
        });
    freeze->setPlaceholderText("embed; layers\\.[0-7]\\.");
    freeze->setToolTip("Regular expressions for parameter names, separated by semicolons");

    QBoxLayout* row = rowOf({});
    addLabelled(row, choice("Mode", &Setup::mode));
    addLabelled(row, count("Accumulate", &Setup::accumulate));
    addLabelled(row, choice("Sharding", &Setup::sharding));
    addLabelled(row, count("Devices", &Setup::ranks));
    addLabelled(row, freeze);
    addLabelled(row, choice("Frozen weights", &Setup::frozenWeights));
    QLineEdit* chunks = setupField(
        "Loss chunks", 48,
        [](const Setup& setup) { return setup.lossChunks > 0 ? QString::number(setup.lossChunks) : ""; },
        [](Setup& setup, const QString& text) {
            setup.lossChunks = text.isEmpty() || text == "0" ? 0 : parsedCount("Loss chunks", text);
        });
    chunks->setPlaceholderText("off");
    chunks->setToolTip("Runs a language model's head and loss on this many chunks of tokens. It changes rounding");
    addLabelled(row, chunks);
    row->addStretch();
    auto* headroom = new Caption({}, &Theme::muted, textFont(11));
    followers_[headroom] = [this, headroom] { headroom->setText(headroomText(document_.model().headroom)); };

    auto* rows = new QWidget;
    QBoxLayout* column = columnIn(rows);
    column->setContentsMargins(12, 0, 12, 4);
    column->setSpacing(3);
    column->addLayout(row);
    column->addWidget(headroom);
    return rows;
}

}  // namespace tidemark
