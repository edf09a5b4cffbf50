#include <fmt/ranges.h>

#include <regex>

#include "src/cli/usage/usage.h"

namespace tidemark {
namespace {

/// In single quotes, as all three shells read them.
std::string shellWord(const std::string& text) {
    return "'" + std::regex_replace(text, std::regex("'"), R"('\'')") + "'";
}

std::string commandNames(const CommandUsage& program) {
    std::string names;
    for (const CommandUsage& command : program.commands) names += (names.empty() ? "" : " ") + command.name;
    return names;
}

std::string bashCase(const CommandUsage& command, const std::string& pattern) {
    std::vector<std::string> names;
    std::string values;
    for (const OptionUsage& option : command.options) {
        names.insert(names.end(), option.names.begin(), option.names.end());
        if (option.value.empty()) continue;
        values += fmt::format("        {}) words='{}' files={} ;;\n", fmt::join(option.names, "|"),
                              fmt::join(option.choices, " "), option.takesFile ? "yes" : "");
    }
    return fmt::format("    {})\n        case $3 in\n{}        *) [[ $2 != -* ]] || words='{}' ;;\n        esac ;;\n",
                       pattern, values, fmt::join(names, " "));
}

std::string zshArguments(const CommandUsage& command, std::string_view positional) {
    std::string text = "_arguments";
    for (const OptionUsage& option : command.options) {
        const std::string help = std::regex_replace(option.help, std::regex(R"([\[\]])"), R"(\$&)");
        const std::string choices = fmt::format("({})", fmt::join(option.choices, " "));
        const std::string action = !option.takesFile ? choices
                                   : option.choices.empty()
                                       ? "_files"
                                       : fmt::format("{{compadd {}; _files}}", fmt::join(option.choices, " "));
        const std::string value = option.value.empty() ? "" : fmt::format(":{}:{}", option.value, action);
        for (const std::string& name : option.names)
            text += " \\\n        " + shellWord(fmt::format("*{}[{}]{}", name, help, value));
    }
    return fmt::format("{} \\\n        '{}'", text, positional);
}

std::string fishOptions(const CommandUsage& command, const std::string& condition) {
    std::string text;
    for (const OptionUsage& option : command.options) {
        text += fmt::format("complete -c tidemark -n '{}'", condition);
        for (const std::string& name : option.names)
            text += name.starts_with("--") ? " -l " + name.substr(2) : " -s " + name.substr(1);
        if (!option.value.empty())
            text += fmt::format(" {} -a '{}'", option.takesFile ? "-r" : "-x", fmt::join(option.choices, " "));
        text += fmt::format(" -d {}\n", shellWord(option.help));
    }
    return text;
}

}  // namespace

std::string bashCompletion(const CommandUsage& program) {
    std::string cases;
    for (const CommandUsage& command : program.commands) cases += bashCase(command, command.name);
    return fmt::format(R"(_tidemark() {{
    local words= files=yes
    ((COMP_CWORD > 1)) || words='{}'
    case ${{COMP_WORDS[1]}} in
{}{}    esac
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$2"; [[ -z $files ]] || compgen -f -- "$2")
}}
complete -o filenames -F _tidemark tidemark
)",
                       commandNames(program), cases, bashCase(program, "*"));
}

std::string zshCompletion(const CommandUsage& program) {
    std::string commands, cases;
    for (const CommandUsage& command : program.commands) {
        commands += "\n    " + shellWord(command.name + ":" + command.help);
        cases += fmt::format("{})\n    shift words; (( CURRENT-- ))\n    {} ;;\n", command.name,
                             zshArguments(command, "*:file:_files"));
    }
    return fmt::format(R"(#compdef tidemark
local -a commands=({}
)
(( CURRENT == 2 )) && _describe command commands
case ${{${{(M)CURRENT:#<3->}}:+$words[2]}} in
{}*)
    {} ;;
esac
)",
                       commands, cases, zshArguments(program, ":file:_files"));
}

std::string fishCompletion(const CommandUsage& program) {
    std::string text = fishOptions(program, "not __fish_seen_subcommand_from " + commandNames(program));
    for (const CommandUsage& command : program.commands) {
        text += fmt::format("complete -c tidemark -n __fish_use_subcommand -a {} -d {}\n", command.name,
                            shellWord(command.help));
        text += fishOptions(command, "__fish_seen_subcommand_from " + command.name);
    }
    return text;
}

}  // namespace tidemark
