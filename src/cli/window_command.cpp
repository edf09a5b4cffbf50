#include "src/cli/window_command.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <system_error>

#include "analysis/support/error.h"

namespace tidemark {
namespace {

[[noreturn]] void becomeWindow(const Options& options) {
    const auto window = std::filesystem::read_symlink("/proc/self/exe").replace_filename("tidemark-window");
    std::vector<std::string> arguments{window.string()};
    const auto pass = [&](std::string_view name, const std::string& value) {
        if (!value.empty()) arguments.push_back(fmt::format("--{}={}", name, value));
    };
    pass("file", options.file);
    pass("plan", options.plan);
    pass("trace", options.trace);
    pass("budget", options.budget);
    pass("theme", options.theme);
    pass("view", options.view);
    pass("page", options.page);
    if (options.workers > 0) pass("workers", std::to_string(options.workers));
    pass("output", options.output);
    for (const auto& [name, value] : options.setup) pass("setup", fmt::format("{}={}", name, value));

    std::vector<char*> argv(arguments.size() + 1);
    for (std::size_t i = 0; i < arguments.size(); ++i) argv[i] = arguments[i].data();
    execv(window.c_str(), argv.data());
    throw std::system_error(errno, std::generic_category(), "cannot start " + window.string());
}

bool hasVariable(const char* name) {
    const char* value = std::getenv(name);
    return value != nullptr && *value != '\0';
}

}  // namespace

int runWindow(const Options& options) {
    if (!hasVariable("DISPLAY") && !hasVariable("WAYLAND_DISPLAY") && !hasVariable("QT_QPA_PLATFORM"))
        refuse("there is no display for the window. The commands in `tidemark --help` need none");
    if (options.file.empty() && !(options.plan + options.trace + options.budget).empty())
        refuse("a plan, a trace or a budget needs a model: give a FILE");
    // Otherwise a mistyped command would open a window.
    std::error_code unreadable;
    if (!options.file.empty() && !std::filesystem::exists(options.file, unreadable))
        refuse("{}: no such file or command. See `tidemark --help`", options.file);
    becomeWindow(options);
}

int runRender(const Options& options) {
    if (options.file.empty() || options.output.empty()) refuse("render needs a FILE and an output name");
    setenv("QT_QPA_PLATFORM", "offscreen", 1);
    becomeWindow(options);
}

}  // namespace tidemark
