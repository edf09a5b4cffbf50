#pragma once

#include <cstdio>
#include <filesystem>
#include <string>
#include <vector>

namespace tidemark {

/// Where one of Tidemark's other programs is: in the folder of the running one, with links followed.
std::filesystem::path siblingProgram(std::string_view name);

/// The programs of this name in the `first` folders and then on PATH, each once. Relative folders are left out.
std::vector<std::filesystem::path> findPrograms(std::string_view name, std::vector<std::filesystem::path> first);

/// Empty if it is not set.
std::string variable(const char* name);
void setVariable(const char* name, const char* value);

bool errorsGoToTerminal();

/// Makes writing to a pipe that nobody reads, or past a limit on file size, an ordinary error, instead of the end of
/// the process.
void surviveFailedWrites();

/// Waits until what was flushed to the stream is on the disk. Gives an errno, or 0.
int waitForDisk(std::FILE* stream);

/// Runs the program, which is the first argument, in place of this one. Unlike a child it keeps the process's
/// identity, so whoever stops or waits for this process stops or waits for it.
[[noreturn]] void becomeProgram(std::vector<std::string> arguments);

}  // namespace tidemark
