#include "src/io/project/manifest.h"

#include <set>

#include "analysis/step/sizes.h"
#include "src/io/config/config_capture.h"
#include "src/io/devices.h"
#include "src/io/project/codec.h"
#include "src/io/setup_options.h"

namespace tidemark {

template <>
std::vector<std::string_view> codec::storedNames<Phase>() {
    return {"forward", "backward", "update"};
}

template <>
std::vector<std::string_view> codec::storedNames<Backend>() {
    return {"cpu", "cuda"};
}

template <>
std::vector<std::string_view> codec::storedNames<Budget::Unit>() {
    return {"bytes", "share", "slots"};
}

template <>
std::vector<std::string_view> codec::storedNames<Strategy>() {
    std::vector<std::string_view> names;
    for (const Choice<Strategy>& choice : choicesOf<Strategy>()) names.push_back(choice.name);
    return names;
}

void fieldsOf(auto& field, codec::Is<CallRef> auto& ref) {
    field("module", ref.module);
    field("call", ref.call);
}

void fieldsOf(auto& field, codec::Is<KernelRef> auto& ref) {
    fieldsOf(field, ref.in);
    field("op", ref.op);
    field("index", ref.index);
    field("own_only", ref.ownOnly);
}

void fieldsOf(auto& field, codec::Is<OpRef> auto& ref) {
    fieldsOf(field, ref.in);
    field("type", ref.type);
    field("index", ref.index);
}

void fieldsOf(auto& field, codec::Is<InstantRef> auto& ref) {
    field("op", ref.op);
    field("phase", ref.phase);
    field("kernel", ref.kernel);
    field("index", ref.index);
    field("repeat", ref.repeat);
}

void fieldsOf(auto& field, codec::Is<Note> auto& note) {
    field("text", note.text);
    field("module", note.module);
    field("first", note.first);
    field("last", note.last);
    field("instant", note.instant);
}

void fieldsOf(auto& field, codec::Is<Plan::Offloaded> auto& offloaded) {
    fieldsOf(field, offloaded.kernel);
    field("during", offloaded.during);
}

void fieldsOf(auto& field, codec::Is<Plan::Region> auto& region) {
    field("span", region.members);
    field("keep", region.keep);
}

void fieldsOf(auto& field, codec::Is<Budget> auto& budget) {
    field("unit", budget.unit);
    field("bytes", budget.bytes);
    field("share", budget.share);
    field("slots", budget.slotCount);
}

void fieldsOf(auto& field, codec::Is<StrategyRequest> auto& request) {
    field("name", request.strategy);
    field("budget", request.budget);
    field("interval", request.interval);
}

void fieldsOf(auto& field, codec::Is<SavedScenario> auto& scenario) {
    field("name", scenario.name);
    field("setup", scenario.setup);
    field("recompute", scenario.plan.recompute);
    field("drop", scenario.plan.drop);
    field("offload", scenario.plan.offload);
    field("budget", scenario.budget);
    field("trace", scenario.trace);
    field("edited", scenario.edited);
    field("strategy", scenario.strategy);
    field("schedule_only", scenario.scheduleOnly);
    field("markers", scenario.markers);
    field("pinned", scenario.pinned);
    field("regions_only", scenario.regionsOnly);
}

void fieldsOf(auto& field, codec::Is<ModelConfig> auto& config) {
    field("name", config.name);
    field("text", config.text);
    field("asked", config.asked);
    field("settled", config.settled);
}

void fieldsOf(auto& field, codec::Is<Project> auto& project) {
    field("model", project.modelFile);
    field("present", project.present);
    field("plans", project.plans);
    field("notes", project.notes);
    field("config", project.config);
}

void fieldsOf(auto& field, codec::Is<Trace::Launch> auto& launch) {
    field("name", launch.name);
    field("inner", launch.inner);
    field("seconds", launch.seconds);
    field("end_seconds", launch.endSeconds);
    field("live_bytes", launch.live);
    field("phase", launch.phase);
    field("repeat", launch.repeat);
}

/// All but its launches.
void fieldsOf(auto& field, codec::Is<Trace> auto& trace) {
    field("name", trace.name);
    field("backend", trace.backend);
    field("resident_bytes", trace.residentBytes);
    field("timed", trace.timed);
}

namespace {

constexpr std::string_view projectFormat = "tidemark-project";
constexpr int projectVersion = 4;

class ManifestEncoder : public codec::Encoder<ManifestEncoder> {
public:
    using Encoder::encode;

    /// The device is never an option, since that could name a file.
    static Json encode(const Setup& setup) {
        SetupOptions options = optionsOf(setup);
        std::erase_if(options, [](const auto& option) { return option.first == "device" || option.first == "dim"; });
        Json pairs = Json::array();
        for (const auto& [name, value] : options) pairs.push_back(Json::array({name, value}));
        return {{"device", storedDevice(setup.device)}, {"sizes", setup.dims}, {"options", pairs}};
    }
    static Json encode(const ConfigChoices& choices) { return choices; }
    Json encode(const std::shared_ptr<const Trace>& trace) {
        if (!trace) return nullptr;
        if (std::ranges::count(traces, trace) == 0) traces.push_back(trace);
        return std::ranges::find(traces, trace) - traces.begin();
    }

    Traces traces;
};

class ManifestDecoder : public codec::Decoder<ManifestDecoder> {
public:
    using Decoder::decode;

    void decode(const Json& json, Setup& setup) {
        const auto options = json.at("options").get<SetupOptions>();
        if (std::ranges::count(options, "device", &SetupOptions::value_type::first) > 0)
            refuse("a setup names its device among its options");
        setup = parseSetup(options);
        setup.device = readStoredDevice(json.at("device"));
        for (const auto& [name, value] : json.at("sizes").get_ref<const Json::object_t&>()) {
            std::int64_t& size = setup.dims[name];
            decode(value, size);
            if (size < 1 || size > largestSize) refuse("the size {} cannot be {}", name, size);
        }
    }
    void decode(const Json& json, std::shared_ptr<const Trace>& trace) {
        int index = 0;
        decode(json, index);
        trace = traceAt(index);
    }
    static void decode(const Json& json, ConfigChoices& choices) { json.get_to(choices); }
    void decode(const Json& json, Budget& budget) {
        Decoder::decode(json, budget);
        const bool positive = budget.unit == Budget::Unit::Bytes   ? budget.bytes > 0
                              : budget.unit == Budget::Unit::Share ? budget.share > 0 && std::isfinite(budget.share)
                                                                   : budget.slotCount > 0;
        if (!positive) refuse("the budget {:.80} is not positive", json.dump());
    }

    std::function<std::shared_ptr<const Trace>(int)> traceAt;
};

void checkNamedPlans(const Project& project) {
    if (project.plans.size() > mostNamedPlans) refuse("a project holds at most {} named plans", mostNamedPlans);
    std::set<std::string_view> names;
    for (const SavedScenario& plan : project.plans)
        if (!names.insert(plan.name).second) refuse("two plans are named '{}'", plan.name);
}

Json knownManifest(std::string_view text) {
    Json json = parseJson(text);
    if (!json.is_object() || json.value("format", Json()) != projectFormat || !json["version"].is_number_unsigned())
        refuse("this is not a Tidemark project: its format or version is missing");
    if (json["version"] > projectVersion) {
        refuse("a newer Tidemark saved this project, in format version {}; this one reads up to version {}. Upgrade it",
               json["version"].dump(), projectVersion);
    }
    return json;
}

}  // namespace

std::string manifestText(const Project& project, Traces& traces) {
    checkNamedPlans(project);
    ManifestEncoder encoder;
    Json json = encoder.encode(project);
    json["format"] = projectFormat;
    json["version"] = projectVersion;
    json["view"] = parseJson(project.view);
    traces = std::move(encoder.traces);
    return ManifestEncoder::lineOf(json);
}

void checkProjectVersion(std::string_view manifest) {
    knownManifest(manifest);
}

Project readManifest(std::string_view text, const std::function<std::shared_ptr<const Trace>(int)>& traceAt) {
    return readingJson([&] {
        const Json json = knownManifest(text);
        Project project;
        ManifestDecoder decoder;
        decoder.traceAt = traceAt;
        decoder.decode(json, project);
        const auto lacksSetup = [](const SavedScenario& scenario) { return scenario.setup.device.capacity == 0; };
        if (lacksSetup(project.present) || std::ranges::any_of(project.plans, lacksSetup))
            refuse("a plan has no setup");
        checkNamedPlans(project);
        if (project.config) exampleSizesOf(*project.config);  // Refuses what is no size.
        project.modelFile.erase(0, project.modelFile.find_last_of("/\\") + 1);
        project.view = json.value("view", Json::object()).dump();
        return project;
    });
}

std::string storedTraceText(const Trace& trace) {
    ManifestEncoder encoder;
    Json header = encoder.encode(trace);
    header["launches"] = trace.launches.size();
    std::string text = ManifestEncoder::lineOf(header);
    encoder.appendLines(text, trace.launches);
    return text;
}

Trace readStoredTrace(std::string_view text, const std::stop_token& stop) {
    return readingJson([&] {
        Trace trace;
        ManifestDecoder decoder;
        const Json header = ManifestDecoder::takeLine(text);
        decoder.decode(header, trace);
        decoder.takeLines(text, header.at("launches"), trace.launches, stop);
        const auto isSize = [](Bytes bytes) { return bytes > -(Bytes{1} << 58) && bytes < Bytes{1} << 58; };
        const auto isSound = [&](const Trace::Launch& launch) {
            return launch.inner >= 0 && launch.seconds >= 0 && launch.seconds < 1e12 &&
                   std::abs(launch.endSeconds) < 1e12 && isSize(launch.live);
        };
        if (trace.launches.empty() || !isSize(trace.residentBytes.value_or(0)) ||
            !std::ranges::all_of(trace.launches, isSound))
            refuse("the trace '{}' is damaged", trace.name);
        return trace;
    });
}

}  // namespace tidemark
