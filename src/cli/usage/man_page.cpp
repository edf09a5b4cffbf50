#include <fmt/ranges.h>

#include <regex>

#include "src/cli/usage/usage.h"

namespace tidemark {
namespace {

constexpr std::string_view manOpening = R"(.TH TIDEMARK 1 "" "Tidemark )" TIDEMARK_VERSION R"("
.nh
.ad l
.SH NAME
tidemark \- memory and time profiler for neural-network graphs
.SH DESCRIPTION
Tidemark predicts the memory and time of a training or inference step from a model's graph, and finds the cheapest
tensors to recompute so that the step fits.
.I FILE
is a torch.export archive (.pt2), an ONNX, JSON or DOT graph, or a Tidemark project.
.PP
A budget is bytes (24GiB), a share of the peak without checkpoints (60%), or a number of checkpoints (8checkpoints, or 8slots).
Without one, it is what the device leaves for tensors.
.SH COMMANDS
)";

constexpr std::string_view manEnding = R"(.SH EXIT STATUS
.TP
0
Done.
.TP
1
A fault that is not the input's.
.TP
2
Bad input or usage.
.TP
3
Nothing fits the budget, or the peak grew by more than was allowed.
.SH EXAMPLES
.nf
tidemark plan model.pt2 \-\-budget 40GiB \-o plan.json
tidemark analyze model.pt2 \-\-plan plan.json \-\-budget 40GiB
tidemark diff before.pt2 after.pt2 \-\-max\-growth 2%
.fi
.SH FILES
.BR tidemark\-window ,
.B tidemark\-layout
and
.B tidemark\-read\-dot
are helpers that
.B tidemark
starts from its own folder. The manual is in
.I share/doc/tidemark
and sample models are in
.IR share/tidemark/samples ,
under the installation's prefix.
)";

std::string roff(const std::string& text) {
    return "\\&" + std::regex_replace(std::regex_replace(text, std::regex(R"(\\)"), "\\e"), std::regex("-"), "\\-");
}

std::string manOptions(const CommandUsage& command, bool setup) {
    std::string text;
    for (const OptionUsage& option : command.options) {
        if (option.isSetup != setup || option.names.back() == "--help") continue;
        text += fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n", roff(fmt::to_string(fmt::join(option.names, ", "))),
                            option.value);
        if (!option.help.empty()) text += roff(option.help) + ".\n";
        if (!option.choices.empty() && option.help.find(option.choices.back()) == std::string::npos)
            text += roff(fmt::format("Names: {}.\n", fmt::join(option.choices, ", ")));
    }
    return text;
}

std::string manCommand(const CommandUsage& command, const std::string& call, const std::string& help) {
    return fmt::format(".SS {} {} [OPTIONS]\n{}.\n{}", call, fmt::join(command.arguments, " "), roff(help),
                       manOptions(command, false));
}

}  // namespace

std::string manPage(const CommandUsage& program) {
    std::string page = std::string(manOpening) + manCommand(program, program.name, "Open the window");
    for (const CommandUsage& command : program.commands)
        page += manCommand(command, program.name + " " + command.name, command.help);
    return page + ".SH SETUP OPTIONS\nEvery command takes these.\n" + manOptions(program, true) +
           std::string(manEnding);
}

}  // namespace tidemark
