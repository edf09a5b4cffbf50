#include "analysis/support/text.h"
#include "src/cli/commands.h"
#include "src/cli/summary.h"
#include "src/io/files.h"
#include "src/io/framework_settings.h"
#include "src/io/layers/writer.h"

namespace tidemark {

std::string writeSettings(const Options& options, const Simulation& planned) {
    const Recipe framework = parseSetup({{"recipe", options.framework}}).recipe;
    const FrameworkSettings settings = namingFile(options.file, [&] { return settingsFor(framework, planned); });
    if (!options.output.empty()) writeFile(options.output, settings.text);
    for (const std::string& note : settings.notes) fmt::print(stderr, "tidemark: {}\n", printable(note));
    return settings.text;
}

int runExport(const Options& options) {
    if (!options.framework.empty()) {
        writeSettings(options, openInput(options));
        return exitDone;
    }
    const std::string extension = squeezed(std::filesystem::path(options.output).extension().string());
    const bool asDot = extension == ".dot" || extension == ".gv";
    if (!asDot && extension != ".json") refuse("{}: a graph is exported as .json, .dot or .gv", options.output);
    const Opened input = openInput(options);
    const Step& step = input.step();
    writeFile(options.output, namingFile(options.file, [&] { return asDot ? graphAsDot(step) : graphAsJson(step); }));
    return exitDone;
}

}  // namespace tidemark
