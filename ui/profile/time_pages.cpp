#include <map>
#include <queue>

#include "analysis/timing/fusion.h"
#include "analysis/timing/utilisation.h"
#include "ui/profile/flame_graph.h"
#include "ui/profile/page.h"
#include "ui/theme/words.h"

namespace tidemark {
namespace {

Page timePageWith(const Profile& profile, decltype(Page::body) body, const QString& note) {
    const Load& total = profile.bottlenecks.total;
    const bool accumulates = profile.step().setup.mode == Mode::Train && profile.step().setup.accumulate > 1;
    return {secondsText(total.seconds),
            "in " + countText(total.kernels, "kernel") + (accumulates ? " of one micro-batch and the update" : ""),
            note, std::move(body)};
}

Page rankingPage(const Profile& profile, Grouping grouping, const QString& heading) {
    using enum Sheet::Unit;
    Sheet sheet{{{heading, Path},
                 {"Time", Seconds, true},
                 {"Share", Share},
                 {"Bound"},
                 {"Matrix work", Flops},
                 {"Moved", Bytes},
                 {"Slack", Seconds}}};
    for (const Bottleneck& row : rankBottlenecks(profile.graph(), profile.bottlenecks, grouping)) {
        const Load& load = row.load;
        sheet.lines.push_back(
            {{row.name, load.seconds, load.seconds / profile.bottlenecks.total.seconds,
              std::string(labelOf(load.bound())), load.matrixFlops, 1.0 * load.bytesMoved, load.slack},
             partOf(profile.graph(), row),
             load.bound()});
    }
    return timePageWith(profile, std::move(sheet), {});
}

Page rooflinePage(const Profile& profile) {
    const Device& device = profile.step().setup.device;
    Roofline chart{device.flopsPerSecond(DType::Float32), device.bytesPerSecond,
                   rankBottlenecks(profile.graph(), profile.bottlenecks, Grouping::Operator)};
    // Waiting for Python is no kernel.
    std::erase_if(chart.points, [](const Bottleneck& row) { return row.load.kernels == 0; });
    // The rate depends on the number type: the roof is that of the slowest product or convolution.
    const auto slowest = std::ranges::find_if(chart.points, [](const Bottleneck& row) {
        return row.load.arithmeticSeconds > 0 && row.name.find("dot_product") == std::string::npos;
    });
    if (slowest != chart.points.end())
        chart.flopsPerSecond = slowest->load.matrixFlops / slowest->load.arithmeticSeconds;
    return timePageWith(profile, std::move(chart),
                        "Each circle is an operator, or several alike; its area is their time.");
}

Page slackPage(const PageRequest& request) {
    const Profile& profile = *request.profile;
    const Slack& slack = profile.slack;
    std::vector<int> lanes(profile.tasks.size(), -1);
    for (const int task : slack.path) lanes[task] = 0;
    std::multimap<double, int> byStart;
    for (int task = 0; task < profile.tasks.size(); ++task) {
        if (lanes[task] < 0) byStart.emplace(slack.start[task], task);
    }
    std::multimap<double, int> busyUntil;
    std::priority_queue<int, std::vector<int>, std::greater<>> vacant;
    int count = 0;
    for (const auto& [start, task] : byStart) {
        for (; !busyUntil.empty() && busyUntil.begin()->first <= start; busyUntil.erase(busyUntil.begin()))
            vacant.push(busyUntil.begin()->second);
        if (vacant.empty()) vacant.push(++count);
        busyUntil.emplace(start + profile.tasks.seconds(task), lanes[task] = vacant.top());
        vacant.pop();
    }
    // Hundreds of brief kernels may be ready at once. Lanes that are hardly used are drawn as one.
    std::vector<double> busy(count + 1, 0);
    for (int task = 0; task < profile.tasks.size(); ++task) busy[lanes[task]] += profile.tasks.seconds(task);
    const int mostLanes =
        std::clamp<int>(std::ranges::count_if(busy, [&](double seconds) { return seconds > 0.02 * slack.span; }), 1, 7);
    Blocks chart{.width = slack.span,
                 .top = std::min(count, mostLanes) + 1.0,
                 .laneNames = {"Path", count > 0 ? "Beside it" : ""},
                 .tallestLane = 48,
                 .legend = {{"Critical path", Ink::Critical}, {"Has slack", Ink::Quiet}}};
    for (int task = 0; task < profile.tasks.size(); ++task) {
        const double lane = std::min(lanes[task], mostLanes);
        const double end = slack.start[task] + profile.tasks.seconds(task);
        chart.blocks.push_back({slack.start[task], end, lane, lane + 1,
                                slack.slack[task] > 0 ? Ink::Quiet : Ink::Critical, profile.partOfTask(task), task,
                                end + slack.slack[task]});
    }
    chart.label = [p = request.profile](int task) { return literal(taskAt(p->uses, task).name); };
    chart.explain = [p = request.profile](int task) { return p->explainTask(task); };
    return {secondsText(slack.span), "with unlimited devices, through " + countText(std::ssize(slack.path), "kernel"),
            "Each kernel starts as soon as it can. Select one to see how much later it could end.", std::move(chart)};
}

Page fusedKernelsPage(const Profile& profile) {
    using enum Sheet::Unit;
    Sheet sheet{{{"Kernel"}, {"Places", Count}, {"Time", Seconds, true}, {"Traffic", Bytes}},
                {},
                "Nothing is compiled. Choose what to compile in the setup."};
    double seconds = 0;
    for (const Fusion& fusion : generatedKernelsOf(profile.uses)) {
        sheet.lines.push_back({{fusion.text, 1.0 * fusion.places.size(), fusion.seconds, 1.0 * fusion.trafficBytes},
                               profile.partOfRun(fusion.places.front().back())});
        seconds += fusion.seconds;
    }
    return {secondsText(seconds),
            "in generated kernels: " + percentText(seconds / profile.bottlenecks.total.seconds) + " of the time",
            {},
            std::move(sheet)};
}

Page suggestionsPage(const Profile& profile) {
    using enum Sheet::Unit;
    Sheet sheet{{{"Change"}, {"Places", Count}, {"Gains", Seconds, true}, {"Traffic", Bytes}, {"Held", Bytes}},
                {},
                "Nothing here can be fused."};
    double seconds = 0;
    for (const Fusion& fusion : suggestFusions(profile.uses)) {
        sheet.lines.push_back({{fusion.text, 1.0 * fusion.places.size(), fusion.seconds, 1.0 * fusion.trafficBytes,
                                1.0 * fusion.heldBytes},
                               profile.partOfRun(fusion.places.front().front())});
        seconds += fusion.seconds;
    }
    return {secondsText(seconds),
            "could be gained by fusing: " + percentText(seconds / profile.bottlenecks.total.seconds) + " of the time",
            {},
            std::move(sheet)};
}

Page utilisationPage(const Profile& profile) {
    constexpr int slices = 120;
    const Device& device = profile.step().setup.device;
    const double seconds = profile.bottlenecks.total.seconds;
    const Utilisation used =
        utilisationOf(profile.step(), profile.result->evaluation, profile.bottlenecks.total, slices);
    Blocks chart{.up = Scale::Share, .width = seconds, .top = used.peakCapacity * 1.05};
    chart.legend = {{"Memory pressure: the share of the device in use", Ink::Neutral}};
    for (int slice = 0; slice < std::ssize(used.pressure); ++slice) {
        chart.blocks.push_back({seconds * slice / slices,
                                seconds * (slice + 1) / slices,
                                0,
                                used.pressure[slice],
                                Ink::Neutral,
                                {},
                                slice});
    }
    chart.explain = [used](int slice) {
        return QStringList{percentText(used.pressure[slice]) + " of the device's memory"};
    };
    const QString cache =
        QString("By a model of its %1 cache, %2 of the bytes read are hits.")
            .arg(bytesText(device.cacheBytes), percentText(cacheHitShare(profile.uses, device.cacheBytes)));
    return {percentText(used.compute),
            QString("of compute, %1 of bandwidth, %2 of memory")
                .arg(percentText(used.bandwidth), percentText(used.peakCapacity)),
            device.cacheBytes > 0 ? cache : "", std::move(chart)};
}

}  // namespace

const std::vector<PageKind>& timePages() {
    using Request = const PageRequest&;
    static const std::vector<PageKind> pages{
        {"flame-graph", [](Request r) { return timePageWith(*r.profile, flameGraphOf(*r.profile), {}); }},
        {"operator-types", [](Request r) { return rankingPage(*r.profile, Grouping::Type, "Type"); }},
        {"modules", [](Request r) { return rankingPage(*r.profile, Grouping::Module, "Module"); }},
        {"operators", [](Request r) { return rankingPage(*r.profile, Grouping::Operator, "Operator"); }},
        {"roofline", [](Request r) { return rooflinePage(*r.profile); }},
        {"slack", slackPage},
        {"fused-kernels", [](Request r) { return fusedKernelsPage(*r.profile); }},
        {"suggestions", [](Request r) { return suggestionsPage(*r.profile); }},
        {"utilisation", [](Request r) { return utilisationPage(*r.profile); }},
    };
    return pages;
}

}  // namespace tidemark
