#include "ui/tables/comparison.h"

#include <QFontMetricsF>
#include <algorithm>

#include "analysis/advice/fit.h"
#include "src/document/notebook.h"
#include "ui/theme/words.h"

namespace tidemark {
namespace {

Bytes partAtPeak(const Contender& contender, int category) {
    return HighWater(contender.evaluation()).tensors[category];
}

QString phaseOfPeak(const Contender& contender) {
    return literal(labelOf(HighWater(contender.evaluation()).phase));
}

/// A measured time is no match for an estimated one, so then the estimates are compared.
bool mixesTimes(const std::vector<Contender>& contenders) {
    const auto measured = [](const Contender& each) { return each.result->baseline->hasMeasuredTimes(); };
    return std::ranges::any_of(contenders, measured) && !std::ranges::all_of(contenders, measured);
}

/// On all devices together; 0 if the model has no batch to count by.
double samplesPerStep(const Contender& contender) {
    const Step& step = contender.result->model->step;
    const std::vector<FreeSize> sizes = freeSizesOf(step);
    if (sizes.empty() || sizes[0].label != "batch") return 0;
    return 1.0 * sizes[0].value * step.setup.accumulate * step.setup.dataParallel();
}

/// Collects the rows of the table, and words for those that would say the same throughout.
class Differences {
public:
    using Cell = TextTable::Cell;

    explicit Differences(const std::vector<Contender>& contenders) : contenders_(contenders) {
        table.evenColumns = true;
        table.columns.emplace_back();
        for (const Contender& each : contenders)
            table.columns.push_back(
                {{.text = literal(each.name), .strong = true, .swatch = each.color(), .letter = each.letter()}});
    }

    void add(Cell label, const std::function<Cell(const Contender&)>& cellOf) {
        label.color = &Theme::muted;
        auto& row = table.rows.emplace_back(1, std::move(label));
        for (const Contender& contender : contenders_) row.push_back(cellOf(contender));
    }

    /// Gives the shared text, and adds no row, if all have the same.
    QString addIfDifferent(const Cell& label, const std::function<QString(const Contender&)>& textOf) {
        QStringList texts;
        for (const Contender& contender : contenders_) texts << textOf(contender);
        if (texts.count(texts.front()) == texts.size()) return texts.front();
        add(label, [&, next = 0](const Contender&) mutable {
            const QString& text = texts[next++];
            return text.isEmpty() ? Cell{.text = "–", .color = &Theme::faint} : Cell{text};
        });
        return {};
    }

    /// The best value is strong, and each says how far it is from the first plan's.
    void addFigure(const QString& label, const std::function<double(const Contender&)>& valueOf,
                   const std::function<QString(double)>& format, bool lessIsBetter = true) {
        const auto [least, most] = std::ranges::minmax_element(contenders_, {}, valueOf);
        const double first = valueOf(contenders_.front()), best = valueOf(lessIsBetter ? *least : *most);
        const bool differ = valueOf(*least) != valueOf(*most);
        add({label}, [&](const Contender& contender) {
            const double value = valueOf(contender), change = first > 0 ? value / first - 1 : 0;
            Cell cell{.text = format(value), .strong = differ && value == best};
            if (std::abs(change) >= 0.0005)
                cell.aside =
                    (change < 0 ? "−" : "+") + percentText(std::abs(change)) + " vs " + contenders_[0].letter();
            return cell;
        });
    }

    TextTable table;

private:
    const std::vector<Contender>& contenders_;
};

}  // namespace

QString labelOf(Verdict verdict) {
    return std::array{"Fits", "Does not fit", "Over the device", "Cannot run"}[static_cast<int>(verdict)];
}

QString Contender::letter() const {
    return index < 0 ? "•" : index < 26 ? QString(QChar('A' + index)) : QString::number(index + 1);
}

QColor Contender::color() const {
    // After Okabe and Ito's hues, which stay apart under the common colour blindnesses.
    constexpr std::array<QRgb, 6> onLight{0x0058a8, 0xd55e00, 0x00a87e, 0x7d2a66, 0x56b4e9, 0xdcb400};
    constexpr std::array<QRgb, 6> onDark{0x6cc4f5, 0xf07f2c, 0x0f9d78, 0xf5c6de, 0x4a62d8, 0xf0e442};
    return index < 0 ? theme().critical : QColor((theme().dark ? onDark : onLight)[index % onLight.size()]);
}

QString Contender::shortName() const {
    return QFontMetricsF(textFont(11)).elidedText(literal(name), Qt::ElideRight, 170);
}

QString Contender::verdict() const {
    return labelOf(result->verdict());
}

std::vector<Contender> contendersOf(const Document& document) {
    const State& state = document.state();
    const int active = activePlan(state);
    std::vector<Contender> contenders;
    for (int index = 0; index < std::ssize(state.plans); ++index) {
        const NamedPlan& plan = state.plans[index];
        contenders.push_back({index, plan.name, index == active, plan.result});
    }
    if (active < 0) contenders.push_back({-1, "This plan", true, document.sharedResult()});
    return contenders;
}

std::vector<std::pair<QString, QString>> setupFacts(const Model& model) {
    const Setup& setup = model.step.setup;
    QStringList shapes;
    for (const TensorId input : model.step.graph->inputs) shapes << literal(formatShape(model.step.shapes[input]));
    shapes.removeDuplicates();
    std::vector<std::pair<QString, QString>> facts{{"Device", literal(setup.device.label)},
                                                   {"Input", shapes.join(", ")}};
    for (const SetupOption& option : setupOptions()) {
        if (option.control == SetupOption::Control::Own) continue;
        const bool matters = option.control == SetupOption::Control::Main || !option.isDefault(setup) ||
                             (option.phrase && !option.phrase(setup).empty());
        facts.emplace_back(literal(option.label),
                           matters && option.appliesTo(setup) ? literal(option.shown(setup)) : "");
    }
    facts.emplace_back("Times", model.baseline->hasMeasuredTimes() ? "Measured" : "Estimated");
    return facts;
}

QString distinctSetup(const Contender& contender, const std::vector<Contender>& all) {
    const auto own = setupFacts(*contender.result->model);
    std::vector<bool> differs(own.size());
    for (const Contender& other : all) {
        if (other.result->model == contender.result->model) continue;
        const auto theirs = setupFacts(*other.result->model);
        for (std::size_t i = 0; i < own.size(); ++i) differs[i] = differs[i] || theirs[i] != own[i];
    }
    QStringList words;
    for (std::size_t i = 0; i < own.size(); ++i) {
        const auto& [heading, value] = own[i];
        const bool speaksForItself = !value.isEmpty() && value[0].isUpper();
        if (differs[i] && !value.isEmpty()) words << (speaksForItself ? value : heading.toLower() + ' ' + value);
    }
    return words.join(", ");
}

TextTable differencesOf(const std::vector<Contender>& contenders) {
    using Cell = TextTable::Cell;
    using Each = const Contender&;
    Differences rows(contenders);
    QStringList same;
    const auto addOrShare = [&](const Cell& label, const std::function<QString(Each)>& textOf) {
        if (const QString shared = rows.addIfDifferent(label, textOf); !shared.isEmpty())
            same << label.text.toLower() + ": " + shared;
    };

    rows.add({"Verdict"}, [](Each each) {
        const Bytes spare = each.result->spareBytes();
        if (each.fits()) return Cell{each.verdict(), bytesText(spare) + " spare", &Theme::good, true};
        if (each.result->verdict() == Verdict::CannotRun) return Cell{each.verdict(), {}, &Theme::bad, true};
        const bool overLimit = each.result->verdict() == Verdict::OverLimit;
        return Cell{each.verdict(), "by " + bytesText(-spare), overLimit ? &Theme::bad : &Theme::warning, true};
    });
    rows.addFigure(
        "Peak memory", [](Each each) { return 1.0 * each.evaluation().peakBytes; },
        [](double bytes) { return bytesText(std::llround(bytes)); });
    rows.addFigure(
        "Memory needed", [](Each each) { return 1.0 * each.result->deviceUse().neededBytes; },
        [](double bytes) { return bytesText(std::llround(bytes)); });
    const bool mixed = mixesTimes(contenders);
    const auto seconds = [mixed](Each each) {
        return mixed ? each.result->estimatedSeconds() : each.evaluation().stepSeconds;
    };
    rows.addFigure(mixed ? "Estimated step time" : "Step time", seconds, secondsText);
    if (std::ranges::any_of(contenders,
                            [&](Each each) { return samplesPerStep(each) != samplesPerStep(contenders[0]); }))
        rows.addFigure(
            "Samples a second", [&](Each each) { return samplesPerStep(each) / seconds(each); },
            [](double rate) {
                return QString::number(rate, 'f', rate < 10 ? 2 : rate < 100 ? 1 : 0);
            },
            false);
    rows.add({"Extra time"}, [](Each each) {
        const double extra = each.evaluation().extraTime();
        return Cell{extraText(extra), extra > 0 ? secondsText(each.evaluation().recomputedSeconds) : ""};
    });
    rows.add({"What it does"}, [](Each each) { return Cell{sentenceCase(literal(each.result->planInWords))}; });
    addOrShare({"Budget"},
               [](Each each) { return (each.result->budgetBytes() ? "" : "the device's ") + bytesText(each.limit()); });
    const auto facts = setupFacts(*contenders.front().result->model);
    for (std::size_t i = 0; i < facts.size(); ++i)
        addOrShare({facts[i].first}, [i](Each each) { return setupFacts(*each.result->model)[i].second; });

    rows.add({"At the peak"}, [](Each each) { return Cell{"In " + phaseOfPeak(each).toLower()}; });
    for (int band = 0; band < categoryCount; ++band)
        addOrShare({.text = literal(labelOf(static_cast<Category>(band))), .swatch = theme().bands[band]},
                   [band](Each each) { return partAtPeak(each, band) > 0 ? bytesText(partAtPeak(each, band)) : ""; });
    if (!same.empty()) rows.table.footer = (contenders.size() > 1 ? "The same in all – " : "") + same.join(" · ");
    return rows.table;
}

Sheet comparisonSheet(const std::vector<Contender>& contenders) {
    using enum Sheet::Unit;
    Sheet sheet{{{"Plan"},
                 {"Verdict"},
                 {"Peak memory", Bytes},
                 {"Memory needed", Bytes},
                 {"Budget", Bytes},
                 {"Step time", Seconds},
                 {"Extra time", Share},
                 {"What it does"},
                 {"Peak falls in"}}};
    for (int band = 0; band < categoryCount; ++band)
        sheet.columns.push_back({literal(labelOf(static_cast<Category>(band))) + " at the peak", Bytes});
    for (const auto& [heading, value] : setupFacts(*contenders.front().result->model))
        sheet.columns.push_back({heading});
    for (const Contender& each : contenders) {
        const Evaluation& evaluation = each.evaluation();
        std::vector<Sheet::Cell> cells{each.name,
                                       each.verdict().toStdString(),
                                       1.0 * evaluation.peakBytes,
                                       1.0 * each.result->deviceUse().neededBytes,
                                       1.0 * each.limit(),
                                       evaluation.stepSeconds,
                                       evaluation.extraTime(),
                                       each.result->planInWords,
                                       phaseOfPeak(each).toStdString()};
        for (int band = 0; band < categoryCount; ++band) cells.emplace_back(1.0 * partAtPeak(each, band));
        for (const auto& [heading, value] : setupFacts(*each.result->model)) cells.emplace_back(value.toStdString());
        sheet.lines.push_back({std::move(cells)});
    }
    return sheet;
}

}  // namespace tidemark
