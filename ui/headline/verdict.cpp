#include "ui/headline/verdict.h"

#include <algorithm>
#include <numeric>

#include "analysis/simulation/account.h"
#include "analysis/simulation/pace.h"
#include "analysis/simulation/rank_loads.h"
#include "src/document/notes.h"
#include "ui/charts/frontier_chart.h"
#include "ui/charts/note_pins.h"
#include "ui/tables/comparison.h"
#include "ui/theme/words.h"

namespace tidemark {
namespace {

/// "optimizer state 29.9 GiB, weights 15.0 GiB, gradients 15.0 GiB"
QString largestParts(const CategoryBytes& bytes) {
    std::array<int, categoryCount> order{};
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](int category) { return bytes[category]; });
    QStringList parts;
    for (int category : order)
        if (bytes[category] * 20 > bytes[order[0]])
            parts << literal(labelOf(static_cast<Category>(category))).toLower() + ' ' + bytesText(bytes[category]);
    return parts.join(", ") + '.';
}

}  // namespace

std::vector<Figure> figuresOf(const Document& document) {
    const Result& result = document.result();
    const Evaluation& evaluation = result.evaluation;
    const Bytes limit = result.limit(), spare = limit - result.demand();
    const QString where = result.step().pipeline          ? QString(" on rank %1").arg(shownRankOf(result) + 1)
                          : result.step().setup.ranks > 1 ? " per device"
                                                          : "";

    Figure peak{"Peak memory" + where, bytesText(evaluation.peakBytes),
                bytesText(std::abs(spare)) + (spare >= 0 ? " under" : " over") + " the budget of " + bytesText(limit),
                labelOf(result.verdict()), result.verdict() == Verdict::Fits ? &Theme::good : &Theme::bad};
    if (!result.budgetBytes()) {
        peak.caption = "Memory needed" + where;
        peak.value = bytesText(result.demand());
        peak.detail = "of " + bytesText(limit) + "; tensors peak at " + bytesText(evaluation.peakBytes);
    }
    // In the story's unit, which may then be finer than the figure's own.
    const Account account(result);
    if (spare < 0) peak.value = literal(account.text(account.after.total));
    if (spare < 0 && result.budgetBytes())
        peak.detail = literal(account.gap(result.demand(), limit) + " over the budget of " + account.limitText());
    if (result.verdict() == Verdict::OverDevice) {
        peak.detail = "Needs " + bytesText(-result.spareBytes()) + " more than the device has";
        peak.badgeColor = &Theme::warning;
    }
    const Figure time{"Extra time", extraText(evaluation.extraTime()),
                      (result.model->baseline->hasMeasuredTimes() ? "Measured step " : "Estimated step ") +
                          secondsText(evaluation.stepSeconds)};
    if (!result.isPlanned()) return {peak, time};
    const bool frees = account.after.bytes <= account.before.bytes;
    return {peak,
            time,
            {frees ? "Freed" : "Added", literal(account.gap(account.before.bytes, account.after.bytes)),
             (frees ? "of " : "to ") + literal(account.text(account.before.total)) + ' ' +
                 literal(withoutPlanWords(result.step()))}};
}

int recommendationAmong(const std::vector<Note>& notes) {
    const auto general = std::ranges::find_if(notes, [](const Note& note) { return placeOf(note).empty(); });
    return general == notes.end() ? -1 : static_cast<int>(general - notes.begin());
}

QStringList recommendationOf(const State& state) {
    const int note = recommendationAmong(state.notes);
    return note < 0 ? QStringList() : linesOfNote(state.notes[note]);
}

std::vector<Remark> remarksOf(const Document& document) {
    const Result& result = document.result();
    const Step& step = result.model->step;
    const Search& search = document.search();
    std::vector<Remark> notes;
    const bool searched = search.current() && search.finished();
    const Bytes plain = result.model->plain.peakBytes;
    if (searched && result.plan.empty() && result.fits()) {
        if (document.state().origin == Origin::Best)
            notes.push_back({"Within this budget the step needs no checkpoints.", &Theme::good});
        // Without a reason, a frontier of one dot looks like a fault.
        if (const Bytes lowest = search.frontier().points.front().peakBytes;
            step.setup.mode == Mode::Train && lowest > plain - plain / 10)
            notes.push_back({"No plan goes below " + bytesText(lowest) + ": " + largestParts(search.floor())});
    }
    if (search.foundNoneFor(document.state())) {
        const QString none = QString("No plan fits%1. ").arg(document.state().pinned.empty() ? "" : " with these pins");
        notes.push_back({none +
                             (document.state().deviceDecides()
                                  ? "The leanest needs " + bytesText(search.onDevice().best.neededBytes)
                                  : "The lowest peak is " + bytesText(search.frontier().points.front().peakBytes)) +
                             '.',
                         &Theme::bad});
        notes.push_back({"Its peak holds " + largestParts(search.floor()), &Theme::text});
    }
    if (offersExpandable(document)) notes.push_back({literal(search.onDevice().whyExpandable), &Theme::text});
    if (!result.applicable)
        notes.push_back({"PyTorch cannot apply this schedule; it can be exported.", &Theme::warning});
    if (result.measured())
        for (const QString& sentence : literal(result.measured()->summary()).replace(". ", ".\n").split('\n'))
            notes.push_back({sentence, &Theme::text});
    if (!step.unmodelledOps.empty()) {
        QStringList names;
        for (const std::string& name : step.unmodelledOps) names << literal(name);
        notes.push_back({"Not modelled, estimated conservatively: " + names.join(", ") + '.', &Theme::warning});
    }
    if (document.state().intended)
        notes.push_back({"Parts of the plan do not apply under this setup.", &Theme::warning});
    if (result.unverified())
        notes.push_back({"Unverified plan: the graph was not made by tidemark.capture.", &Theme::warning});
    if (search.current() && result.applicable && !result.plan.empty()) {
        const QString gap =
            optimalityText(search.frontier(), result.evaluation.peakBytes, result.evaluation.stepSeconds);
        if (!gap.isEmpty()) notes.push_back({"For this peak, the step's time is " + gap + '.'});
    }
    if (const std::string pace = paceOf(result).text(); !pace.empty()) notes.push_back({literal(pace) + '.'});
    for (const std::string& assumption : step.assumptions)
        if (assumption != result.baseline->whyCannotRun()) notes.push_back({literal(assumption)});
    notes.push_back({literal(whatIsLeftOut(step.setup))});
    return notes;
}

bool offersExpandable(const Document& document) {
    const Search& search = document.search();
    const std::optional<Digest>& offer = search.onDevice().expandable;
    if (!search.current() || !search.finished() || !offer || !document.state().deviceDecides()) return false;
    return !document.result().fits() || offer->stepSeconds < document.result().evaluation.stepSeconds;
}

QString needText(const Result& result) {
    return "Needs " + literal(result.deviceUse().sum());
}

}  // namespace tidemark
