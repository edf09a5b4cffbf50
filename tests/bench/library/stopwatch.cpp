#include "tests/bench/library/stopwatch.h"

#include <fmt/core.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <ctime>

namespace tidemark::bench {
namespace {

void printResult(const std::string& name, const std::string& fields) {
    fmt::print("{{\"feature\": \"{}\", {}}}\n", name, fields);
    std::fflush(stdout);
}

}  // namespace

void Stopwatch::report(const std::string& name, const std::function<Facts()>& work) {
    constexpr int mostRuns = 3;
    constexpr double enoughSeconds = 0.15;
    double wall = 1e9, cpu = 1e9, spent = 0;
    Facts facts;
    for (int run = 0; run < mostRuns && spent < enoughSeconds; ++run) {
        const auto start = std::chrono::steady_clock::now();
        const std::clock_t ticks = std::clock();
        facts = work();
        const double took = static_cast<double>(std::clock() - ticks) / CLOCKS_PER_SEC;
        wall = std::min(wall, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
        cpu = std::min(cpu, took);
        spent += took;
    }
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    std::string fields = fmt::format(R"("wall": {}, "cpu": {}, "peak": {})", wall, cpu, usage.ru_maxrss * 1024);
    for (const auto& [key, value] : facts) fields += fmt::format(R"(, "{}": {})", key, value);
    printResult(name, fields);
}

void Stopwatch::timeWithFacts(const std::string& name, const std::function<Facts()>& work) const {
    if (!wants(name)) return;
    const pid_t child = fork();
    if (child == 0) {
        alarm(limitSeconds_);  // A limit on processor time would make its clock tick in whole milliseconds.
        try {
            report(name, work);
        } catch (const std::exception& error) {
            fmt::print(stderr, "{}: {}\n", name, error.what());
            _exit(1);
        }
        _exit(0);
    }
    int status = 1;
    if (child > 0) waitpid(child, &status, 0);
    const bool late = WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM;
    if (status != 0) printResult(name, fmt::format(R"("fault": "{}")", late ? "timed out" : "failed"));
}

void Stopwatch::time(const std::string& name, const std::function<void()>& work) const {
    timeWithFacts(name, [&] {
        work();
        return Facts();
    });
}

}  // namespace tidemark::bench
