#include "analysis/buffers/copies.h"
#include "analysis/buffers/patterns.h"
#include "analysis/buffers/pool.h"
#include "analysis/buffers/reuse.h"
#include "analysis/simulation/rank_loads.h"
#include "src/io/buffer_csv.h"
#include "ui/profile/page.h"
#include "ui/theme/words.h"

namespace tidemark {
namespace {

double startOfRun(const Evaluation& evaluation, int run) {
    return run > 0 ? evaluation.endSeconds[run - 1] : 0;
}

Page arenaPage(const PageRequest& request) {
    const auto profile = request.profile;
    const Evaluation& evaluation = profile->result->evaluation;
    // The other ranks of a pipeline have arenas of their own.
    const auto schedule = std::make_shared<Schedule>(evaluation.schedule);
    const int rank = shownRankOf(*profile->result);
    for (Lifetime& lifetime : schedule->lifetimes) lifetime.bytes = lifetime.rank == rank ? lifetime.bytes : 0;
    const std::vector<Lifetime>& lifetimes = schedule->lifetimes;
    ArenaOptions options = defaultArenaOptions(profile->step().setup.device);
    options.stop = request.stop;
    const auto arena = std::make_shared<const Arena>(placeArena(buffersOf(*schedule), options));

    // What is there throughout lies at one end of the arena, and would flatten all the rest.
    Blocks chart{.up = Scale::Memory, .width = evaluation.endSeconds.back(), .bottom = 1.0 * arena->height, .top = 0};
    std::array<bool, categoryCount> drawn{};
    Bytes resident = 0;
    for (int index = 0; index < std::ssize(lifetimes); ++index) {
        const Lifetime& lifetime = lifetimes[index];
        if (lifetime.rank != rank) continue;
        if (lifetime.storage && profile->uses.maker(index) < 0) {
            resident += lifetime.bytes;
            continue;
        }
        const auto offset = static_cast<double>(arena->offsets[index]);
        chart.blocks.push_back({startOfRun(evaluation, lifetime.first), evaluation.endSeconds[lifetime.last], offset,
                                offset + lifetime.bytes, lifetime.category,
                                profile->partOfRun(profile->uses.maker(index)), index});
        if (lifetime.bytes == 0) continue;
        chart.bottom = std::min(chart.bottom, offset);
        chart.top = std::max(chart.top, offset + lifetime.bytes);
        drawn[static_cast<int>(lifetime.category)] = true;
    }
    for (int band = 0; band < categoryCount; ++band) {
        if (drawn[band])
            chart.legend.emplace_back(literal(labelOf(static_cast<Category>(band))), static_cast<Category>(band));
    }
    chart.label = [profile](int index) {
        return literal(profile->step().label(profile->uses.schedule.lifetimes[index].storage));
    };
    chart.explain = [profile, arena, label = chart.label](int index) {
        const Lifetime& lifetime = profile->uses.schedule.lifetimes[index];
        return QStringList{label(index),
                           QString("%1 at offset %2").arg(bytesText(lifetime.bytes)).arg(arena->offsets[index]),
                           "Until " + literal(profile->uses.label(lifetime.last))};
    };
    return {bytesText(arena->height),
            arena->gap() > 0 ? QString("%1% above the lower bound").arg(100 * arena->gap(), 0, 'f', 3)
                             : "the lowest possible",
            QString("Addresses by time, without the %1 of weights, inputs and state that stay throughout.")
                .arg(bytesText(resident)),
            std::move(chart), Attachment{"Export CSV", "arena.csv", "CSV (*.csv)", [profile, schedule, arena] {
                                             return bufferCsvText(bufferListOf(profile->step(), *schedule), *arena);
                                         }}};
}

Page lifetimesPage(const PageRequest& request) {
    using enum Sheet::Unit;
    const Profile& profile = *request.profile;
    const Evaluation& evaluation = profile.result->evaluation;
    const AllocationPatterns patterns = allocationPatterns(profile.uses);
    Sheet sheet{{{"Buffer", Path}, {"Size", Bytes, true}, {"Pattern"}, {"From", Seconds}, {"Lives for", Seconds}}};
    for (int index = 0; index < std::ssize(evaluation.schedule.lifetimes); ++index) {
        const Lifetime& lifetime = evaluation.schedule.lifetimes[index];
        const double start = startOfRun(evaluation, lifetime.first);
        sheet.lines.push_back(
            {{profile.step().label(lifetime.storage), 1.0 * lifetime.bytes,
              std::string(labelOf(patterns.ofLifetime[index])), start, evaluation.endSeconds[lifetime.last] - start},
             profile.partOfRun(profile.uses.maker(index)),
             lifetime.category});
    }
    const auto tallyText = [](std::string_view name, Tally tally) {
        return QString("%1 %2, %3").arg(tally.count).arg(literal(name), bytesText(tally.bytes));
    };
    QStringList tallies;
    for (const Pattern pattern : patternKinds)
        tallies << tallyText(labelOf(pattern), patterns.tallies[static_cast<int>(pattern)]);
    const QString figure = countText(std::ssize(sheet.lines), "buffer");
    return {figure, tallyText("reusable", patterns.reusable), tallies.join(" · "), std::move(sheet)};
}

Page inPlacePage(const PageRequest& request) {
    using enum Sheet::Unit;
    const Profile& profile = *request.profile;
    const InPlaceReuse reuse = findInPlaceReuse(profile.uses);
    Sheet sheet{{{"Chain", Path}, {"Phase"}, {"Tensors", Count}, {"Spares", Bytes, true}},
                {},
                "No kernel can write over its input."};
    for (const ReuseChain& chain : reuse.chains) {
        sheet.lines.push_back({{describe(profile.uses, chain), std::string(profile.uses.phaseLabel(chain.runs[1])),
                                1.0 * chain.runs.size(), 1.0 * chain.sparedBytes},
                               profile.partOfRun(chain.runs[1])});
    }
    const auto lower = profile.result->evaluation.peakBytes - reuse.peakBytes;
    return {bytesText(reuse.sparedBytes), "of allocations could be spared",
            lower > 0 ? "The peak would be " + bytesText(lower) + " lower." : "The peak would stay as it is.",
            std::move(sheet)};
}

Page copiesPage(const PageRequest& request) {
    using enum Sheet::Unit;
    const Graph& graph = request.profile->graph();
    LayoutReport report = viewsAndCopies(request.profile->uses);
    std::ranges::stable_sort(report.verdicts, std::greater<>(), &LayoutVerdict::bytes);
    Sheet sheet{{{"Operator", Path}, {"Is"}, {"Copies", Bytes, true}, {"Time", Seconds}, {"Avoidable"}},
                {},
                "No operator rearranges a tensor."};
    for (const LayoutVerdict& verdict : report.verdicts) {
        sheet.lines.push_back({{labelOf(graph, verdict.op),
                                verdict.hidden   ? "a hidden copy"
                                : verdict.copies ? "a copy"
                                                 : "a view",
                                1.0 * verdict.bytes, verdict.seconds, describeRemedy(graph, verdict)},
                               partOf(verdict.op)});
    }
    return {bytesText(report.copiedBytes), "copied in the forward pass, taking " + secondsText(report.seconds),
            QString("%1 of it could be avoided. Free: %2.")
                .arg(bytesText(report.avoidableBytes), countText(report.views, "view")),
            std::move(sheet)};
}

Page poolsPage(const PageRequest& request) {
    using enum Sheet::Unit;
    const Profile& profile = *request.profile;
    Sheet sheet{{{"Pool"},
                 {"Reserved", Bytes, true},
                 {"Allocated", Bytes},
                 {"Hits", Share},
                 {"Largest free", Bytes},
                 {"Fragmented", Share}}};
    const Schedule ofDevice = shownScheduleOf(*profile.result);
    QString figure;
    for (const PoolKind kind : poolKinds) {
        const PoolReport pool = simulatePool(profile.step(), ofDevice, kind);
        if (kind == poolKindOf(profile.step().setup)) figure = bytesText(pool.reservedBytes);
        sheet.lines.push_back({{std::string(labelOf(kind)), 1.0 * pool.reservedBytes, 1.0 * pool.allocatedBytes,
                                pool.hitRate, 1.0 * pool.largestFreeBlock, pool.fragmentation()}});
    }
    return {figure, "reserved by PyTorch's allocator for a peak of " + bytesText(profile.result->evaluation.peakBytes),
            "Simulated until it settles, with unlimited memory. Free blocks are those at the peak.", std::move(sheet)};
}

}  // namespace

const std::vector<PageKind>& bufferPages() {
    static const std::vector<PageKind> pages{
        {"arena", arenaPage, false, "Placing buffers"},
        {"lifetimes", lifetimesPage},
        {"in-place-reuse", inPlacePage},
        {"views-and-copies", copiesPage},
        {"pools", poolsPage},
    };
    return pages;
}

}  // namespace tidemark
