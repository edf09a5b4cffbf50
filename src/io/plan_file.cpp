#include "src/io/plan_file.h"

#include <fmt/format.h>

#include "analysis/graph/blocks.h"
#include "analysis/memory/compiled_runs.h"
#include "analysis/memory/offload.h"
#include "analysis/pipeline/layers.h"
#include "analysis/step/sizes.h"
#include "analysis/support/text.h"
#include "src/io/devices.h"
#include "src/io/json.h"

namespace tidemark {
namespace {

// A plan is written as the lowest version that can say it.
constexpr int offloadVersion = 2;
constexpr int compiledVersion = 3;
constexpr Bytes largestPlan = Bytes{64} << 20;

int wholeNumber(const Json& object, const char* key) {
    const Json& value = object.at(key);
    if (!value.is_number() || value < 0 || value > 1e9 || value != value.get<int>())
        refuse("'{}' must be a whole number from 0, not {}", key, value.dump());
    return value;
}

Json listIn(const Json& object, const char* key) {
    Json list = object.value(key, Json::array());
    if (!list.is_array()) refuse("'{}' must be a list", key);
    return list;
}

CallRef callRefFrom(const Json& json) {
    if (!json.contains("module") || !json.at("module").is_string())
        refuse("{} needs a \"module\" with the module's path", json.dump().substr(0, 200));
    return {json.at("module"), json.contains("call") ? std::optional(wholeNumber(json, "call")) : std::nullopt};
}

KernelRef kernelRefFrom(const Json& json) {
    allowOnlyKeys(json, {"module", "call", "op", "index"}, "a kept or dropped kernel");
    return {callRefFrom(json), squeezed(json.at("op").get<std::string>()),
            json.contains("index") ? wholeNumber(json, "index") : 0};
}

Plan::Offloaded offloadedFrom(Json json) {
    allowOnlyKeys(json, {"module", "call", "op", "index", "during"}, "an offloaded tensor");
    if (!json.contains("during")) refuse("{:.200} needs \"during\", the module beside which it is copied", json.dump());
    const Json during = json.at("during");
    allowOnlyKeys(during, {"module", "call"}, "'during'");
    json.erase("during");
    return {kernelRefFrom(json), callRefFrom(during)};
}

Plan::Region regionFrom(const Json& json) {
    allowOnlyKeys(json, {"module", "call", "span", "keep"}, "a region");
    if (json.contains("span") && json.contains("module")) refuse("a region has either a module or a span, not both");
    Plan::Region region;
    if (!json.contains("span")) region.members.push_back(callRefFrom(json));
    for (const Json& member : listIn(json, "span")) {
        allowOnlyKeys(member, {"module", "call"}, "a span's member");
        region.members.push_back(callRefFrom(member));
        region.members.back().call = region.members.back().call.value_or(0);
    }
    for (const Json& keep : listIn(json, "keep")) region.keep.push_back(kernelRefFrom(keep));
    return region;
}

Json planJson(const std::filesystem::path& file) {
    Json json = parseJson(readFile(file, largestPlan));
    if (!json.is_object() || json.value("format", "") != "tidemark-plan")
        refuse("this is not a plan: it lacks \"format\": \"tidemark-plan\"");
    const int version = wholeNumber(json, "version");
    if (version < 1 || version > compiledVersion)
        refuse("the plan has version {}, and this Tidemark reads up to version {}", version, compiledVersion);
    if (version < offloadVersion && json.contains("offload")) refuse("'offload' needs \"version\": {}", offloadVersion);
    allowOnlyKeys(json,
                  {"format", "version", "model", "description", "setup", "predicted", "recompute", "drop", "offload",
                   "loss_chunks", "layers"},
                  "the plan");
    return json;
}

int lossChunksIn(const Json& json) {
    if (!json.contains("loss_chunks")) return 0;
    const int chunks = wholeNumber(json, "loss_chunks");
    if (chunks == 0) refuse("'loss_chunks' must be at least 1");
    return chunks;
}

SetupOptions optionsIn(const Json& json) {
    SetupOptions options;
    for (const Json& pair : listIn(json, "setup")) {
        if (!pair.is_array() || pair.size() != 2 || !pair[0].is_string())
            refuse("'setup' must be a list of [option, value] pairs, and has {:.80}", pair.dump());
        options.emplace_back(pair[0], pair[1].is_string() ? pair[1].get<std::string>() : pair[1].dump());
    }
    return options;
}

/// A plan names a device file without its folders, so it is looked for beside the plan and then here.
void takeDevice(PlanSetup& planned, const std::string& name, const std::filesystem::path& planFile) {
    const std::filesystem::path file = std::filesystem::path(name).filename();
    Device& device = planned.setup.device;
    if (std::filesystem::path(device.name).filename() == file) return;
    std::error_code absent;
    const bool builtIn = std::ranges::count(builtInDevices(), name, &Device::name) > 0;
    const auto beside = planFile.parent_path() / file;
    try {
        device =
            findDevice(!builtIn && std::filesystem::is_regular_file(beside, absent) ? beside.string() : file.string());
    } catch (const InputError&) {
        if (std::filesystem::exists(beside, absent) || std::filesystem::exists(file, absent)) throw;
        planned.notes.push_back(
            fmt::format("The plan's device, {}, is not built in and not beside it, so this is for {}.", file.string(),
                        device.label));
    }
}

/// A plan also serves another export of its model, whose sizes may be fixed, or open and named otherwise.
void settleSizes(PlanSetup& planned, const std::shared_ptr<const Graph>& graph, const Setup& present) {
    Setup& setup = planned.setup;
    try {
        Step probe{.graph = graph, .setup = setup};
        bindSymbols(probe);
    } catch (const UnboundSizes&) {
        const auto given = sizesByLabel(*graph, setup);
        for (const auto& [label, size] : sizesByLabel(*graph, present))
            if (!given.contains(label)) setup.dims.emplace(label, size);
    } catch (const InputError& error) {
        planned.notes.push_back(fmt::format("The plan's sizes are left out: {}.", error.what()));
        setup.dims = present.dims;
        setup.inputs = present.inputs;
    }
}

void checkModel(const Json& json, const Graph& graph) {
    const Json parameters = json.value("model", Json::object()).value("parameters", Json(graph.parameterElements()));
    if (parameters != graph.parameterElements()) {
        refuse("the plan was made for another model, with {:.40} parameters; this one has {}{}", parameters.dump(),
               graph.parameterElements(),
               json.at("model").value("type", "").starts_with("Peft") ? ". For a config, give the same --lora options"
                                                                      : "");
    }
}

Plan planFrom(const Json& json, const Graph& graph) {
    checkModel(json, graph);
    Plan plan;
    for (const Json& region : listIn(json, "recompute")) plan.recompute.push_back(regionFrom(region));
    for (const Json& drop : listIn(json, "drop")) plan.drop.push_back(kernelRefFrom(drop));
    for (const Json& each : listIn(json, "offload")) plan.offload.push_back(offloadedFrom(each));
    if (json.at("version") != compiledVersion) return plan;
    for (KernelRef& drop : plan.drop) drop.ownOnly = true;
    for (Plan::Region& region : plan.recompute) {
        for (KernelRef& keep : region.keep) keep.ownOnly = true;
    }
    return plan;
}

OrderedJson toJson(const CallRef& ref) {
    OrderedJson json{{"module", ref.module}};
    if (ref.call) json["call"] = *ref.call;
    return json;
}

OrderedJson toJson(const KernelRef& ref) {
    OrderedJson json = toJson(ref.in);
    json["op"] = ref.op;
    json["index"] = ref.index;
    return json;
}

OrderedJson toJson(const Plan::Offloaded& offloaded) {
    OrderedJson json = toJson(offloaded.kernel);
    json["during"] = toJson(offloaded.during);
    return json;
}

OrderedJson toJson(const Plan::Region& region) {
    OrderedJson json = region.members.size() == 1 ? toJson(region.members.front()) : OrderedJson::object();
    if (region.members.size() > 1) {
        for (const CallRef& member : region.members) json["span"].push_back(toJson(member));
    }
    for (const KernelRef& keep : region.keep) json["keep"].push_back(toJson(keep));
    return json;
}

/// An element a line, so that plans can be read, edited and compared.
template <class Element>
std::string listText(const std::vector<Element>& elements) {
    std::vector<std::string> lines;
    lines.reserve(elements.size());
    for (const Element& element : elements) lines.push_back(jsonText(toJson(element)));
    return lines.empty() ? "[]" : fmt::format("[\n    {}\n  ]", fmt::join(lines, ",\n    "));
}

}  // namespace

PlanSetup readPlanSetup(const std::filesystem::path& file, const std::shared_ptr<const Graph>& graph,
                        const Setup& present, const SetupOptions& overrides) {
    const auto read = [&] {
        const Json json = planJson(file);
        checkModel(json, *graph);
        PlanSetup planned{present};
        if (SetupOptions options = optionsIn(json); !options.empty()) {
            const auto device = std::ranges::find(options, "device", &SetupOptions::value_type::first);
            const std::string deviceName = device == options.end() || gives(overrides, "device") ? "" : device->second;
            std::erase_if(options, [](const auto& option) { return option.first == "device"; });
            planned.setup = parseSetup(options, {present.device});
            if (!deviceName.empty()) takeDevice(planned, deviceName, file);
            settleSizes(planned, graph, present);
        }
        planned.setup.lossChunks = lossChunksIn(json);
        return planned;
    };
    return namingFile(file, [&] { return readingJson(read); });
}

BoundPlan readPlan(const std::filesystem::path& file, const Step& step) {
    return namingFile(
        file, [&] { return bindPlan(step, readingJson([&] { return planFrom(planJson(file), *step.graph); })); });
}

std::string headerText(std::string_view format, const Simulation& planned) {
    const Step& step = planned.step();
    const Baseline::Unplanned& plain = planned.baseline->unplanned();
    Setup shareable = step.setup;
    shareable.device.name = std::filesystem::path(shareable.device.name).filename().string();
    OrderedJson setup = OrderedJson::array();
    for (const auto& [name, value] : optionsOf(shareable)) setup.push_back(OrderedJson::array({name, value}));
    OrderedJson header{
        {"format", format},
        {"version", step.compilation && format == "tidemark-plan" ? compiledVersion
                    : planned.plan.offloaded.empty()              ? 1
                                                                  : offloadVersion},
        {"model",
         {{"type", step.graph->calls[Graph::root].className()}, {"parameters", step.graph->parameterElements()}}},
        {"description", planned.description()},
        {"setup", setup},
        {"predicted",
         {{"peak_bytes", planned.evaluation.peakBytes},
          {"max_allocated_bytes", planned.deviceUse().allocatedBytes},
          {"max_reserved_bytes", planned.deviceUse().reservedBytes},
          {"fits", planned.verdict() == Verdict::Fits},
          {"plain_peak_bytes", plain.peakBytes},
          {"step_seconds", planned.evaluation.stepSeconds},
          {"plain_step_seconds", plain.stepSeconds}}},
    };
    if (step.pipeline) header["model"]["stages"] = modulesOfStages(step);
    std::string text = "{\n";
    for (const auto& item : header.items()) text += fmt::format("  \"{}\": {},\n", item.key(), jsonText(item.value()));
    if (step.setup.compile == Compile::Layers)
        text += fmt::format("  \"layers\": {},\n", jsonText(OrderedJson(RepeatedLayers(*step.graph).outermostPaths())));
    if (step.setup.lossChunks > 0) text += fmt::format("  \"loss_chunks\": {},\n", step.setup.lossChunks);
    return text;
}

std::string planText(const Simulation& planned) {
    const Step& step = planned.step();
    const Plan named =
        namePlan(step, withAssumedDrops(step, withoutIdleOffloads(step, planned.plan, planned.evaluation.schedule)));
    const std::string offload = named.offload.empty() ? "" : ",\n  \"offload\": " + listText(named.offload);
    return headerText("tidemark-plan", planned) + fmt::format("  \"recompute\": {},\n  \"drop\": {}{}\n}}\n",
                                                              listText(named.recompute), listText(named.drop), offload);
}

}  // namespace tidemark
