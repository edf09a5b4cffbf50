// libFuzzer targets for every reader. TIDEMARK_FUZZ names the one to run; README.md has the commands.
// Any outcome but a result or an InputError is a fault.
#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <fstream>
#include <map>
#include <sstream>

#include "analysis/checkpoint/stages.h"
#include "analysis/memory/evaluation.h"
#include "analysis/snapshot/failure.h"
#include "analysis/snapshot/occupancy.h"
#include "analysis/snapshot/overlay.h"
#include "analysis/step/sizes.h"
#include "analysis/tasks/critical_path.h"
#include "analysis/timing/costs.h"
#include "src/io/buffer_csv.h"
#include "src/io/config/config_file.h"
#include "src/io/devices.h"
#include "src/io/layers/dot.h"
#include "src/io/layers/reader.h"
#include "src/io/layers/writer.h"
#include "src/io/model_file.h"
#include "src/io/node_link_file.h"
#include "src/io/onnx/reader.h"
#include "src/io/plan_file.h"
#include "src/io/project/manifest.h"
#include "src/io/project/opening.h"
#include "src/io/project/project_file.h"
#include "src/io/project/stored_graph.h"
#include "src/io/setup_options.h"
#include "src/io/snapshot/snapshot_file.h"
#include "src/io/trace_file.h"
#include "src/io/zip_archive.h"

namespace tidemark {
namespace {

std::string asFile(std::string_view bytes) {
    static const std::string path = fmt::format("/proc/self/fd/{}", memfd_create("input", 0));
    std::ofstream(path, std::ios::binary) << bytes;
    return path;
}

/// Mutating an archive mostly breaks its checksums, so these targets mutate an entry and wrap it.
std::shared_ptr<const Graph> readExport(std::string_view program, std::string_view record) {
    ZipEntries entries{{"m/models/model.json", std::string(program)}};
    if (!record.empty()) entries.emplace_back("m/extra/tidemark.json", record);
    return readModel(asFile(zipped(entries)));
}

/// A graph that reads must also be safe to analyse and export.
void analyse(const std::shared_ptr<const Graph>& graph, std::size_t variant) {
    Setup setup = defaultSetup();
    if (variant % 2 == 0) setup.device = findDevice("cpu");
    if (variant % 3 == 0) setup.precision = Precision::AutocastBf16;
    if (variant % 5 == 0) setup.mode = Mode::Inference;
    for (int attempt = 0; attempt < 3; ++attempt) {
        try {
            const Step step = buildStep(graph, setup);
            for (const StorageId id : step.storages.ids()) step.label(id);
            criticalPathOf(step, evaluate(step, BoundPlan()).schedule);
            findStages(step);
            costsOf(step, evaluate(step, BoundPlan()));
            graphAsDot(step);
            return;
        } catch (const UnboundSizes& unbound) {
            for (const std::string& name : unbound.names) setup.dims[name] = 2;
        }
    }
}

void analyse(Graph graph, std::size_t variant) {
    analyse(std::make_shared<const Graph>(std::move(graph)), variant);
}

void readAndApplyPlan(std::string_view bytes) {
    static const Step step =
        buildStep(readModel(TIDEMARK_SOURCE_DIR "/tests/fixtures/exports/unet.pt2"), defaultSetup());
    readPlanSetup(asFile(bytes), step.graph, step.setup);
    evaluate(step, readPlan(asFile(bytes), step));
}

void readRecordOfExport(std::string_view bytes) {
    static const std::string program = ZipArchive(TIDEMARK_SOURCE_DIR "/tests/fixtures/cpu/own_function.pt2")
                                           .read("archive/models/model.json", 1 << 20);
    analyse(readExport(program, bytes), bytes.size());
}

void readAndBindManifest(std::string_view bytes) {
    static const auto graph = readModel(TIDEMARK_SOURCE_DIR "/tests/fixtures/cpu/mlp_tiny.pt2");
    const Project project = readManifest(bytes, [](int) { return std::make_shared<const Trace>(); });
    simulate(graph, project.present);
}

void readAndStudySnapshot(std::string_view bytes) {
    static const Simulation model =
        simulate(readModel(TIDEMARK_SOURCE_DIR "/tests/fixtures/cpu/mlp_tiny.pt2"), {defaultSetup()});
    const snapshot::Study study(snapshot::parseSnapshot(bytes));
    const snapshot::GpuStudy& gpu = study.worst();
    occupancyAt(gpu.history, gpu.focus());
    describeMoment(gpu.history, gpu.focus());
    if (!gpu.history.failures.empty()) explainFailure(gpu.history, 0, gpu.expandable);
    overlayOf(gpu.history, model);
}

/// A line for each option, as `name=value`.
void readAndRunSetup(std::string_view bytes) {
    static const auto graph = readModel(TIDEMARK_SOURCE_DIR "/tests/fixtures/cpu/bloom.pt2");
    SetupOptions options;
    std::istringstream lines{std::string(bytes)};
    for (std::string name, value; std::getline(lines, name, '=') && std::getline(lines, value);) {
        if (name != "device") options.emplace_back(name, value);
    }
    simulate(graph, {parseSetup(options)}).fits();
}

using FuzzTarget = void (*)(std::string_view);

FuzzTarget chosenTarget() {
    const std::map<std::string, FuzzTarget> targets{
        {"onnx", [](std::string_view bytes) { analyse(readOnnx(bytes), bytes.size()); }},
        {"json", [](std::string_view bytes) { analyse(readLayers(JsonParser().parse(bytes)), bytes.size()); }},
        {"dot", [](std::string_view bytes) { analyse(readDot(bytes), bytes.size()); }},
        {"pt2", [](std::string_view bytes) { analyse(readExport(bytes, {}), bytes.size()); }},
        {"pt2-record", readRecordOfExport},
        {"project", [](std::string_view bytes) { analyse(readProject(asFile(bytes)).graph, bytes.size()); }},
        {"project-graph", [](std::string_view bytes) { analyse(readStoredGraph(bytes), bytes.size()); }},
        {"project-manifest", readAndBindManifest},
        {"project-trace", [](std::string_view bytes) { readStoredTrace(bytes); }},
        {"model", [](std::string_view bytes) { analyse(readModel(asFile(bytes)), bytes.size()); }},
        {"config", [](std::string_view bytes) { readConfig(asFile(bytes)); }},
        {"snapshot", readAndStudySnapshot},
        {"plan", readAndApplyPlan},
        {"setup", readAndRunSetup},
        {"device", [](std::string_view bytes) { findDevice(asFile(bytes)); }},
        {"trace", [](std::string_view bytes) { readTrace(asFile(bytes)); }},
        {"node-link", [](std::string_view bytes) { readNodeLink(asFile(bytes)); }},
        {"buffers", [](std::string_view bytes) { parseBufferCsv(bytes); }},
    };
    const char* name = std::getenv("TIDEMARK_FUZZ");
    if (name != nullptr && targets.contains(name)) return targets.at(name);
    for (const auto& target : targets) fmt::print(stderr, "TIDEMARK_FUZZ={}\n", target.first);
    _exit(2);
}

}  // namespace
}  // namespace tidemark

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    static const tidemark::FuzzTarget target = tidemark::chosenTarget();
    try {
        target({reinterpret_cast<const char*>(data), size});
    } catch (const tidemark::InputError&) {
        // Refusing is right.
    }
    return 0;
}
