#pragma once

#include <string>
#include <vector>

namespace CLI {
class App;
}

// The man page and the shells' completions are written from the options that the parser really has.
namespace tidemark {

struct OptionUsage {
    std::vector<std::string> names;  ///< "-o", "--output"
    std::string value;               ///< "PLAN"; empty for a flag.
    std::string help;
    std::vector<std::string> choices;
    bool takesFile = false;
    bool isSetup = false;
};

struct CommandUsage {
    std::string name;
    std::string help;
    std::vector<std::string> arguments;  ///< "FILE"
    std::vector<OptionUsage> options;
    std::vector<CommandUsage> commands;
};

CommandUsage usageOf(const CLI::App& app);

std::string manPage(const CommandUsage& program);
std::string bashCompletion(const CommandUsage& program);
std::string zshCompletion(const CommandUsage& program);
std::string fishCompletion(const CommandUsage& program);

}  // namespace tidemark
