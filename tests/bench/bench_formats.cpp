// Times `tidemark analyze` from start to exit, and reports its peak memory: bench_formats MODEL...
// repeat_graph.py makes large models. Private memory is sampled every millisecond; resident memory is exact, and
// also counts the pages of a mapped file, which belong to the system's cache.
#include <fmt/core.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <filesystem>
#include <fstream>
#include <thread>

#include "analysis/support/units.h"

namespace {

tidemark::Bytes privateBytesOf(pid_t process) {
    std::ifstream pages(fmt::format("/proc/{}/statm", process));
    tidemark::Bytes size = 0, resident = 0, shared = 0;
    pages >> size >> resident >> shared;
    return (resident - shared) * getpagesize();
}

}  // namespace

int main(int argc, char** argv) try {
    using namespace tidemark;
    const std::string command = std::filesystem::canonical("/proc/self/exe").replace_filename("tidemark");
    for (int index = 1; index < argc; ++index) {
        std::fflush(stdout);
        const auto start = std::chrono::steady_clock::now();
        const pid_t child = fork();
        if (child == 0) {
            if (std::freopen("/dev/null", "w", stdout) != nullptr)
                execl(command.c_str(), "tidemark", "analyze", argv[index], nullptr);
            _exit(1);
        }
        int status = 1;
        rusage usage{};
        Bytes mostPrivate = 0;
        while (wait4(child, &status, WNOHANG, &usage) == 0) {
            mostPrivate = std::max(mostPrivate, privateBytesOf(child));
            std::this_thread::sleep_for(std::chrono::milliseconds(1));
        }
        if (status != 0) return 1;
        const std::chrono::duration<double> wall = std::chrono::steady_clock::now() - start;
        const auto seconds = [](timeval time) {
            return static_cast<double>(time.tv_sec) + 1e-6 * static_cast<double>(time.tv_usec);
        };
        fmt::print("{:<32} {:>9} file {:>9} wall {:>9} CPU {:>9} private {:>9} resident\n",
                   std::filesystem::path(argv[index]).filename().string(),
                   formatBytes(static_cast<Bytes>(std::filesystem::file_size(argv[index]))),
                   formatSeconds(wall.count()), formatSeconds(seconds(usage.ru_utime) + seconds(usage.ru_stime)),
                   formatBytes(mostPrivate), formatBytes(usage.ru_maxrss * 1024));
    }
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
}
