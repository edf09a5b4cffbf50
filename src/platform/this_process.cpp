#include "src/platform/this_process.h"

#include <unistd.h>
#include <uv.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <sstream>
#include <system_error>

namespace tidemark {

std::filesystem::path siblingProgram(std::string_view name) {
    std::array<char, 8192> path{};
    std::size_t size = path.size();
    if (const int error = uv_exepath(path.data(), &size))
        throw std::runtime_error(std::string("cannot find this program's folder: ") + uv_strerror(error));
    return std::filesystem::path(path.data()).replace_filename(name);
}

std::vector<std::filesystem::path> findPrograms(std::string_view name, std::vector<std::filesystem::path> first) {
    std::istringstream path(variable("PATH"));
    for (std::string folder; std::getline(path, folder, ':');) first.emplace_back(folder);
    std::vector<std::filesystem::path> programs;
    for (const std::filesystem::path& folder : first) {
        std::error_code absent;
        const auto program = std::filesystem::canonical(folder, absent) / name;
        if (folder.is_absolute() && !absent && std::filesystem::exists(program, absent) &&
            std::ranges::count(programs, program) == 0)
            programs.push_back(program);
    }
    return programs;
}

std::string variable(const char* name) {
    const char* value = std::getenv(name);
    return value == nullptr ? "" : value;
}

void setVariable(const char* name, const char* value) {
    uv_os_setenv(name, value);
}

bool errorsGoToTerminal() {
    return uv_guess_handle(fileno(stderr)) == UV_TTY;
}

void surviveFailedWrites() {
    std::signal(SIGPIPE, SIG_IGN);
    std::signal(SIGXFSZ, SIG_IGN);
}

int waitForDisk(std::FILE* stream) {
    uv_fs_t request;
    const int error = uv_fs_fsync(nullptr, &request, fileno(stream), nullptr);
    uv_fs_req_cleanup(&request);
    return error == UV_EINVAL ? 0 : -error;  // Some file systems cannot.
}

void becomeProgram(std::vector<std::string> arguments) {
    std::vector<char*> pointers(arguments.size() + 1);
    for (std::size_t i = 0; i < arguments.size(); ++i) pointers[i] = arguments[i].data();
    execv(pointers.front(), pointers.data());
    throw std::system_error(errno, std::generic_category(), "cannot start " + arguments.front());
}

}  // namespace tidemark
