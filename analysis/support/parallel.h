#pragma once

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>
#include <vector>

namespace tidemark {

inline int workerCount() {
    return static_cast<int>(std::max(1U, std::thread::hardware_concurrency()));
}

/// Calls `work(index)` or `work(index, worker)` for each index below `count`, on all cores. Exceptions reach the
/// caller.
template <class Work>
void forEachInParallel(int count, Work work) {
    std::atomic<int> next = 0;
    const auto drain = [&](int worker) {
        for (int index = next++; index < count; index = next++) {
            if constexpr (std::is_invocable_v<Work, int>) {
                work(index);
            } else {
                work(index, worker);
            }
        }
    };
    std::vector<std::future<void>> others;
    for (int worker = 1; worker < std::min(workerCount(), count); ++worker)
        others.push_back(std::async(std::launch::async, drain, worker));
    drain(0);
    for (std::future<void>& other : others) other.get();
}

}  // namespace tidemark
