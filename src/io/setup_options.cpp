#include "src/io/setup_options.h"

#include "analysis/options/framework_options.h"
#include "analysis/parallel/cluster.h"
#include "analysis/step/framework.h"
#include "analysis/step/sizes.h"
#include "analysis/support/error.h"
#include "src/io/devices.h"
#include "src/io/files.h"

namespace tidemark {
namespace {

const SetupOption& optionNamed(const std::string& name) {
    const auto found = std::ranges::find(setupOptionList(), name, &SetupOption::name);
    if (found == setupOptionList().end()) refuse("there is no setup option --{}", name);
    return *found;
}

}  // namespace

const std::vector<SetupOption>& setupOptionList() {
    static const std::vector<SetupOption> list = [] {
        std::vector<SetupOption> all{
            {.name = "device",
             .help = "cpu, h100 (default), another built-in device, or a device file",
             .valueName = "NAME|FILE",
             .control = SetupOption::Control::Own,
             .alwaysStored = true,
             .read = [](Setup& setup, const std::string& text) { setup.device = findDevice(text); },
             .write = [](const Setup& setup) { return SetupOption::Values{setup.device.name}; }}};
        all.insert(all.end(), setupOptions().begin(), setupOptions().end());
        return all;
    }();
    return list;
}

bool gives(const SetupOptions& options, std::string_view name) {
    return std::ranges::count(options, name, &SetupOptions::value_type::first) > 0;
}

Setup parseSetup(const SetupOptions& options) {
    return parseSetup(options, defaultSetup());
}

Setup parseSetup(const SetupOptions& options, Setup setup) {
    for (const SetupOption& option : setupOptionList()) {
        if (option.repeatable && gives(options, option.name)) option.reset(setup);
    }
    const int splitBefore = setup.tensorParallel * setup.pipelineParallel;
    SetupOptions recipeFirst = options;
    std::ranges::stable_partition(recipeFirst, [](const auto& given) { return given.first == "recipe"; });
    for (const auto& given : recipeFirst) {
        const SetupOption& option = optionNamed(given.first);
        namingFile("--" + option.name, [&] { option.read(setup, given.second); });
    }
    // The ranks, the degrees and the sharding each take along those of the others that are not given.
    const bool staysUnsharded = gives(options, "shard") && setup.sharding == Sharding::None;
    const int before = setup.ranks;
    if (const int fewest = fewestRanksOf(setup); !gives(options, "ranks") && (staysUnsharded || before % fewest != 0))
        setup.ranks = fewest;
    if (!gives(options, "shard") && (gives(options, "ranks") || setup.ranks != before ||
                                     setup.tensorParallel * setup.pipelineParallel != splitBefore)) {
        if (setup.ranks == 1) setup.sharding = Sharding::None;
        if (setup.ranks > setup.tensorParallel * setup.pipelineParallel && setup.sharding == Sharding::None)
            setup.sharding = setup.replicas > 1 ? Sharding::Zero3 : usualShardingOf(setup.recipe);
    }
    return setup;
}

Setup overridden(const Graph& graph, const Setup& saved, const SetupOptions& options) {
    Setup unsized = saved;
    unsized.dims.clear();
    unsized.inputs.clear();
    Setup setup = parseSetup(options, unsized);
    for (const auto& given : options) {
        const SetupOption& option = optionNamed(given.first);
        if (option.check) namingFile("--" + option.name, [&] { option.check(graph, given.second); });
    }
    const auto given = sizesByLabel(graph, setup);
    if (given.empty() && setup.inputs.empty()) {
        setup.dims = saved.dims;
        setup.inputs = saved.inputs;
        return setup;
    }
    for (const auto& [label, size] : sizesByLabel(graph, saved))
        if (!given.contains(label)) setup.dims.emplace(label, size);
    return setup;
}

SetupOptions optionsOf(const Setup& setup) {
    SetupOptions options;
    for (const SetupOption& option : setupOptionList()) {
        if (!option.alwaysStored && option.isDefault(setup) && settingOf(setup.recipe, option.name).empty()) continue;
        for (std::string& value : option.write(setup)) options.emplace_back(option.name, std::move(value));
    }
    return options;
}

}  // namespace tidemark
