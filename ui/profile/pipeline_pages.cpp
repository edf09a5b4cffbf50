// A pipeline: its passes on the ranks' lanes, each rank's memory, and its stages.
#include <fmt/format.h>

#include "analysis/memory/pipeline_time.h"
#include "analysis/simulation/rank_loads.h"
#include "ui/profile/page.h"
#include "ui/theme/words.h"

namespace tidemark {
namespace {

constexpr float offPathStrength = 0.5F, inFlightStrength = 0.55F;

QString rankText(int rank) {
    return QString("Rank %1").arg(rank + 1);
}

Part partOfStage(const Step& step, const PipelineRun::Stage& stage) {
    Range ops{step.graph->ops.count(), 0};
    for (int kernel = stage.forward.begin; kernel < stage.forward.end; ++kernel) {
        if (const OpId op = step.kernels[kernel].op) ops = {std::min(ops.begin, op.value), op.value + 1};
    }
    return ops.empty() ? Part() : Part{ops};
}

/// Items are the passes, then each rank's end of the step, and then the bubbles.
class PassChart {
public:
    explicit PassChart(const Profile& profile)
        : pipeline_(*profile.step().pipeline), times_(*profile.result->evaluation.pipeline) {
        chart.width = profile.result->evaluation.stepSeconds;
        chart.top = pipeline_.ranks;
        chart.tallestLane = 40;
        std::vector<Part> parts;
        for (const PipelineRun::Stage& stage : pipeline_.stages) parts.push_back(partOfStage(profile.step(), stage));
        critical.resize(pipeline_.passes.size() + pipeline_.ranks);
        for (const int index : criticalPasses(pipeline_, times_)) critical[index] = true;
        reached_.resize(pipeline_.ranks);
        for (int index = 0; index < std::ssize(pipeline_.passes); ++index) {
            const PipelineRun::Pass& pass = pipeline_.passes[index];
            add(pipeline_.stages[pass.stage].rank, times_.starts[index], times_.stages[pass.stage].in(pass.phase),
                pass.phase == Phase::Forward ? TaskKind::Forward : TaskKind::Backward, parts[pass.stage], index);
        }
        for (int rank = 0; rank < pipeline_.ranks; ++rank) {
            const PipelineTimes::Rank& own = times_.ranks[rank];
            const int item = static_cast<int>(pipeline_.passes.size()) + rank;
            critical[item] = own.passesEnd + own.finish.seconds == chart.width;
            add(rank, own.passesEnd, own.finish, TaskKind::Update, {}, item);
            addBubble(rank, chart.width);
            chart.laneNames << rankText(rank);
        }
        for (const TaskKind kind : taskKinds) {
            if (!seen_[static_cast<int>(kind)]) continue;
            chart.legend.emplace_back(
                kind == TaskKind::Communication ? "Exposed communication" : sentenceCase(literal(labelOf(kind))), kind);
        }
        chart.legend.emplace_back("Bubble", Ink::Quiet);
        constexpr double passesInCloseUp = 40;
        const double passesInLane = 1.0 * static_cast<double>(pipeline_.passes.size()) / pipeline_.ranks;
        if (passesInLane > 2 * passesInCloseUp)
            chart.closeUp.show(0, std::min(0.5, (passesInCloseUp + 2 * pipeline_.ranks) / passesInLane));
    }

    Blocks chart;
    std::vector<bool> critical;
    std::vector<double> bubbleSeconds;

    /// Only the main part of a pass has its label, so the others take the negative of its item.
    static int itemOf(int drawn) { return drawn < 0 ? -1 - drawn : drawn; }

private:
    void addBubble(int rank, double until) {
        if (until - reached_[rank] < 1e-9 * chart.width) return;
        const auto item = static_cast<int>(critical.size() + bubbleSeconds.size());
        chart.blocks.push_back({reached_[rank], until, 1.0 * rank, rank + 1.0, Ink::Quiet, {}, item, 0, 0.4F});
        bubbleSeconds.push_back(until - reached_[rank]);
    }

    void add(int rank, double start, const PipelineTimes::Work& work, TaskKind kind, const Part& part, int item) {
        addBubble(rank, start);
        const double own = work.seconds - work.exposedSeconds - work.recomputingSeconds;
        for (const auto& [ink, seconds] : {std::pair(TaskKind::Communication, work.exposedSeconds),
                                           {TaskKind::Recomputed, work.recomputingSeconds},
                                           {kind, own}}) {
            if (seconds <= 1e-9 * chart.width) continue;
            seen_[static_cast<int>(ink)] = true;
            chart.blocks.push_back({start, start + seconds, 1.0 * rank, rank + 1.0, ink, part,
                                    ink == kind ? item : -1 - item, 0, critical[item] ? 1 : offPathStrength});
            start += seconds;
        }
        reached_[rank] = start;
    }

    const PipelineRun& pipeline_;
    const PipelineTimes& times_;
    std::vector<double> reached_;
    std::array<bool, taskKinds.size()> seen_{};
};

QStringList explainWork(const QString& title, const PipelineTimes::Work& work, bool critical) {
    QStringList lines{title, secondsText(work.seconds) + (critical ? ", on the critical path" : "")};
    if (work.recomputingSeconds > 0) lines << secondsText(work.recomputingSeconds) + " of it is recomputation";
    if (work.exposedSeconds > 0) lines << secondsText(work.exposedSeconds) + " of it is exposed communication";
    return lines;
}

Page passesPage(const PageRequest& request) {
    const auto profile = request.profile;
    const Evaluation& evaluation = profile->result->evaluation;
    const PipelineRun* pipeline = profile->step().pipeline.get();
    const auto count = static_cast<int>(pipeline->passes.size());
    PassChart made(*profile);
    made.chart.label = [profile, pipeline, count](int item) {
        return item >= 0 && item < count ? QString::number(pipeline->passes[item].microBatch + 1) : QString();
    };
    made.chart.explain = [profile, pipeline, count, critical = made.critical, bubbles = made.bubbleSeconds](int drawn) {
        const PipelineTimes& times = *profile->result->evaluation.pipeline;
        const int item = PassChart::itemOf(drawn);
        if (item >= std::ssize(critical))
            return QStringList{"Bubble", secondsText(bubbles[item - critical.size()]) + " waiting for another rank"};
        if (item >= count)
            return explainWork("Reducing and updating", times.ranks[item - count].finish, critical[item]);
        const PipelineRun::Pass& pass = pipeline->passes[item];
        return explainWork(QString("%1 pass of micro-batch %2 in stage %3")
                               .arg(literal(labelOf(pass.phase)))
                               .arg(pass.microBatch + 1)
                               .arg(pass.stage + 1),
                           times.stages[pass.stage].in(pass.phase), critical[item]);
    };
    return {secondsText(evaluation.stepSeconds),
            QString("a step under %1; the busiest rank idles for %2 of it and waits for links for %3")
                .arg(literal(choiceOf(profile->step().setup.pipelineSchedule).label),
                     percentText(evaluation.pipeline->bubbleSeconds / evaluation.stepSeconds),
                     percentText(evaluation.lanes.communication().exposedSeconds / evaluation.stepSeconds)),
            "Strong colours are the critical path, and numbers are micro-batches. A pass's communication and "
            "recomputation are summed at its start.",
            std::move(made.chart)};
}

Page ranksPage(const PageRequest& request) {
    const Result& result = *request.profile->result;
    const PipelineRun& pipeline = *result.step().pipeline;
    const std::vector<RankLoad> loads = rankLoadsOf(result);
    const Bytes highest =
        std::ranges::max(loads, {}, [](const RankLoad& load) { return load.fullest.bytes; }).fullest.bytes;
    // A limit far beyond the bars would only flatten them.
    const bool showsLimit = result.limit() < 2 * highest;
    Blocks chart{.across = Scale::Memory,
                 .width = 1.1 * static_cast<double>(std::max(highest, showsLimit ? result.limit() : 0)),
                 .top = 1.0 * pipeline.ranks,
                 .tallestLane = 32};
    if (showsLimit) chart.limit = static_cast<double>(result.limit());
    std::vector<QStringList> tips;
    QStringList labels;
    std::array<bool, categoryCount> drawn{};
    for (int rank = 0; rank < pipeline.ranks; ++rank) {
        const RankLoad& load = loads[rank];
        const Part part = pipeline.stagesPerRank() == 1 ? partOfStage(result.step(), pipeline.stages[rank]) : Part();
        Bytes reached = 0;
        const auto add = [&](const QString& name, Bytes bytes, Ink ink, float strength = 1, const QString& label = {}) {
            if (bytes <= 0) return;
            chart.blocks.push_back({1.0 * reached, 1.0 * (reached + bytes), 1.0 * rank, rank + 1.0, ink, part,
                                    static_cast<int>(tips.size()), 0, strength});
            tips.push_back({name, bytesText(bytes), rankText(rank) + ", layers " + literal(load.layersText())});
            labels << (label.isEmpty() ? bytesText(bytes) : label);
            reached += bytes;
        };
        for (int band = 0; band < categoryCount; ++band) {
            const auto category = static_cast<Category>(band);
            Bytes own = load.fullest.tensors[band];
            drawn[band] |= own > 0;
            for (int turn = 0; category == Category::Saved && turn < std::ssize(load.ofOthers); ++turn) {
                const int stage = rank + turn * pipeline.ranks + 1;
                add(QString("Other micro-batches in flight in stage %1").arg(stage), load.ofOthers[turn], category,
                    inFlightStrength, load.ofOthers.size() > 1 ? QString("Stage %1").arg(stage) : QString());
                own -= load.ofOthers[turn];
            }
            add(literal(labelOf(category)), own, category);
        }
        add("Runtime, workspace and allocator waste", load.fullest.bytes - reached, Ink::Overhead);
        chart.laneNames << rankText(rank);
        chart.laneEnds.emplace_back(1.0 * reached, bytesText(reached));
    }
    for (int band = 0; band < categoryCount; ++band) {
        const auto category = static_cast<Category>(band);
        if (drawn[band]) chart.legend.emplace_back(literal(labelOf(category)), category);
    }
    if (!result.budgetBytes()) chart.legend.emplace_back("Overhead", Ink::Overhead);
    chart.label = [labels](int item) { return labels[item]; };
    chart.explain = [tips](int item) { return tips[item]; };
    const auto fullest = std::ranges::find(loads, highest, [](const RankLoad& load) { return load.fullest.bytes; });
    const auto over = std::ranges::count(loads, false, &RankLoad::fits);
    return {bytesText(highest),
            QString("on rank %1, the fullest; %2 the %3 of %4")
                .arg(fullest - loads.begin() + 1)
                .arg(over == 0 ? "all are within" : countText(over, "rank") + (over == 1 ? " is over" : " are over"),
                     result.budgetBytes() ? "budget" : "device's memory", bytesText(result.limit())),
            "Each rank when it is fullest. Paler saved activations are those of other micro-batches in flight.",
            std::move(chart)};
}

Page stagesPage(const PageRequest& request) {
    const Result& result = *request.profile->result;
    const PipelineTimes& times = *result.evaluation.pipeline;
    const auto secondsOf = [](const PipelineTimes::Stage& stage) {
        return stage.forward.seconds + stage.backward.seconds;
    };
    const auto slowest = std::ranges::max_element(times.stages, {}, secondsOf);
    const std::vector<int> balanced = balancedStageLayers(result);
    return {secondsText(secondsOf(*slowest)),
            QString("for one micro-batch in stage %1, the slowest").arg(slowest - times.stages.begin() + 1),
            balanced.empty()
                ? QString()
                : literal(fmt::format("Stage layers of {} would even out their times.", fmt::join(balanced, ","))),
            stagesSheet(result)};
}

PageKind pipelinePageKind(std::string_view name, Page (*build)(const PageRequest&)) {
    return {
        name, [build](const PageRequest& request) {
            if (request.profile->step().pipeline) return build(request);
            return Page{"No pipeline", "Set “Pipeline” above 1, under Parallelism, to split the layers over ranks."};
        }};
}

}  // namespace

Sheet stagesSheet(const Result& result) {
    using enum Sheet::Unit;
    Sheet sheet{{{"Stage"},
                 {"Rank", Count},
                 {"Layers", Count},
                 {"Receives", Bytes},
                 {"Forward", Seconds},
                 {"Backward", Seconds},
                 {"Recomputed", Seconds},
                 {"In all", Seconds, true}}};
    for (const PipelineRun::Stage& stage : result.step().pipeline->stages) {
        const auto& [forward, backward] = result.evaluation.pipeline->stages[sheet.lines.size()];
        sheet.lines.push_back(
            {{fmt::format("Stage {}", sheet.lines.size() + 1), stage.rank + 1.0, 1.0 * stage.layers.size(),
              1.0 * stage.receivedBytes, forward.seconds, backward.seconds - backward.recomputingSeconds,
              backward.recomputingSeconds, forward.seconds + backward.seconds},
             partOfStage(result.step(), stage)});
    }
    return sheet;
}

const std::vector<PageKind>& pipelinePages() {
    static const std::vector<PageKind> pages{pipelinePageKind("pipeline-lanes", passesPage),
                                             pipelinePageKind("memory-by-rank", ranksPage),
                                             pipelinePageKind("pipeline-stages", stagesPage)};
    return pages;
}

}  // namespace tidemark
