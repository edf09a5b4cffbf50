#include "ui/charts/timeline_bands.h"

#include <algorithm>

#include "analysis/memory/ranks.h"
#include "ui/theme/theme.h"
#include "ui/theme/words.h"

namespace tidemark {
namespace {

/// Apart from the categories' colours, and with neighbours that differ in lightness.
QColor partColour(int index) {
    constexpr std::array<QRgb, 5> light{0x7a72c7, 0xeea6b4, 0x3f9db3, 0xe0cb72, 0xa8627f};
    constexpr std::array<QRgb, 5> dark{0x6d65ba, 0xd28c9b, 0x348a9e, 0xcdbb6c, 0x99566f};
    return (theme().dark ? dark : light)[index];
}

QColor restColour() {
    return theme().bands[1];
}

template <class BandOf>
std::vector<CategoryBytes> levelsBy(const Evaluation& evaluation, const BandOf& bandOf) {
    std::vector<CategoryBytes> live(evaluation.live.size() + 1);
    const RankStretches stretches(evaluation.schedule.runs);
    for (const Lifetime& life : evaluation.schedule.lifetimes) {
        const int band = bandOf(life);
        stretches.forEachStay(life, [&](int first, int last) {
            live[first][band] += life.bytes;
            live[last + 1][band] -= life.bytes;
        });
    }
    live.pop_back();
    for (std::size_t run = 1; run < live.size(); ++run)
        for (int band = 0; band < categoryCount; ++band) live[run][band] += live[run - 1][band];
    return live;
}

TimelineBands withoutEmptyBands(TimelineBands made) {
    for (int band = 0; band < categoryCount; ++band)
        if (std::ranges::none_of(made.live, [&](const CategoryBytes& bytes) { return bytes[band] > 0; }))
            made.bands[band].label.clear();
    return made;
}

/// Without as much of the start of its path as a legend has no room for.
QString legendName(const std::string& name) {
    constexpr int longest = 36;
    QString text = literal(name);
    const QString prefix = text.startsWith("gradient of ") ? "gradient of " : "";
    text = text.mid(prefix.size());
    // A layer's number stays with its list.
    while (text.size() + prefix.size() > longest && text.count('.') > 1 && !text[text.indexOf('.') + 1].isDigit())
        text = text.section('.', 1);
    return prefix + (text.size() > longest + 8 ? "…" + text.right(longest) : text);
}

}  // namespace

TimelineBands TimelineBands::byCategory(const Result& result) {
    TimelineBands made{.live = result.evaluation.live};
    for (int band = 0; band < categoryCount; ++band)
        made.bands[band] = {literal(labelOf(static_cast<Category>(band))), theme().bands[band]};
    made = withoutEmptyBands(std::move(made));
    if (std::ranges::count(made.bands, QString(), &Band::label) >= categoryCount - mostFor(result)) return made;
    // These two are level all through the step, so as one they lose least.
    constexpr auto weights = static_cast<int>(Category::Weights), state = static_cast<int>(Category::OptimizerState);
    for (CategoryBytes& bytes : made.live) bytes[weights] += std::exchange(bytes[state], 0);
    made.bands[weights].label = "Weights and optimizer state";
    made.bands[state].label.clear();
    return made;
}

TimelineBands TimelineBands::byModule(const Result& result, const ModuleGroups& groups) {
    const int rest = static_cast<int>(groups.names.size());
    TimelineBands made{.live = levelsBy(result.evaluation, [&](const Lifetime& life) {
                           return life.storage ? groups.groupOf[life.storage] : rest;
                       })};
    for (int band = 0; band < rest; ++band)
        made.bands[band] = {legendName(result.model->names.shorten(groups.names[band])), partColour(band)};
    made.bands[rest] = {"The rest", restColour()};
    return withoutEmptyBands(std::move(made));
}

TimelineBands TimelineBands::byTensor(const Result& result, int run, Range selected) {
    constexpr int rest = categoryCount - 1;
    const int most = mostFor(result) - 2;
    const Step& step = result.model->step;
    const auto isState = [](const Lifetime& life) {
        return life.category == Category::Weights || life.category == Category::OptimizerState;
    };
    std::vector<StorageId> chosen;
    const Lifetime* own = nullptr;
    for (const Lifetime& life : result.evaluation.schedule.lifetimes) {
        if (!life.storage || step.storages[life.storage].role != StorageRole::Activation) continue;
        const bool made = selected.contains(step.kernels[step.storages[life.storage].creator].op.value);
        if (made && (!own || life.bytes > own->bytes)) own = &life;
    }
    if (own) chosen.push_back(own->storage);
    for (const Lifetime& life : result.evaluation.aliveAt(run)) {
        if (chosen.size() == most) break;
        if (life.storage && !isState(life) && std::ranges::count(chosen, life.storage) == 0)
            chosen.push_back(life.storage);
    }

    // On the flat floor of the weights, each tensor is a block as long as its life.
    TimelineBands made{.live = levelsBy(result.evaluation, [&](const Lifetime& life) {
                           const auto found = std::ranges::find(chosen, life.storage);
                           return found != chosen.end() ? 1 + static_cast<int>(found - chosen.begin())
                                                        : (isState(life) ? 0 : rest);
                       })};
    made.bands[0] = {"Weights and state", theme().bands[0]};
    for (int i = 0; i < chosen.size(); ++i)
        made.bands[i + 1] = {legendName(result.model->names.shorten(step.label(chosen[i]))), partColour(i)};
    made.bands[rest] = {"The rest", restColour()};
    for (const Lifetime& life : result.evaluation.schedule.lifetimes)
        if (const auto found = std::ranges::find(chosen, life.storage); found != chosen.end())
            made.bands[1 + (found - chosen.begin())].copies.push_back(life);
    return withoutEmptyBands(std::move(made));
}

}  // namespace tidemark
