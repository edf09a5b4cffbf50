#include <fmt/format.h>

#include "analysis/layouts/search.h"
#include "analysis/step/sizes.h"
#include "src/cli/commands.h"
#include "src/cli/summary.h"
#include "src/io/json.h"

namespace tidemark {
namespace {

/// Alone, such an option may describe no step that can be built.
bool isOfLayout(const std::string& name) {
    using enum SetupOption::Control;
    const SetupOption::Control control = std::ranges::find(setupOptionList(), name, &SetupOption::name)->control;
    return name == "accumulate" || control == Cluster || control == Degree || control == Split;
}

class LayoutsCommand {
public:
    explicit LayoutsCommand(Options options)
        : options_(withRecipe(std::move(options))), input_(openUnsplit()), setup_(wholeSetup()) {}

    int run() {
        const LayoutRequest request = requestOfOptions();
        const auto search = options_.fewest ? searchFewestDevices : searchLayouts;
        results_ = namingFile(options_.file, [&] { return search(graph(), setup_, request); });
        std::string settings;
        if (const LayoutTrial* best = results_.best();
            best != nullptr && !(options_.output + options_.framework).empty()) {
            const Simulation chosen = simulate(graph(), *best->digest);
            if (options_.framework.empty()) writePlan(options_, chosen);
            if (!options_.framework.empty()) settings = writeSettings(options_, chosen);
        }
        if (options_.json) {
            printJson(settings);
        } else {
            printText(options_.output.empty() ? settings : "");
        }
        return results_.best() != nullptr ? exitDone : overLimit(options_.file, whyNothingFits(request));
    }

private:
    static Options withRecipe(Options options) {
        if (options.framework.empty()) return options;
        if (!gives(options.setup, "recipe")) options.setup.emplace_back("recipe", options.framework);
        return options;
    }

    Opened openUnsplit() const {
        if (options_.fewest && gives(options_.setup, "ranks")) refuse("give either --ranks or --fewest");
        Options unsplit = options_;
        std::erase_if(unsplit.setup, [](const auto& option) { return isOfLayout(option.first); });
        return openInput(unsplit);
    }

    Setup wholeSetup() const {
        SetupOptions split = options_.setup;
        std::erase_if(split, [](const auto& option) { return !isOfLayout(option.first); });
        return parseSetup(split, input_.step().setup);
    }

    const std::shared_ptr<const Graph>& graph() const { return input_.step().graph; }

    LayoutRequest requestOfOptions() const {
        refuseSlots(options_, input_);
        if (!options_.budget.empty() && input_.budget->unit == Budget::Unit::Share)
            refuse("the budget '{}' must be bytes here, since each layout has another peak", options_.budget);
        // A project has a layout of its own.
        const bool spread = input_.step().setup.ranks > 1;
        if (!options_.fewest && !spread && !gives(options_.setup, "ranks"))
            refuse("give the number of devices as --ranks, or ask for the --fewest that fit");
        if (!options_.fewest && !spread && options_.globalBatch.empty())
            refuse("give the samples in one update as --global-batch");
        LayoutRequest request{.ranks = setup_.ranks, .budget = input_.budgetBytes(), .trials = options_.trials};
        if (spread) request.globalBatch = layoutOf(input_.step()).globalBatch();
        if (!options_.globalBatch.empty())
            request.globalBatch =
                namingFile("--global-batch", [&] { return parseCount(options_.globalBatch, largestSize); });
        SetupOptions sizes;
        for (const auto& [name, value] : options_.setup) {
            if (isOfLayout(name) && name != "ranks") request.pinned.insert(name);
            if (name == "dim" || name == "input") sizes.emplace_back(name, value);
        }
        if (sizesByLabel(*graph(), parseSetup(sizes)).contains("batch")) request.pinned.insert("batch");
        return request;
    }

    /// With the file, these words give `analyze` the trial, whether or not this command's own setup comes before them.
    std::vector<std::string> wordsFor(const LayoutTrial& trial) const {
        const Setup& setup = trial.digest->setup;
        const Setup implied = parseSetup({{"recipe", std::string(choiceOf(setup.recipe).name)}});
        std::vector<std::string> words;
        const auto add = [&](const std::string& name, const std::string& value) {
            words.insert(words.end(), {"--" + name, value});
        };
        for (const auto& [name, value] : options_.choices) add(name, value);
        for (const auto& [name, value] : options_.setup)
            if (name == "device") add(name, value);
        for (const SetupOption& option : setupOptions()) {
            const SetupOption::Values values = option.write(setup);
            const bool told = option.name == "recipe" ? setup.recipe != Recipe::Plain : option.name == "shard";
            if (!told && values == option.write(implied) && values == option.write(input_.step().setup)) continue;
            for (const std::string& value : values) add(option.name, value);
            if (values.empty() && (!option.repeatable || !option.choices.empty())) add(option.name, "off");
        }
        if (trial.rule.kind != LayerRule::Kind::None || input_.isProject) add("plan", trial.rule.name());
        if (!options_.budget.empty()) add("budget", options_.budget);
        return words;
    }

    OrderedJson jsonOf(const LayoutTrial& trial) const {
        const ParallelLayout& layout = trial.layout;
        const LayoutTrial::Delays& delays = trial.delays;
        OrderedJson json{{"options", wordsFor(trial)},
                         {"degrees",
                          {{"tensor", layout.tensor},
                           {"context", layout.context},
                           {"pipeline", layout.pipeline},
                           {"data", layout.data()},
                           {"expert", layout.expert}}},
                         {"micro_batch", layout.microBatch},
                         {"checkpoints", trial.rule.name()},
                         {"seconds",
                          {{"step", trial.seconds()},
                           {"recomputed", delays.recomputation},
                           {"bubbles", delays.bubbles},
                           {"exposed_communication", delays.communication}}},
                         {"samples_per_second", static_cast<double>(layout.globalBatch()) / trial.seconds()},
                         {"peak_bytes", trial.digest->peakBytes},
                         {"max_allocated_bytes", trial.allocatedBytes},
                         {"max_reserved_bytes", trial.reservedBytes}};
        if (trial.digest->neededBytes) json["needed_bytes"] = *trial.digest->neededBytes;
        if (!trial.whyItLoses.empty()) json["why_it_loses"] = trial.whyItLoses;
        return json;
    }

    void printJson(const std::string& settings) const {
        OrderedJson json{{"ranks", results_.ranks},
                         {"global_batch", results_.globalBatch},
                         {"layouts", OrderedJson::array()},
                         {"too_large", OrderedJson::array()},
                         {"set_aside", results_.setAside}};
        for (const LayoutTrial& trial : results_.trials)
            json[trial.fits() ? "layouts" : "too_large"].push_back(jsonOf(trial));
        if (!settings.empty()) json["settings"] = settings;
        fmt::print("{}\n", jsonText(json));
    }

    static void printTrial(const LayoutTrial& trial) {
        const std::string_view indent = "                                         ";
        fmt::print("{:>9} {:>17} {:>11}  {}\n{}{}\n", trial.fits() ? formatSeconds(trial.seconds()) : "-",
                   trial.fits() ? trial.rate() : "too large", formatBytes(trial.digest->demand()),
                   trial.layout.degrees(), indent, trial.details());
        if (!trial.whyItLoses.empty()) fmt::print("{}{}\n", indent, trial.whyItLoses);
    }

    void printText(const std::string& settings) const {
        if (results_.ranks == 0) return;
        Setup common = withDegrees(setup_, {});
        common.dims.erase("batch");
        fmt::print("{}: {}\n{} {} device{}, global batch {}: {}\n", printable(graph()->name),
                   printable(describe(common)), options_.fewest ? "The fewest found to fit:" : "On", results_.ranks,
                   results_.ranks > 1 ? "s" : "", results_.globalBatch, results_.tally());
        if (!results_.trials.empty())
            fmt::print("\n{:>9} {:>17} {:>11}  Layout\n", "Step", "Throughput",
                       input_.budgetBytes() ? "Peak" : "Needs");
        const std::vector<const LayoutTrial*> listed = results_.shortlist(options_.top);
        for (const LayoutTrial* trial : listed) printTrial(*trial);
        if (listed.size() < results_.trials.size())
            fmt::print("\nThese are the best of each split; --json lists all.\n");
        if (!results_.setAside.empty()) fmt::print("\nSet aside\n");
        for (const auto& [reason, count] : results_.setAside) fmt::print("{:>9}  {}\n", count, printable(reason));
        if (const LayoutTrial* best = results_.best())
            fmt::print("\nThe fastest: {}\n  {}\n", best->pace.text(),
                       printable(fmt::to_string(fmt::join(wordsFor(*best), " "))));
        if (!settings.empty()) fmt::print("\n{}", settings);
    }

    std::string whyNothingFits(LayoutRequest request) const {
        if (options_.fewest) return fmt::format("no layout was found to fit on up to {} devices", mostDevices);
        std::string why = fmt::format("no layout was found to fit on {} devices", results_.ranks);
        if (!results_.trials.empty()) {
            const Bytes peak = results_.trials.front().digest->peakBytes;
            why += fmt::format(". The lowest peak found is {} ({} bytes)", formatBytes(peak), peak);
        }
        request.trials = 1;
        const LayoutResults fewest = searchFewestDevices(graph(), setup_, request);
        return fewest.best() != nullptr ? fmt::format("{}. The fewest that fit are {}", why, fewest.ranks) : why;
    }

    const Options options_;
    const Opened input_;
    const Setup setup_;
    LayoutResults results_;
};

}  // namespace

int runLayouts(const Options& options) {
    return LayoutsCommand(options).run();
}

}  // namespace tidemark
