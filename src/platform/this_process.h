#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace tidemark {

/// Where one of Tidemark's other programs is: in the folder of the running one, with links followed.
std::filesystem::path siblingProgram(std::string_view name);

void setVariable(const char* name, const char* value);

/// Makes writing to a pipe that nobody reads an ordinary error, instead of the end of the process.
void surviveClosedPipes();

/// Runs the program, which is the first argument, in place of this one. Unlike a child it keeps the process's
/// identity, so whoever stops or waits for this process stops or waits for it.
[[noreturn]] void becomeProgram(std::vector<std::string> arguments);

}  // namespace tidemark
