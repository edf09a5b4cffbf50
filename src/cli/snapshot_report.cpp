#include "src/cli/snapshot_report.h"

#include <fmt/format.h>

#include "analysis/snapshot/failure.h"
#include "analysis/snapshot/occupancy.h"
#include "analysis/snapshot/overlay.h"
#include "src/cli/report.h"
#include "src/cli/summary.h"
#include "src/io/devices.h"
#include "src/io/json.h"
#include "src/io/snapshot/snapshot_file.h"

namespace tidemark {
namespace {

using snapshot::Absent, snapshot::Failure, snapshot::GpuStudy, snapshot::History, snapshot::Occupancy,
    snapshot::Overlay, snapshot::SegmentUse, snapshot::Site, snapshot::SiteBytes, snapshot::Study;

/// A search for the largest batch fails many times over.
constexpr int mostFailuresExplained = 5;
constexpr std::size_t mostStacksListed = 1000;

OrderedJson siteJson(const Study& study, int index) {
    const Site& site = study.sites.all[index];
    OrderedJson frames = OrderedJson::array();
    for (const int frame : site.frames) frames.push_back(textOf(study.snapshot.frames[frame]));
    return {{"where", site.label},
            {"caller", site.caller},
            {"operator", site.operation},
            {"activity", labelOf(site.activity)},
            {"stack", std::move(frames)}};
}

OrderedJson sitesJson(const Study& study, const std::vector<SiteBytes>& groups) {
    OrderedJson list = OrderedJson::array();
    for (const SiteBytes& group : std::span(groups).first(std::min(groups.size(), mostStacksListed))) {
        list.push_back({{"bytes", group.bytes}, {"count", group.count}});
        list.back().update(siteJson(study, group.site));
    }
    return list;
}

OrderedJson occupancyJson(Occupancy occupancy) {
    std::ranges::stable_sort(occupancy.segments, std::greater(),
                             [](const SegmentUse& each) { return each.freeBytes - each.idleBytes; });
    OrderedJson list = OrderedJson::array();
    for (const SegmentUse& segment : occupancy.segments) {
        list.push_back({{"address", fmt::format("{:#x}", segment.address)},
                        {"bytes", segment.size},
                        {"blocks", segment.pieces.size()},
                        {"free_bytes", segment.freeBytes},
                        {"stranded_bytes", segment.freeBytes - segment.idleBytes},
                        {"largest_free_bytes", segment.largestFree}});
    }
    return {{"free_bytes", occupancy.freeBytes},
            {"stranded_bytes", occupancy.strandedBytes()},
            {"largest_free_bytes", occupancy.largestFree},
            {"segments", std::move(list)}};
}

OrderedJson failuresJson(const Study& study, const GpuStudy& gpu, const Options& options) {
    std::optional<Device> card;
    for (const auto& [name, value] : options.setup) {
        if (name == "device") card = findDevice(value);
    }
    OrderedJson list = OrderedJson::array();
    const int count = static_cast<int>(gpu.history.failures.size());
    for (int which = std::max(0, count - mostFailuresExplained); which < count; ++which) {
        const Failure failure = explainFailure(gpu.history, which, gpu.expandable, card);
        list.push_back({{"cause", nameOf(failure.cause)},
                        {"why", failure.sentence},
                        {"requested_bytes", failure.requested},
                        {"device_free_bytes", failure.deviceFree},
                        {"cached_free_bytes", failure.cachedFree}});
        list.back().update(siteJson(study, failure.site));
    }
    return list;
}

OrderedJson overlayJson(const Study& study, const Overlay& overlay) {
    OrderedJson absent = OrderedJson::array();
    for (const Absent& group : overlay.absent)
        absent.push_back({{"bytes", group.bytes},
                          {"count", group.count},
                          {"tensor", group.label},
                          {"category", labelOf(group.category)}});
    return {{"summary", overlay.sentence()},
            {"predicted_peak_bytes", overlay.predictedPeak},
            {"explained_bytes", overlay.explainedBytes},
            {"unexplained_bytes", overlay.unexplainedBytes},
            {"absent_bytes", overlay.absentBytes},
            {"unexplained", sitesJson(study, overlay.unexplained)},
            {"absent", std::move(absent)}};
}

OrderedJson momentsJson(const History& history) {
    OrderedJson list = OrderedJson::array();
    for (int moment = 0; moment < history.moments(); ++moment) {
        list.push_back({{"seconds", history.timed ? OrderedJson(history.clock[moment]) : OrderedJson()},
                        {"live_bytes", history.requested[moment]},
                        {"reserved_bytes", history.reserved[moment]}});
    }
    return list;
}

void printSites(const std::string& title, const OrderedJson& rows, int most) {
    printTable(title, rows,
               {{"bytes", "Bytes"},
                {"count", "Count"},
                {"where", "Where"},
                {"caller", "Called from"},
                {"operator", "Operator"}},
               most);
}

}  // namespace

OrderedJson snapshotJson(const std::string& file, const Options& options, const Simulation* model) {
    const auto study = snapshot::openSnapshot(file);
    const GpuStudy& gpu =
        *namingFile(file, [&] { return options.gpu ? &study->ofGpu(*options.gpu) : &study->worst(); });
    const History& history = gpu.history;
    OrderedJson json{
        {"name", std::filesystem::path(file).filename().string()},
        {"gpu", history.gpu.index},
        {"events", history.gpu.events.size()},
        {"peak_bytes", history.peakBytes()},
        {"max_reserved_bytes", history.mostReserved},
        {"expandable_reserved_bytes", gpu.expandable ? OrderedJson(gpu.expandable->mostReserved) : OrderedJson()},
        {"failure_count", history.failures.size()},
        {"failures", failuresJson(*study, gpu, options)},
        {"notes", caveatsOf(*study, gpu)},
        {"moment", describeMoment(history, gpu.focus())},
        {"alive", sitesJson(*study, history.bySite(history.aliveAt(gpu.focus())))},
        {"cache", occupancyJson(occupancyAt(history, gpu.focus()))}};
    if (gpu.replay) {
        json["replay"] = {{"requests", gpu.replay->requests},
                          {"same_address", gpu.replay->sameAddress},
                          {"max_reserved_bytes", gpu.replay->mostReserved}};
    }
    for (const GpuStudy& each : study->gpus) {
        json["gpus"].push_back({{"gpu", each.history.gpu.index},
                                {"peak_bytes", each.history.peakBytes()},
                                {"max_reserved_bytes", each.history.mostReserved},
                                {"failure_count", each.history.failures.size()}});
    }
    if (model != nullptr) json["model"] = overlayJson(*study, overlayOf(history, *model));
    if (model == nullptr && options.timeline) json["timeline"] = momentsJson(history);
    return json;
}

void printSnapshot(const OrderedJson& json, const Options& options) {
    fmt::print("{}: CUDA memory snapshot of GPU {}, {} events\n\n", shown(json, "name"), shown(json, "gpu"),
               shown(json, "events"));
    for (const OrderedJson& failure : json.at("failures")) {
        printFact("Out of memory", failure.at("why"));
        printFact("", "At " + shown(failure, "where"));
    }
    if (json.at("failure_count") > json.at("failures").size())
        printFact("", fmt::format("These are the last of {} failures.", shown(json, "failure_count")));
    printFact("Requested", shown(json, "peak_bytes") + " at most");
    printFact("Reserved", shown(json, "max_reserved_bytes") + " at most" +
                              (json.at("expandable_reserved_bytes").is_null()
                                   ? ""
                                   : "; " + shown(json, "expandable_reserved_bytes") + " with expandable segments"));
    const OrderedJson& cache = json.at("cache");
    printFact("Free in cache", fmt::format("{}, of which {} is stranded beside blocks in use; the largest piece is {}",
                                           shown(cache, "free_bytes"), shown(cache, "stranded_bytes"),
                                           shown(cache, "largest_free_bytes")));
    for (const OrderedJson& note : json.at("notes")) printFact("Note", note);
    if (json.contains("model")) {
        const OrderedJson& model = json.at("model");
        printFact("Predicted", shown(model, "predicted_peak_bytes") + " with workspace. " + shown(model, "summary"));
        printSites("Not explained by the model", model.at("unexplained"), options.top);
        printTable("Predicted but absent", model.at("absent"),
                   {{"bytes", "Bytes"}, {"count", "Count"}, {"tensor", "Tensor"}, {"category", "Kind"}}, options.top);
    } else {
        printSites("Alive " + shown(json, "moment"), json.at("alive"), options.top);
        printTable("Segments then, the most stranded first", cache.at("segments"),
                   {{"address", "Address"},
                    {"bytes", "Size"},
                    {"blocks", "Blocks"},
                    {"stranded_bytes", "Stranded"},
                    {"largest_free_bytes", "Largest free"}},
                   options.top);
    }
    if (json.at("gpus").size() > 1) {
        printTable("GPUs, for --gpu", json.at("gpus"),
                   {{"gpu", "GPU"},
                    {"peak_bytes", "Requested"},
                    {"max_reserved_bytes", "Reserved"},
                    {"failure_count", "Failures"}});
    }
    if (json.contains("timeline"))
        printTable("Timeline", json.at("timeline"),
                   {{"seconds", "Time"}, {"live_bytes", "Requested"}, {"reserved_bytes", "Reserved"}});
}

}  // namespace tidemark
