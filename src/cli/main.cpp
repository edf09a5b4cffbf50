#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <filesystem>
#include <functional>

#include "analysis/support/error.h"
#include "analysis/support/text.h"
#include "analysis/tasks/pipeline.h"
#include "analysis/tasks/workers.h"
#include "src/cli/commands.h"
#include "src/cli/strategy_command.h"
#include "src/cli/summary.h"
#include "src/cli/usage/usage.h"
#include "src/cli/window_command.h"
#include "src/io/devices.h"
#include "src/platform/this_process.h"

namespace tidemark {
namespace {

/// The type that CLI11 gives an option with a set of values, for those that check their own. Completions read it.
std::string typeOfChoices(std::string_view commaSeparated) {
    return "{" + squeezed(commaSeparated) + "}";
}

std::string helpOfSetupOption(const SetupOption& info) {
    if (info.choices.empty()) return info.help;
    if (info.repeatable) return fmt::format("{}: {}", info.help, namesOfChoices(info));
    return fmt::format("{}{} (default {})", info.help.empty() ? "" : info.help + ": ", namesOfChoices(info),
                       info.write(Setup()).front());
}

std::string typeOfSetupOption(const SetupOption& info) {
    if (!info.choices.empty()) return typeOfChoices(namesOfChoices(info));
    if (info.name != "device") return "TEXT";
    std::vector<std::string_view> names;
    for (const Device& device : builtInDevices()) names.emplace_back(device.name);
    return typeOfChoices(fmt::to_string(fmt::join(names, ",")));
}

/// An empty value, as from a variable that was never set, must not turn a check off.
std::string refuseEmpty(const std::string& value) {
    return value.empty() ? "its value is empty" : "";
}

void addConfigOptions(CLI::App& command, Options& options) {
    for (const ConfigOption& info : configOptions()) {
        std::vector<std::string_view> names;
        for (const ConfigOption::Value& value : info.values) names.emplace_back(value.name);
        const std::string listed = fmt::to_string(fmt::join(names, ", "));
        const auto store = [&options, &info](const std::string& value) { options.choices[info.name] = value; };
        command
            .add_option_function<std::string>("--" + info.name, store,
                                              names.empty() ? info.help : info.help + ". One of " + listed)
            ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast)
            ->check(refuseEmpty)
            ->option_text(info.valueName)
            ->type_name(names.empty() ? "TEXT" : typeOfChoices(listed))
            ->group("Hugging Face config");
    }
}

void addSetupOptions(CLI::App& command, Options& options) {
    for (const SetupOption& info : setupOptionList()) {
        const auto store = [&options, name = info.name](const std::vector<std::string>& values) {
            for (const std::string& value : values) options.setup.emplace_back(name, value);
        };
        command.add_option_function<std::vector<std::string>>("--" + info.name, store, helpOfSetupOption(info))
            ->allow_extra_args(false)
            ->option_text(info.valueName)
            ->type_name(typeOfSetupOption(info))
            ->group("Setup");
    }
    addConfigOptions(command, options);
}

/// CLI::Range lets NaN through.
CLI::Validator numberWithin(double least, double most) {
    const auto check = [=](const std::string& text) {
        const auto number = parseNumber<double>(squeezed(text));
        const bool within = number && *number >= least && *number <= most;
        return within ? std::string() : fmt::format("'{}' is not a number from {} to {}", text, least, most);
    };
    return {check, ""};
}

void addBudgetOption(CLI::App& command, Options& options, const std::string& help) {
    command.add_option("--budget", options.budget, help)->take_last()->check(refuseEmpty)->option_text("BUDGET");
}

void addTimeLimitOption(CLI::App& command, Options& options, const std::string& help, double least) {
    const std::map<std::string, double> units{{"ms", 1e-3}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}};
    command.add_option("--time-limit", options.timeLimit, help)
        ->transform(CLI::AsNumberWithUnit(units))
        ->check(numberWithin(least, 86400))
        ->option_text("SECONDS");
}

void addTraceOption(CLI::App& command, Options& options) {
    command.add_option("--trace", options.trace, "Use the kernel times in this PyTorch profiler trace")
        ->option_text("FILE");
}

void addSnapshotOption(CLI::App& command, Options& options) {
    command.add_option("--snapshot", options.snapshot, "Hold the prediction against this CUDA memory snapshot")
        ->check(refuseEmpty)
        ->option_text("FILE");
    command.add_option("--gpu", options.gpu, "Of a snapshot; default: the one that failed, or the fullest")
        ->option_text("N");
}

void addSnippetOption(CLI::App& command, Options& options) {
    command.add_option("--snippet", options.snippet, "Write a plan of whole modules as Python that needs only PyTorch")
        ->option_text("FILE");
}

void addTargetOption(CLI::App& command, Options& options) {
    command.add_flag("--regions-only", options.regionsOnly,
                     "Only whole modules in all their calls, as PyTorch's own checkpoint takes");
}

void addSearchOptions(CLI::App& command, Options& options) {
    addTraceOption(command, options);
    addTimeLimitOption(command, options, "Search for this long instead of with the fixed effort", 1e-3);
    addTargetOption(command, options);
    command.add_option("--pin", options.pin, "Leave the stages that this plan touches as it has them")
        ->option_text("PLAN");
    command.add_option("--strategy", options.strategy, "Instead of the default planner: " + strategyNames())
        ->type_name(typeOfChoices(strategyNames()))
        ->option_text("NAME");
}

void addPlanOption(CLI::App& command, Options& options) {
    command
        .add_option("--plan", options.plan,
                    "Under this plan and its setup: a file, a project's named plan, none, all-layers, selective, "
                    "first-N-layers or every-N-layers")
        ->check(refuseEmpty)
        ->option_text("PLAN");
}

void addTopOption(CLI::App& command, Options& options) {
    command.add_option("--top", options.top, "Rows in each table of the text; default: 10")
        ->check(CLI::Range(1, 1000000))
        ->option_text("N");
}

void addProfileOptions(CLI::App& command, Options& options) {
    addPlanOption(command, options);
    addTraceOption(command, options);
    addTopOption(command, options);
}

void addAnalyzeOptions(CLI::App& command, Options& options) {
    addPlanOption(command, options);
    addBudgetOption(command, options, "Exit with 3 if the peak is above this");
    command.add_flag("--must-fit", options.mustFit, "Exit with 3 unless the step runs on the device");
    command.add_flag("--tensors", options.tensors, "List every tensor's type and shape");
    command.add_flag("--list-kernels", options.kernels, "List the forward kernels that a plan can name");
    command.add_flag("--timeline", options.timeline, "List the bytes alive after each kernel");
    command.get_option("FILE")->description(
        "A model graph, a config.json or its folder, a project, or a CUDA memory snapshot");
    command
        .add_option("--tune-device", options.tunedDevice,
                    "Write a device file that carries the trace's times over to other sizes")
        ->option_text("FILE");
    addSnapshotOption(command, options);
    addTopOption(command, options);
    addTraceOption(command, options);
    addSnippetOption(command, options);
}

void addDiffOptions(CLI::App& command, Options& options) {
    command.add_option("NEW", options.newFile, "The graph or project to compare with FILE")->required();
    command
        .add_option_function<std::string>(
            "--max-growth", [&](const std::string& text) { options.maxGrowth = text; },
            "Exit with 3 if the peak grew by more: 0, 100MiB or 2%")
        ->option_text("GROWTH");
    addPlanOption(command, options);
    addTopOption(command, options);
}

void addGenerateOption(CLI::App& app) {
    static const std::map<std::string, decltype(&manPage)> writers{
        {"man", manPage}, {"bash", bashCompletion}, {"zsh", zshCompletion}, {"fish", fishCompletion}};
    const auto generate = [&app](const std::string& kind) {
        fmt::print("{}", writers.at(kind)(usageOf(app)));
        throw CLI::Success();
    };
    app.add_option_function<std::string>("--generate", generate, "Print the man page, or a shell's completions")
        ->check(CLI::IsMember(writers));
}

void addScheduleOptions(CLI::App& command, Options& options) {
    command.add_option("--workers", options.workers, "Each is one whole device")
        ->required()
        ->check(CLI::Range(1, mostWorkers))
        ->option_text("N");
    command.add_option("--scheduler", options.scheduler, "Whose tasks to list and export; default: list")
        ->transform(CLI::IsMember({"list", "stealing"}, CLI::ignore_case));
    command.add_option("--stages", options.stages, "Of the pipeline split; default: one for each worker")
        ->check(CLI::Range(1, mostPipelineStages))
        ->option_text("N");
    command.add_option("-o,--output", options.output, "Write a Chrome trace here")->option_text("JSON");
    addPlanOption(command, options);
    addTraceOption(command, options);
}

void addGlobalBatchOption(CLI::App& command, Options& options, const std::string& help) {
    command.add_option("--global-batch", options.globalBatch, help)->check(refuseEmpty)->option_text("B");
}

void addFrameworkOption(CLI::App& command, Options& options, const std::string& help) {
    command.add_option("--framework", options.framework, help + ": torchtitan, megatron or deepspeed")
        ->transform(CLI::IsMember({"torchtitan", "megatron", "deepspeed"}, CLI::ignore_case).description(""))
        ->type_name(typeOfChoices("torchtitan,megatron,deepspeed"))
        ->option_text("NAME");
}

void addLayoutsOptions(CLI::App& command, Options& options) {
    addGlobalBatchOption(command, options, "Samples in one update, on all devices together");
    command.add_flag("--fewest", options.fewest, "Instead of --ranks: on the fewest devices that fit");
    addBudgetOption(command, options, "Bytes (60GiB) for each rank's peak; default: the device");
    command.add_option("--trials", options.trials, "The most layouts to simulate; default: by the graph's size")
        ->check(CLI::Range(1, 1000000))
        ->option_text("N");
    addFrameworkOption(command, options, "Search with this recipe, and give the fastest as its settings");
    command.add_option("-o,--output", options.output, "Write the fastest here: its plan file, or those settings")
        ->option_text("OUT");
    addTopOption(command, options);
}

void addExportOptions(CLI::App& command, Options& options) {
    command.add_option("-o,--output", options.output, "A .json or .dot file, or the framework's settings")
        ->option_text("OUT")
        ->required();
    addFrameworkOption(command, options, "Instead of the graph, write the layout and the plan as the settings of");
    addPlanOption(command, options);
}

void addAllocateOptions(CLI::App& command, Options& options) {
    command.get_option("FILE")->description(
        "A model graph, a project, or a CSV with the columns id, lower, upper and size");
    command.add_option("--capacity", options.capacity, "Search until the arena fits this")
        ->check(refuseEmpty)
        ->option_text("BYTES");
    command.add_option("--alignment", options.alignment, "Of every offset")->option_text("BYTES");
    addTimeLimitOption(command, options, "For the search; 0 places greedily", 0);
    command.add_option("-o,--output", options.output, "Write the offsets here")->option_text("CSV");
    addPlanOption(command, options);
}

void addSaveOptions(CLI::App& command, Options& options) {
    addPlanOption(command, options);
    addBudgetOption(command, options, "Without --plan, save the best plan for it");
    addTraceOption(command, options);
    command.add_option("--name", options.name, "Also keep this setup and plan under a name")->option_text("NAME");
    command.add_option("--note", options.notes, "Add a note")->allow_extra_args(false)->option_text("TEXT");
    command.add_option("--model", options.model, "Carry the project over to this new export")->option_text("FILE");
    command.add_option("-o,--output", options.project, "A .tidemark file; it may be FILE itself")
        ->required()
        ->option_text("OUT");
}

void addWindowOptions(CLI::App& command, Options& options) {
    command.add_option("FILE", options.file,
                       "A model graph, a config.json or its folder, a project, or a CUDA memory snapshot");
    addSetupOptions(command, options);
    addSnapshotOption(command, options);
    command.add_option("--plan", options.plan, "Show this plan")->option_text("PLAN");
    addBudgetOption(command, options, "Without --plan, show the best plan for it");
    addTraceOption(command, options);
    addGlobalBatchOption(command, options, "Search for layouts on --ranks devices, with so many samples an update");
    command.add_option("--theme", options.theme, "Light or dark colours")
        ->transform(CLI::IsMember({"light", "dark"}, CLI::ignore_case));
}

void addRenderOptions(CLI::App& command, Options& options) {
    addWindowOptions(command, options);
    command.get_option("FILE")->required();
    command.add_option("--view", options.view, "Default: window")
        ->transform(CLI::IsMember({"window", "graph", "timeline", "frontier", "critical-path", "time", "schedule",
                                   "pipeline", "buffers", "compare", "advice", "largest-size", "layouts", "modules",
                                   "alive", "inspector", "keep-or-drop", "notes", "slide"},
                                  CLI::ignore_case));
    command
        .add_option("--page", options.page, "Of critical-path, time, schedule, pipeline or buffers, such as roofline")
        ->option_text("NAME");
    command.add_option("--colour,--color", options.colour, "Of the graph's nodes")
        ->transform(CLI::IsMember({"recomputation", "memory", "time"}, CLI::ignore_case));
    command.add_option("--by", options.by, "The timeline's bands")
        ->transform(CLI::IsMember({"category", "module", "tensor"}, CLI::ignore_case));
    command.add_option("--workers", options.workers, "For the schedule; default: 4")
        ->check(CLI::Range(1, mostWorkers))
        ->option_text("N");
    command.add_option("--scale", options.scale, "Pixels of a PNG for each of the window's; default: 2")
        ->check(numberWithin(0.1, 100))
        ->option_text("X");
    command.add_option("-o,--output", options.output, "Write the picture here")->required()->option_text("OUT");
}

/// A slip in `-o` must not cost the user a model, a trace or a plan.
void protectInputs(const Options& options) {
    std::vector<std::string> inputs{fileWithin(options.file).string(), options.plan, options.pin, options.trace,
                                    options.snapshot};
    for (const auto& [name, value] : options.setup) {
        if (name == "device") inputs.push_back(value);
    }
    for (const std::string& output : {options.output, options.snippet, options.tunedDevice}) {
        for (const std::string& input : inputs) {
            std::error_code absent;
            if (std::filesystem::equivalent(input, output, absent))
                refuse("{}: writing there would replace an input", output);
        }
    }
}

int runCommandLine(int argc, char** argv) {
    CLI::App app("Tidemark: where a model's training memory goes, and what to recompute.", "tidemark");
    app.set_version_flag("--version", TIDEMARK_VERSION);
    app.require_subcommand(0, 1);
    Options options;
    int status = exitDone;
    app.parse_complete_callback([&] { protectInputs(options); });
    const auto addCommand = [&](const std::string& name, const std::string& help,
                                const std::function<int(const Options&)>& run) {
        CLI::App* command = app.add_subcommand(name, help);
        command->add_option("FILE", options.file, "A model graph, a config.json or its folder, or a project")
            ->required();
        command->add_flag("--json", options.json, "Print one JSON object");
        addSetupOptions(*command, options);
        command->callback([&status, &options, run] { status = run(options); });
        return command;
    };

    addAnalyzeOptions(*addCommand("analyze", "Predict the peak, FLOPs and time of one step", runAnalyze), options);
    addDiffOptions(*addCommand("diff", "Compare two graphs or projects, and name the modules that grew", runDiff),
                   options);

    CLI::App* plan = addCommand("plan", "Find the fastest plan within a budget", runPlan);
    addBudgetOption(*plan, options,
                    "Bytes (24GiB), a share of the plain peak (60%) or 8checkpoints; default: the device");
    plan->add_option("-o,--output", options.output, "Write the plan here")->option_text("PLAN");
    plan->add_option("--interval", options.interval, "Stages between checkpoints, for --strategy uniform")
        ->option_text("N");
    addSnippetOption(*plan, options);
    addSearchOptions(*plan, options);

    addSearchOptions(*addCommand("frontier", "List the best plans by peak and extra time", runFrontier), options);

    CLI::App* fit = addCommand("fit", "Find the largest batch or sequence that fits", runFit);
    fit->add_option("--size", options.size, "The symbolic size to grow; default: batch")->option_text("NAME");
    CLI::App* advise = addCommand("advise", "Rank the changes that lower the peak", runAdvise);
    advise->add_option("--plan", options.plan, "Starting from this plan")->option_text("PLAN");
    for (CLI::App* command : {fit, advise}) {
        addTargetOption(*command, options);
        addBudgetOption(*command, options, "Bytes (24GiB) or a share of the plain peak; default: the device");
        command->add_option("-o,--output", options.output, "Write the best answer's plan here")->option_text("PLAN");
    }

    addLayoutsOptions(*addCommand("layouts", "Find the fastest parallel layout that fits", runLayouts), options);

    addProfileOptions(*addCommand("profile", "Show where time goes, what is parallel and what is copied", runProfile),
                      options);
    addScheduleOptions(*addCommand("schedule", "Spread the step's kernels over several devices", runSchedule), options);
    addAllocateOptions(*addCommand("allocate", "Give every buffer an offset in one arena", runAllocate), options);

    addRenderOptions(*app.add_subcommand("render", "Draw a view as PNG, SVG or PDF, without a display")->callback([&] {
        status = runRender(options);
    }),
                     options);
    CLI::App* report = app.add_subcommand("report", "Write a design-review report as HTML or PDF, without a display");
    addWindowOptions(*report, options);
    report->get_option("FILE")->required();
    report->add_option("-o,--output", options.output, "A .html or .pdf file")->required()->option_text("OUT");
    report->callback([&] { status = runReport(options); });
    addSaveOptions(*addCommand("save", "Save the graph, setup and plan as a project", runSave), options);

    addWindowOptions(app, options);
    addGenerateOption(app);
    app.footer("Without a subcommand, the window opens.");

    addExportOptions(
        *addCommand("export", "Write the graph as JSON or DOT, or the layout as a framework's settings", runExport),
        options);

    try {
        app.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
        return app.exit(error) == 0 ? exitDone : exitBadInput;
    }
    return app.get_subcommands().empty() ? runWindow(options) : status;
}

}  // namespace
}  // namespace tidemark

int main(int argc, char** argv) {
    using namespace tidemark;
    surviveFailedWrites();
    // Unwinding could itself need memory.
    std::set_new_handler([] {
        std::fputs("tidemark: out of memory\n", stderr);
        std::_Exit(exitFailure);
    });
    try {
        const int status = runCommandLine(argc, argv);
        if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
            throw std::system_error(errno, std::generic_category(), "cannot write the output");
        return status;
    } catch (const std::exception& error) {
        const auto* fault = dynamic_cast<const std::system_error*>(&error);
        if (fault != nullptr && fault->code() == std::errc::broken_pipe) return exitClosedPipe;
        std::fprintf(stderr, "tidemark: %s\n", printable(error.what()).c_str());
        return dynamic_cast<const InputError*>(&error) != nullptr ? exitBadInput : exitFailure;
    }
}
