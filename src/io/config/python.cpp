#include "src/io/config/python.h"

#include <fmt/format.h>

#include "src/platform/this_process.h"

namespace tidemark {
namespace {

/// Importing PyTorch takes seconds, so the packages are only located until a first line says to go on. `-m` would
/// put the current folder on the path, and that may be the stranger's.
constexpr const char* pythonLauncher = R"(
import os, sys
sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != os.getcwd()]
os.dup2(1, 2)
import glob, importlib.util, json, runpy
packages = {}
for name in "tidemark", "torch", "transformers", "peft", "timm":
    origin = getattr(importlib.util.find_spec(name), "origin", None)
    if origin:
        sources = os.path.join(glob.escape(os.path.dirname(origin)), "**", "*.py")
        files = glob.glob(sources, recursive=True) if name == "tidemark" else [origin]
        packages[name] = {file: [os.path.getsize(file), os.path.getmtime(file)] for file in files}
print("\n" + json.dumps({"packages": packages}), flush=True)
if sys.stdin.readline():
    runpy.run_module("tidemark.from_config", run_name="__main__")
)";

std::vector<std::filesystem::path> pythonCandidates() {
    if (const std::string named = variable("TIDEMARK_PYTHON"); !named.empty()) return {named};
    std::vector<std::filesystem::path> folders;
    // The wheel puts the command into its environment, which need not be active. A package's is the system's.
    if (const std::filesystem::path own = siblingProgram(""); own != "/usr/bin/") folders.push_back(own);
    for (const char* environment : {"VIRTUAL_ENV", "CONDA_PREFIX"})
        folders.push_back(std::filesystem::path(variable(environment)) / "bin");
    return findPrograms("python3", std::move(folders));
}

}  // namespace

CapturingPython CapturingPython::find(const std::stop_token& stop) {
    std::vector<std::string> reasons;
    for (const std::filesystem::path& program : pythonCandidates()) {
        try {
            return {program, stop};
        } catch (const InputError& error) {
            reasons.emplace_back(error.what());
        }
    }
    if (reasons.empty()) reasons.emplace_back("there is no python3 on PATH");
    reasons.resize(std::min<std::size_t>(reasons.size(), 2));
    refuse(
        "opening a config needs a Python with the tidemark package and transformers, but {}. Run `pip install "
        "transformers peft` where Tidemark's wheel is installed, or set TIDEMARK_PYTHON to such a python",
        fmt::join(reasons, ", and "));
}

CapturingPython::CapturingPython(const std::filesystem::path& program, const std::stop_token& stop)
    : program_(program.string()),
      process_(std::make_unique<ChildProcess>(program, std::vector<std::string>{"-c", pythonLauncher})) {
    const Json packages = nextMessage("", std::chrono::seconds(60), stop).value("packages", Json::object());
    std::vector<std::string_view> missing;
    for (const char* name : {"tidemark", "torch", "transformers"})
        if (!packages.contains(name)) missing.emplace_back(name);
    if (!missing.empty()) refuse("{} has no {}", program_, fmt::join(missing, ", "));
    identity_ = packages.dump();
    if (identity_.find("from_config.py") == std::string::npos) refuse("{} has an older tidemark", program_);
}

Json CapturingPython::nextMessage(std::string request, std::chrono::seconds patience, const std::stop_token& stop) {
    for (bool ended = false;;) {
        while (unread_.find('\n') != std::string::npos) {
            const std::string line = unread_.substr(0, unread_.find('\n'));
            unread_.erase(0, line.size() + 1);
            if (Json message = Json::parse(line, nullptr, false); message.is_object()) return message;
            if (!line.empty()) lastRemark_ = line;
        }
        if (ended) refuse("{} ended early{}{:.300}", program_, lastRemark_.empty() ? "" : ": ", lastRemark_);
        const ChildProcess::Answer answer = request.empty() ? process_->listen(patience, stop)
                                                            : process_->ask(std::exchange(request, {}), patience, stop);
        if (answer.outcome == ChildProcess::Outcome::TooSlow)
            refuse("{} gave no answer in {} seconds", program_, patience.count());
        ended = answer.outcome == ChildProcess::Outcome::Ended;
        unread_ += answer.line + (ended ? "\n" : "");
    }
}

Json CapturingPython::run(const OrderedJson& request, const std::function<void(const std::string&)>& onStage,
                          const std::stop_token& stop) {
    for (std::string lines = "run\n" + jsonText(request) + "\n";;) {
        const Json message = nextMessage(std::exchange(lines, {}), std::chrono::minutes(30), stop);
        if (message.contains("done")) return message.at("done");
        if (message.contains("error")) throw InputError(message.at("error").get<std::string>());
        if (message.contains("stage")) onStage(message.at("stage"));
    }
}

}  // namespace tidemark
