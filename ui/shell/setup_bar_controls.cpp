#include <QComboBox>
#include <QLineEdit>
#include <QMenu>
#include <QPushButton>
#include <algorithm>

#include "analysis/step/framework.h"
#include "src/io/devices.h"
#include "ui/shell/setup_bar.h"
#include "ui/theme/words.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/file_dialogs.h"

namespace tidemark {
namespace {

constexpr int usualRanks = 8;

QString budgetText(const Budget& budget) {
    if (budget.unit == Budget::Unit::Share) return QString::number(100 * budget.share) + '%';
    return budget.unit == Budget::Unit::Slots ? QString("%1 checkpoints").arg(budget.slotCount)
                                              : bytesText(budget.bytes);
}

/// A degree brings the devices that it needs, and one device does away with all degrees.
void makeRoomForDegrees(Setup& setup, const Setup& before) {
    constexpr double mostRanks = 1e6;
    if (setup.ranks == before.ranks) {
        const double group = 1.0 * setup.tensorParallel * setup.contextParallel * setup.pipelineParallel;
        if (setup.ranks < group && group <= mostRanks) setup.ranks = static_cast<int>(group);
    } else if (setup.ranks == 1) {
        for (const SetupOption& option : setupOptions())
            if (option.control == SetupOption::Control::Degree) option.reset(setup);
    }
}

}  // namespace

void SetupBar::reportFailure(const std::function<void()>& work) {
    if (!document_.jobs().attempt(work)) followSetup();
}

void SetupBar::change(const std::function<void(Setup&)>& edit) {
    reportFailure([&] {
        Setup setup = document_.setup();
        edit(setup);
        makeRoomForDegrees(setup, document_.setup());
        // The two controls imply each other, so neither has to be set first.
        if (setup.sharding != document_.setup().sharding && (setup.ranks == 1 || setup.sharding == Sharding::None))
            setup.ranks = setup.sharding == Sharding::None ? 1 : usualRanks;
        else if (setup.ranks != document_.setup().ranks && (setup.ranks == 1 || setup.sharding == Sharding::None))
            setup.sharding = setup.ranks == 1 ? Sharding::None : usualShardingOf(setup.recipe);
        if (setup != document_.setup())
            document_.changeSetup(setup);
        else
            followSetup();
    });
}

QLineEdit* SetupBar::field(const QString& name, int width, std::function<void(const QString&)> commit) {
    return namedField(name, width, this, [this, commit = std::move(commit)](const QString& text) {
        reportFailure([&] { commit(text); });
    });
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

QLineEdit* SetupBar::fieldFor(const SetupOption& option) {
    const auto show = [&option](const Setup& setup) { return QString::fromStdString(option.shown(setup)); };
    const auto apply = [&option](Setup& setup, const QString& text) {
        option.reset(setup);
        for (const QString& value : option.repeatable ? text.split(';') : QStringList(text)) {
            if (!value.trimmed().isEmpty())
                namingFile(option.label, [&] { option.read(setup, value.trimmed().toStdString()); });
        }
    };
    QLineEdit* edit = setupField(literal(option.label),
                                 option.repeatable         ? 150
                                 : option.valueName == "N" ? 48
                                                           : 76,
                                 show, apply);
    edit->setPlaceholderText(option.repeatable ? "none" : literal(option.whenEmpty));
    return edit;
}

QComboBox* SetupBar::choiceFor(const SetupOption& option) {
    QComboBox* combo = namedCombo(literal(option.label));
    for (const SetupOption::Named& choice : option.choices) combo->addItem(literal(choice.label));
    fitList(combo);
    connect(combo, &QComboBox::activated, this, [this, &option](int index) {
        change([&](Setup& setup) { option.read(setup, option.choices[index].name); });
    });
    followers_[combo] = [this, combo, &option] {
        combo->setCurrentIndex(option.choiceFor(option.write(document_.setup()).front()));
    };
    return combo;
}

QPushButton* SetupBar::checklistFor(const SetupOption& option) {
    QPushButton* button = buttonOf("", option.label.c_str());
    button->setAccessibleName(literal(option.label));
    button->setFixedWidth(110);
    auto* menu = new QMenu(button);
    button->setMenu(menu);
    QList<QAction*> ticks;
    for (const SetupOption::Named& choice : option.choices) ticks << menu->addAction(literal(choice.label));
    for (QAction* tick : ticks) {
        tick->setCheckable(true);
        connect(tick, &QAction::triggered, this, [this, &option, ticks] {
            change([&](Setup& setup) {
                option.reset(setup);
                for (int index = 0; index < ticks.size(); ++index) {
                    if (ticks[index]->isChecked()) option.read(setup, option.choices[index].name);
                }
            });
        });
    }
    menu->addSeparator();
    for (const SetupOption::Preset& preset : option.presets) {
        menu->addAction(literal(preset.label), this, [this, &option, &preset] {
            change([&](Setup& setup) {
                option.reset(setup);
                option.read(setup, preset.name);
            });
        });
    }
    followers_[button] = [this, button, ticks, &option] {
        const SetupOption::Values chosen = option.write(document_.setup());
        for (int index = 0; index < ticks.size(); ++index)
            ticks[index]->setChecked(std::ranges::count(chosen, option.choices[index].name) > 0);
        const QString count = QString("%1 of %2").arg(chosen.size()).arg(ticks.size());
        const QString only = literal(option.shown(document_.setup()));
        const bool named = chosen.size() == 1 && fontMetrics().horizontalAdvance(only) < button->width() - 36;
        button->setText(chosen.empty() ? "None" : named ? only : count);
    };
    return button;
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
    QLineEdit* edit = field("Budget", 92, [this](const QString& text) {
        document_.setBudget(text.isEmpty() ? std::nullopt : std::optional(parseBudget(text.toStdString())));
    });
    followers_[edit] = [this, edit] {
        const State& state = document_.state();
        if (!edit->isModified()) edit->setText(state.budget ? budgetText(*state.budget) : "");
        edit->setPlaceholderText("Device");
        edit->setToolTip(
            toolTipOf({"A size (24 GiB), a share of the peak without checkpoints (60%), or a count (8 checkpoints)",
                       "It bounds the tensors' peak. Empty: all that the step needs must fit the device"}));
    };
    connect(&document_, &Document::stateChanged, edit, followers_[edit]);
    return edit;
}

}  // namespace tidemark
