#include "src/io/child_process.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>

#include "analysis/support/error.h"

namespace tidemark {
namespace {

constexpr int childRefused = 102;
int pipeToParent = -1;

[[noreturn]] void finishChild(std::string_view output, int status) {
    FILE* stream = fdopen(pipeToParent, "w");
    const bool sent = stream != nullptr && std::fwrite(output.data(), 1, output.size(), stream) == output.size() &&
                      std::fflush(stream) == 0;
    _exit(sent ? status : EXIT_FAILURE);
}

[[noreturn]] void runAsChild(const std::function<std::string()>& work, int cpuSeconds) {
    const rlimit computing{static_cast<rlim_t>(cpuSeconds), static_cast<rlim_t>(cpuSeconds)};
    setrlimit(RLIMIT_CPU, &computing);
    try {
        finishChild(work(), EXIT_SUCCESS);
    } catch (const std::exception& error) {
        failChild(error.what());
    }
}

}  // namespace

void failChild(std::string_view message) {
    finishChild(message, childRefused);
}

std::string runInChild(const std::function<std::string()>& work, int cpuSeconds, const std::stop_token& stop) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) throw std::system_error(errno, std::generic_category(), "pipe");
    const pid_t child = fork();
    if (child == 0) {
        close(ends[0]);
        pipeToParent = ends[1];
        runAsChild(work, cpuSeconds);
    }
    const int error = errno;
    close(ends[1]);
    std::string output;
    if (child > 0) {
        const std::stop_callback onStop(stop, [child] { kill(child, SIGKILL); });
        std::array<char, 65536> buffer{};
        for (ssize_t count = 0;
             (count = read(ends[0], buffer.data(), buffer.size())) > 0 || (count < 0 && errno == EINTR);)
            output.append(buffer.data(), std::max<ssize_t>(count, 0));
    }
    close(ends[0]);
    if (child < 0) throw std::system_error(error, std::generic_category(), "fork");
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
    }
    throwIfStopped(stop);
    if (WIFEXITED(status) && WEXITSTATUS(status) == childRefused) throw InputError(output);
    if (status != 0) refuse("its parser failed, or ran for more than {} seconds", cpuSeconds);
    return output;
}

}  // namespace tidemark
