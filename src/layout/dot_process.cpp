#include "src/layout/dot_process.h"

#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <sstream>
#include <system_error>

#include "analysis/support/error.h"

namespace tidemark::layout {

DotProcess::DotProcess(std::string executable, std::chrono::milliseconds patience)
    : executable_(std::move(executable)), patience_(patience) {}

DotProcess::~DotProcess() {
    end();
}

void DotProcess::start() {
    // A socket rather than pipes: writing to a dead helper then fails without a signal.
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
        throw std::system_error(errno, std::generic_category(), "cannot talk to the layout helper");
    socket_ = ends[0];
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    std::array<char*, 2> arguments{executable_.data(), nullptr};
    const int error = posix_spawn(&process_, executable_.c_str(), &actions, nullptr, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (error == 0) return;
    process_ = 0;
    refuse("cannot start the layout helper {}: {}", executable_, std::generic_category().message(error));
}

void DotProcess::end() {
    if (process_ > 0) {
        kill(process_, SIGKILL);
        waitpid(process_, nullptr, 0);
    }
    if (socket_ >= 0) close(socket_);
    process_ = 0;
    socket_ = -1;
}

std::string DotProcess::exchange(std::string_view line, const std::stop_token& stop) {
    constexpr int pollMilliseconds = 20;
    const auto deadline = std::chrono::steady_clock::now() + patience_;
    std::string answer;
    std::array<char, 16384> buffer{};
    while (!answer.ends_with('\n')) {
        throwIfStopped(stop);
        if (std::chrono::steady_clock::now() > deadline) refuse("Graphviz took too long to lay out this module");
        pollfd waiting{socket_, static_cast<short>(line.empty() ? POLLIN : POLLOUT), 0};
        if (poll(&waiting, 1, pollMilliseconds) <= 0) continue;
        const auto count = line.empty() ? recv(socket_, buffer.data(), buffer.size(), 0)
                                        : send(socket_, line.data(), line.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
        if (count <= 0) refuse("Graphviz failed to lay out this module");
        if (line.empty())
            answer.append(buffer.data(), count);
        else
            line.remove_prefix(count);
    }
    return answer;
}

const Reply& DotProcess::layOut(const Request& request, const std::stop_token& stop) {
    std::ostringstream text;
    text << request;
    const std::string line = text.str();
    if (const auto known = replies_.find(line); known != replies_.end()) return known->second;
    try {
        if (process_ == 0) start();
        std::istringstream answer(exchange(line, stop));
        Reply reply;
        if (!(answer >> reply) || reply.centres.size() != request.boxes.size() ||
            reply.curves.size() != request.links.size())
            refuse("the layout helper's answer is incomplete");
        return replies_[line] = std::move(reply);
    } catch (...) {
        end();
        throw;
    }
}

}  // namespace tidemark::layout
