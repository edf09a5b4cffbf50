#include "src/cli/window_command.h"

#include <filesystem>
#include <system_error>

#include "analysis/support/error.h"
#include "src/platform/this_process.h"

namespace tidemark {
namespace {

/// The wheel's command has none beside it, and hides that of a desktop package on PATH.
std::filesystem::path requireWindow() {
    const auto found = findPrograms("tidemark-window", {siblingProgram("")});
    if (found.empty())
        refuse(
            "this installation has no window, and so draws no pictures or reports. Run this on a machine with the full "
            "package; the other commands in `tidemark --help` work here");
    return found.front();
}

[[noreturn]] void becomeWindow(const Options& options) {
    const auto window = requireWindow();
    std::vector<std::string> arguments{window.string()};
    const auto pass = [&](std::string_view name, const std::string& value) {
        if (!value.empty()) arguments.push_back(fmt::format("--{}={}", name, value));
    };
    pass("file", options.file);
    pass("plan", options.plan);
    pass("trace", options.trace);
    pass("snapshot", options.snapshot);
    if (options.gpu) pass("gpu", std::to_string(*options.gpu));
    pass("budget", options.budget);
    pass("theme", options.theme);
    pass("view", options.view);
    pass("page", options.page);
    pass("colour", options.colour);
    pass("by", options.by);
    pass("global-batch", options.globalBatch);
    if (options.workers > 0) pass("workers", std::to_string(options.workers));
    if (options.scale) pass("scale", fmt::format("{}", *options.scale));
    pass("output", options.output);
    for (const auto& [name, value] : options.setup) pass("setup", fmt::format("{}={}", name, value));
    for (const auto& [name, value] : options.choices) pass("choice", fmt::format("{}={}", name, value));
    becomeProgram(std::move(arguments));
}

bool hasVariable(const char* name) {
    return !variable(name).empty();
}

bool hasDisplay() {
#ifdef __APPLE__
    return true;
#else
    return hasVariable("DISPLAY") || hasVariable("WAYLAND_DISPLAY") || hasVariable("QT_QPA_PLATFORM");
#endif
}

}  // namespace

int runWindow(const Options& options) {
    requireWindow();
    if (!hasDisplay()) refuse("there is no display for the window. The commands in `tidemark --help` need none");
    if (options.file.empty() && !(options.plan + options.trace + options.budget).empty())
        refuse("a plan, a trace or a budget needs a model: give a FILE");
    if (options.file.empty() && !options.choices.empty())
        refuse("--{} needs a config: give a FILE", options.choices.begin()->first);
    // Otherwise a mistyped command would open a window.
    std::error_code unreadable;
    if (!options.file.empty() && !std::filesystem::exists(options.file, unreadable))
        refuse("{}: no such file or command. See `tidemark --help`", options.file);
    becomeWindow(options);
}

int runRender(const Options& options) {
    if (options.file.empty() || options.output.empty()) refuse("give a FILE and an output name");
    setVariable("QT_QPA_PLATFORM", "offscreen");
    becomeWindow(options);
}

int runReport(const Options& options) {
    Options report = options;
    report.view = "report";
    return runRender(report);
}

}  // namespace tidemark
